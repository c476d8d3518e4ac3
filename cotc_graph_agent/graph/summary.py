"""A result in Markdown: a summary for the person, and the step-by-step trail behind it."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

Result = dict[str, Any]
STOPS = {
    "confident": "one explanation stood out",
    "low-entropy": "the probability had gathered on a few explanations",
    "question-limit": "no more questions were allowed",
    "round-limit": "the limit on turns was reached",
    "no-gaps": "no further question would change the ranking",
    "low-coverage": "nothing that was read matches the knowledge base well enough",
    "stopped": "you asked to stop",
}
_SHOWN = 5
_WORTH_SAYING = 0.05
_TELLING = ("time_to_limit", "derived_level", "acutely_high", "acutely_low", "usually_high", "usually_low")


def plain(text: object) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"([\\`*_\[\]<>|&~]|^[#+-])", r"\\\1", " ".join(str(text).split()))


def percent(probability: float) -> str:
    return "<1%" if probability < 0.005 else ">99%" if probability >= 0.995 else f"{probability:.0%}"


def _listed(items: Iterable[str], most: int = 12) -> str:
    items = list(dict.fromkeys(items))
    return "; ".join(map(plain, items[:most])) + (f"; and {len(items) - most} more" if len(items) > most else "")


def _section(title: str, lines: Sequence[str]) -> list[str]:
    return [f"**{title}**", "\n".join(lines)] if lines else []


def support(entry: dict[str, Any], count: int = 4) -> list[str]:
    terms = sorted((t for t in entry["evidence"] if t["kind"] in ("present", "related")), key=lambda t: -t["value"])
    return [term["label"] for term in terms[:count] if term["value"] > 0 or term is terms[0]]


def notable_trends(trends: list[dict[str, Any]], findings: list[dict[str, Any]]) -> list[str]:
    """A sentence for each series that moved or lies outside its range, the best supported first."""
    weights: dict[str, float] = {}
    for finding in findings:
        if finding["status"] == "present" and "series" in finding:
            weights[finding["series"]] = weights.get(finding["series"], 0) + finding["weight"]
    sentences = {t["series"]: t["sentence"] for t in trends if t["estimand"] == "level" and t["series"] in weights}
    sentences |= {t["series"]: t["sentence"] for t in trends if t["estimand"] == "slope" and t["direction"] != "flat"}
    for trend in trends:  # what the plain level or slope would hide
        series = trend["detail"].get("source", trend["series"])
        if trend["estimand"] in _TELLING and series in sentences:
            sentences[series] += f" {trend['sentence']}"
    return [sentences[series] for series in sorted(sentences, key=lambda series: -weights.get(series, 0))]


def _differential(result: Result) -> list[str]:
    if not result["ranking"]:
        if any(known["explains"] for known in result["known"]):
            return ["I found nothing that the known diagnoses leave unexplained."]
        if result["findings"] and all(f["source"] == "record" and f["status"] == "absent" for f in result["findings"]):
            return ["The results that I could read are within their ranges. Describe any symptoms that you have."]
        return ["I could not rank any explanation from this. Describe the symptoms in other words, or add lab results."]
    shown = [entry for n, entry in enumerate(result["ranking"][:_SHOWN]) if n < 3 or entry["probability"] >= 0.01]
    rows = [f"| {plain(e['name'])} | {plain(percent(e['probability']))} | {_listed(support(e))} |" for e in shown]
    table = "\n".join(["| Possible explanation | Share | Mainly because of |", "|---|---:|---|", *rows])
    return [
        table,
        *["No single explanation stands out."] * ("uncertain" in result["flags"] and shown[0]["probability"] < 0.5),
    ]


def summary(result: Result, declined: Sequence[str] = ()) -> str:
    problems = {entry["problem"]: entry for entry in reversed(result["also"]) if entry["probability"] >= _WORTH_SAYING}
    trends = notable_trends(result["trends"], result["findings"])
    trend_lines = [f"- {plain(sentence)}" for sentence in trends[:_SHOWN]] + [f"- And {len(trends) - _SHOWN} more."] * (
        len(trends) > _SHOWN
    )
    left_out = [f"{item['item']} ({item['reason']})" for item in result["skipped"] if item["item"] != "model"]
    model_faults = [item["reason"] for item in result["skipped"] if item["item"] == "model"]
    parts = [
        plain(result["advice"]),
        *declined,
        *_differential(result),
        *_section(
            "Other possible problems",
            [
                f"- {plain(e['name'])} ({plain(percent(e['probability']))}): {_listed(e['explains'], 4)}"
                for _, e in sorted(problems.items())
            ],
        ),
        *_section(
            "Already known",
            [f"- {plain(k['name'])}: {_listed(k['explains'], 4)}" for k in result["known"] if k["explains"]],
        ),
        *_section(
            f"Trends, as of {(result['as_of'] or '')[:10]}",
            trend_lines or ["- Nothing stands out."] * bool(result["trends"]),
        ),
        *["These results are long past, so they may not describe the present."]
        * ("as-of-long-past" in result["flags"]),
        *_section("Tests to discuss", [f"- For {plain(t['for'])}: {_listed(t['tests'])}" for t in result["tests"]]),
        *[f"Words that I did not understand: {_listed(result['unread'], 8)}."] * bool(result["unread"]),
        *(f"Note: {plain(fault)}." for fault in model_faults),
        *[f"Left out or noted: {_listed(left_out, 3)}."] * bool(left_out),
        f"*{result['disclaimer']}*",
    ]
    return "\n\n".join(parts)


def _leaders(entries: Sequence[dict[str, Any]]) -> str:
    return _listed(f"{entry['name']} {percent(entry['probability'])}" for entry in entries[:3]) or "nothing ranked"


def trail(result: Result) -> str:
    """Like the paper's appendix C: each step from the record to the ranking."""
    steps = []
    if result["trends"]:
        series = {trend["series"] for trend in result["trends"]}
        steps.append(
            f"**Trends.** {len(result['trends'])} estimates on {len(series)} series, each from a named routine."
        )
    start = [f for f in result["findings"] if f["source"] != "answer"]
    for status in ("present", "absent"):
        if labels := [finding["label"] for finding in start if finding["status"] == status]:
            steps.append(f"**Read as {status}.** {_listed(labels)}.")
    rankings = [*(turn["leaders"] for turn in result["dialogue"]), result["ranking"]]
    steps.append(f"**First match.** {_leaders(rankings[0])}.")
    for turn, after in zip(result["dialogue"], rankings[1:], strict=True):
        answers = _listed(f"{f['label']}: {turn['answers'].get(f['id'], 'unknown')}" for f in turn["findings"])
        steps.append(
            f"**Asked.** {answers or 'An open question: ' + plain(turn['reply'].rstrip('.'))}. Then: {_leaders(after)}."
        )
    asked = f"{result['questions']} finding{'s' * (result['questions'] != 1)}"
    steps.append(f"**Stopped** after asking about {asked}: {STOPS[result['stop']]}.")
    parts = ["\n".join(f"{number}. {step}" for number, step in enumerate(steps, 1))]
    for leader in result["ranking"][:1]:
        terms = sorted(leader["evidence"], key=lambda term: -abs(term["value"]))
        rows = [f"| {plain(t['label'])} | {t['kind']} | {t['value']:+.2f} | {plain(t['row'])} |" for t in terms[:12]]
        rows += [f"| {len(terms) - 12} smaller terms | | {sum(t['value'] for t in terms[12:]):+.2f} | |"] * (
            len(terms) > 12
        )
        header = f"| {plain(leader['name'])} | Term | Energy | Knowledge-base row |\n|---|---|---:|---|"
        parts.append("\n".join([header, *rows, f"| Total | | {leader['energy']:+.2f} | |"]))
    return "\n\n".join(parts)
