"""Replies to a question about a cough, or about a cough, a fever and a rash."""

import pytest

from cotc_graph_agent.language.reader import Reader
from cotc_graph_agent.language.replies import answers_to, declined_requests, is_command, split_reply

SIGNS = {"present": "+", "absent": "-", "unknown": "?", None: "."}
SINGLE = {
    "+": [
        "Yes.",
        "yess",
        "I guess so",
        "yes, since Tuesday",
        "only at night",
        "a little bit",
        "yes, but not much",
        "I'm afraid so",
        "I have a cough",
    ],
    "-": [
        "nope",
        "I don't think so",
        "not that I'm aware of",
        "no, but I have a headache",
        "can't say I have",
        "no cough",
        "yes, actually no",
    ],
    "?": ["not really sure", "I don't know what that means", "skip", "never been tested", "I have no idea honestly"],
    ".": ["I have a headache", "no fever", "it is in my knee"],
}
SEVERAL = {
    "+++": ["yes", "all of the above"],
    "---": ["no", "none of those", "no to all"],
    "+-+": ["yes no yes", "1 yes 2 no 3 yes", "everything except fever", "no fever, yes to the others"],
    "+--": [
        "1. yes 2. no 3. no",
        "just the cough",
        "yes to the first, no to the rest",
        "fever no, cough yes, rash no",
        "nothing apart from the cough",
    ],
    "++-": ["all but the last", "yes for 1 and 2, no for 3", "all except the rash"],
    "-+-": ["only the second", "none except the second"],
    "+-?": ["yes, no, not sure", "1: y, 2: n, 3: ?"],
    "+-.": ["cough but no fever", "cough yes fever no"],
    "+.+": ["1 and 3", "a cough and a rash"],
}


@pytest.mark.parametrize(
    ("text", "expected"), [(text, signs) for signs, texts in (SINGLE | SEVERAL).items() for text in texts]
)
def test_answers(reader: Reader, text: str, expected: str) -> None:
    asked = [n for key in ("cough", "fever", "rash")[: len(expected)] if (n := reader.kb.find(key)) is not None]
    reply = split_reply(text, len(asked))
    answers = answers_to(reader.kb, asked, reply, reader.read(reply.rest, topics=asked).mentions)
    assert "".join(SIGNS[answers.get(finding)] for finding in asked) == expected


@pytest.mark.parametrize(
    ("text", "command"),
    [("ok, stop now", "stop"), ("I'd like to stop", "stop"), ("Why do you ask that?", "why"), ("it won't stop", None)],
)
def test_commands(text: str, command: str | None) -> None:
    assert next((name for name in ("stop", "why") if is_command(text, name)), None) == command


def test_a_correction_is_marked() -> None:
    reply = split_reply("Sorry, actually no", 1)
    assert (reply.correction, reply.in_order) == (True, ["absent"])
    assert not split_reply("no", 1).correction


def test_a_request_for_a_dose_is_declined() -> None:
    assert declined_requests("How much should I take?") == ["treatment"]
    assert declined_requests("I take a lot of walks") == []
