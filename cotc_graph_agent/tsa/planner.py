"""Question -> intent -> plan (Eq. 1, appendix E). A model may choose the extra steps; rules do otherwise."""

import json
import re
from collections.abc import Callable
from itertools import islice
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model

from cotc_graph_agent.records.model import Record, Series
from cotc_graph_agent.resources import prompt
from cotc_graph_agent.tsa.results import Plan, Step
from cotc_graph_agent.tsa.script import EVERY_SERIES, write_script
from cotc_graph_agent.tsa.toolbox import DEFAULT_ROUTINES, ROUTINES
from cotc_graph_agent.tsa.track import analyte_of, handles

AskModel = Callable[[str, type[BaseModel]], BaseModel | None]
MOST_STEPS = 3
MOST_SERIES = 12
LONGEST_QUESTION = 4000  # characters sent to a model
_OPTIONAL = [name for name in ROUTINES if name not in DEFAULT_ROUTINES]
_ABOUT_THE_RECORD = re.compile(
    r"\b(labs?|results?|tests?|values?|levels?|numbers|readings?|measurements?|markers?|series|panel|record|trends?"
    r"|bloods|blood ?work|anything|everything|data)\b"
)
_STORY_WORDS = 15
_MOST_MENTIONS = 20


def _spelling(text: str) -> str:
    """Lower case, American and without punctuation, padded so that whole words can be searched for."""
    words = re.findall(r"[^\W_]+", text.lower().replace("ae", "e").replace("oe", "e"))
    return f" {' '.join(words)} "


def _named(question: str, series: dict[str, Series]) -> list[str]:
    text = _spelling(question)
    spans: set[tuple[str, int, int]] = set()
    for handle, one in series.items():
        analyte = analyte_of(one)
        for name in {one.key, one.label, *((analyte.name, *analyte.synonyms) if analyte else ())}:
            word = _spelling(name).strip()
            # "K" and "Na" are names only as written; "k" and "na" are not.
            if not word or (len(word) < 3 and word.isascii() and name not in re.findall(r"\w+", question)):
                continue
            pattern = rf"(?<= ){re.escape(word)}s?(?= )" if word.isascii() else re.escape(word)
            if word in text:
                spans.update((handle, *match.span()) for match in islice(re.finditer(pattern, text), _MOST_MENTIONS))
    # "Haemoglobin A1c" does not also name haemoglobin.
    whole = [
        (start, handle)
        for handle, start, end in spans
        if not any(a <= start and end <= b and b - a > end - start for _, a, b in spans)
    ]
    return list(dict.fromkeys(handle for _, handle in sorted(whole)))


def _steps_by_rules(question: str, series: dict[str, Series]) -> tuple[list[Step], list[str]]:
    text = question.lower()
    wanted = [name for name in _OPTIONAL if re.search(rf"\b(?:{ROUTINES[name].cues})", text)]
    if not wanted:
        return [], []
    named = _named(question, series)
    # "The pain began suddenly" in a symptom story asks for no analysis.
    if not named and not _ABOUT_THE_RECORD.search(text) and len(text.split()) > _STORY_WORDS:
        return [], []
    longest = sorted(series, key=lambda handle: -len(series[handle].points))
    steps: list[Step] = []
    cut = len(wanted) > MOST_STEPS
    for name in wanted[:MOST_STEPS]:
        chosen = named if len(named) >= ROUTINES[name].fewest else list(dict.fromkeys([*named, *longest]))
        cut |= len(chosen) > MOST_SERIES
        steps.append({"routine": name, "series": chosen[:MOST_SERIES]})
    return steps, ["plan-trimmed"] * cut


def _schema(series: list[str]) -> type[BaseModel]:
    literal: Any = Literal  # these types exist only at run time
    list_of: Any = list
    strict = ConfigDict(extra="forbid")
    routine, handle = literal[tuple(_OPTIONAL)], literal[tuple(series)]
    # The bounds stop a small model from repeating itself until the time-out.
    some_series = (list_of[handle], Field(json_schema_extra={"maxItems": min(len(series), MOST_SERIES)}))
    step = create_model("AnalysisStep", __config__=strict, routine=(routine, ...), series=some_series)
    steps = (list_of[step], Field(json_schema_extra={"maxItems": MOST_STEPS}))
    return create_model("AnalysisPlan", __config__=strict, __doc__="Routines to add.", steps=steps)


def _prompt(question: str, series: dict[str, Series]) -> str:
    """A label may hold anything, even a name, so a series is described only by the analyte table's words."""
    named, lines = _named(question, series), []
    for handle, one in series.items():
        analyte = analyte_of(one)
        what = analyte.name if analyte else "a graded symptom" if one.kind == "graded" else "another test"
        lines.append(f"- {handle}: {what}, {len(one.points)} results{', named in the question' * (handle in named)}")
    return prompt("plan_tsa").format(
        most=MOST_STEPS,
        routines="\n".join(f"- {name}: {ROUTINES[name].about}" for name in _OPTIONAL),
        series="\n".join(lines),
        question=json.dumps(question[:LONGEST_QUESTION], ensure_ascii=False),
    )


def _steps_by_model(question: str, series: dict[str, Series], ask_model: AskModel) -> list[Step] | None:
    schema = _schema(list(series))
    reply = ask_model(_prompt(question, series), schema)
    if reply is None:
        return None
    try:
        steps: list[Step] = schema.model_validate(reply.model_dump(warnings=False)).model_dump()["steps"]
    except ValueError:
        return None
    for step in steps:
        step["series"] = list(dict.fromkeys(step["series"]))
    sized = all(ROUTINES[step["routine"]].fewest <= len(step["series"]) <= MOST_SERIES for step in steps)
    return steps if sized and len(steps) <= MOST_STEPS else None


def plan_analysis(question: str, record: Record, ask_model: AskModel | None = None) -> Plan:
    """The default routines on every series, and a few more where the question calls for them."""
    series = handles(record) if question.strip() else {}
    extra: list[Step] | None = None
    flags: list[str] = []
    if ask_model and series:
        extra = _steps_by_model(question, series, ask_model)
        flags += ["planner-fallback"] * (extra is None)
    planner: Literal["rules", "model"] = "rules" if extra is None else "model"
    if extra is None:
        extra, trimmed = _steps_by_rules(question, series) if series else ([], [])
        flags += trimmed
    defaults: list[Step] = [{"routine": name, "series": [EVERY_SERIES]} for name in DEFAULT_ROUTINES]
    return {
        "intent": ROUTINES[(extra or defaults)[0]["routine"]].intent,
        "steps": defaults + extra,
        "planner": planner,
        "flags": flags,
        "script": write_script(extra),
    }
