"""Taking in what the person says: an opening story, or the reply to a question."""

import re
from typing import Any

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.graph.agent import Agent
from cotc_graph_agent.graph.evidence import entry, from_mention, given, in_own_terms, merged, patient_of, skip
from cotc_graph_agent.graph.state import Evidence, Question, State, Turn
from cotc_graph_agent.language.mentions import Mention, Reading, Status
from cotc_graph_agent.language.model import ModelCaller
from cotc_graph_agent.language.reader import Reader
from cotc_graph_agent.language.replies import answers_to, declined_requests, is_command, split_reply

MOST_CHARACTERS = 200_000
_STATUSES: dict[str, Status] = {
    **dict.fromkeys(("present", "yes", "true"), "present"),
    **dict.fromkeys(("absent", "no", "false"), "absent"),
    **dict.fromkeys(("unknown", "not sure", "none"), "unknown"),
}


def model_failures(state: State, caller: ModelCaller | None) -> State:
    if not caller or not (caller.failures or caller.used_plain_json):
        return {}
    news = [skip("model", f"{failure}; the rules were used instead") for failure in dict.fromkeys(caller.failures)]
    skipped = state.get("skipped", [])
    raised = ["model-fallback"] * bool(caller.failures) + ["model-plain-json"] * caller.used_plain_json
    flags = list(dict.fromkeys([*state.get("flags", []), *raised]))
    return {"skipped": skipped + [item for item in news if item not in skipped], "flags": flags}


def _read(
    agent: Agent, state: State, text: str, asked: list[int], correcting: bool = False
) -> tuple[State, list[Mention]]:
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"the text has {len(text):,} characters; shorten it to {MOST_CHARACTERS:,}")
    kb, caller, declined = agent.kb, agent.caller(), declined_requests(text)
    earlier = patient_of(kb, state)
    topics = [*asked, *([] if earlier.complaint is None else [earlier.complaint]), *reversed(earlier.present)]
    person: dict[str, Any] = {"age": state.get("age"), "sex": state.get("sex")}
    reading = Reader(kb, agent.embeddings, caller).read(text, topics=list(dict.fromkeys(topics))[:12], **person)
    items = [from_mention(kb, mention, text) for mention in reading.mentions]
    if kb.tabular:
        general = Reader(agent.vocabulary).read(text, **person)
        items = [*in_own_terms(agent, (from_mention(agent.vocabulary, m, text) for m in general.mentions)), *items]
        reading = Reading(
            reading.mentions,
            general.age,
            general.sex,
            [u for u in general.unread if u in reading.unread],
            general.critical,
        )
        reading.mentions = [Mention(n, i["status"], 0, 0) for i in items if (n := kb.find(i["id"])) is not None]
    if declined:  # asking about a drug is not taking it
        items = [
            item
            for item in items
            if (n := kb.find(item["id"])) is None or not kb.of_kind("drug")[n] or "overdose" in item["id"]
        ]
    update: State = {
        "evidence": merged(kb, state.get("evidence", []), items),
        "age": reading.age if person["age"] is None or correcting else person["age"],
        "sex": reading.sex,
        "unread": list(dict.fromkeys([*state.get("unread", []), *reading.unread])),
        "critical": list(dict.fromkeys([*state.get("critical", []), *reading.critical])),
        "declined": list(dict.fromkeys([*state.get("declined", []), *declined])),
    }
    return update | model_failures(state, caller), reading.mentions


def _correct_last_turn(agent: Agent, state: State, status: Status) -> State:
    turns = list(state.get("dialogue", []))
    findings = [finding["id"] for finding in turns[-1]["findings"]]
    turns[-1] = {**turns[-1], "answers": dict.fromkeys(findings, status)}
    items, _ = given(agent, ((finding, status) for finding in findings), "answer")
    return {"evidence": merged(agent.kb, state.get("evidence", []), items), "dialogue": turns}


def _is_correction(state: State, text: str) -> Status | None:
    """ "Actually, no" takes back the last answer, if that was a single one and said otherwise."""
    turns = state.get("dialogue", [])
    if not (turns and len(turns[-1]["answers"]) == 1):
        return None
    reply = split_reply(text, 1)
    if not (reply.correction and len(reply.in_order) == 1):
        return None
    about_the_last = not re.sub(
        r"(?i)\b(actually|sorry|wait|correction|i|meant?|to|the|last|previous|one|question|that)\b|\W", "", reply.rest
    )
    return reply.in_order[0] if about_the_last and reply.in_order[0] not in turns[-1]["answers"].values() else None


def hear(agent: Agent, state: State, text: str) -> State:
    """Words that answer no question."""
    if status := _is_correction(state, text):
        return _correct_last_turn(agent, state, status)
    return _read(agent, state, text, [], bool(state.get("evidence")) and split_reply(text[:40], 1).correction)[0]


def _hear_statuses(agent: Agent, state: State, reply: dict) -> tuple[State, list[Evidence]]:
    statuses = {str(finding): _STATUSES.get(str(status).lower()) for finding, status in reply.items()}
    items, skipped = given(agent, ((finding, status) for finding, status in statuses.items() if status), "answer")
    skipped += [
        skip(finding, "its status must be present, absent or unknown")
        for finding, status in statuses.items()
        if not status
    ]
    return {"skipped": state.get("skipped", []) + skipped}, items


def _hear_words(agent: Agent, state: State, question: Question, text: str) -> tuple[State, list[Evidence]]:
    kb = agent.kb
    asked = [number for finding in question["findings"] if (number := kb.find(finding["id"])) is not None]
    if question["kind"] == "person":
        return _read(agent, state, re.sub(r"^(?=\s*\d+\s*(?:$|[,.]|and))", "I am ", text), [])[0], []
    reply = split_reply(text, len(asked))
    denied = reply.in_order[:1] == ["absent"]
    update, mentions = (
        _read(agent, state, reply.rest, [] if denied else asked, reply.correction) if reply.rest else (State(), [])
    )
    statuses = answers_to(kb, asked, reply, mentions)
    return update, [
        entry(kb, finding, status, "answer", quote=text.strip()[:200]) for finding, status in statuses.items()
    ]


def hear_reply(agent: Agent, state: State, question: Question, reply: Any) -> State:
    """Leaves the question pending when the reply was about something else: "why?", or a correction."""
    text = reply_text(agent, reply)
    if not isinstance(reply, dict):
        if is_command(text, "stop"):
            return {"stop": "stopped", "pending": None}
        if is_command(text, "why"):
            return {"declined": ["why"], "pending": question}
        if status := _is_correction(state, text):
            return _correct_last_turn(agent, state, status) | {"pending": question}
    update, items = (
        _hear_statuses(agent, state, reply) if isinstance(reply, dict) else _hear_words(agent, state, question, text)
    )
    if update.get("declined") and not items:
        return update | {"pending": question}
    ledger = update.get("evidence", state.get("evidence", []))
    asked, answered = [finding["id"] for finding in question["findings"]], {item["id"] for item in items}
    # A guess about these findings is settled, or dropped, by having asked.
    ledger = [item for item in ledger if not (item.get("doubtful") and item["id"] in asked)]
    unanswered = [finding for finding in asked if finding not in answered | {item["id"] for item in ledger}]
    items += given(agent, ((finding, "unknown") for finding in unanswered), "answer")[0]
    turn = Turn(
        kind=question["kind"],
        question=question["question"],
        why=question["why"],
        findings=question["findings"],
        reply=text,
        answers={item["id"]: item["status"] for item in items},
        leaders=state.get("leaders", []),
    )
    return update | {
        "evidence": merged(agent.kb, ledger, items),
        "dialogue": [*state.get("dialogue", []), turn],
        "pending": None,
    }


def reply_text(agent: Agent, reply: Any) -> str:
    if isinstance(reply, dict):
        labels = {
            key: agent.kb.finding(n).label if (n := agent.kb.find(str(key))) is not None else key for key in reply
        }
        return "; ".join(f"{labels[key]}: {status}" for key, status in reply.items())
    if isinstance(reply, list | tuple):
        return ", ".join(map(str, reply))
    return reply.text if hasattr(reply, "text") else str(reply)
