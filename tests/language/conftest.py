from collections.abc import Callable

import pytest

from cotc_graph_agent.knowledge.load import built_in
from cotc_graph_agent.language.reader import Reader


@pytest.fixture(scope="session")
def reader() -> Reader:
    return Reader(built_in("common"))


@pytest.fixture(scope="session")
def faults(reader: Reader) -> Callable[[str, str], list[str]]:
    """The expectations that a text fails: +key is present, -key denied, ?key in doubt, and !key not present."""

    def failed(text: str, expected: str) -> list[str]:
        kb, mentions = reader.kb, reader.read(text).mentions
        signs = {"present": "+", "absent": "-", "unknown": "?"}
        read = {signs[m.status] + kb.finding(m.finding).key for m in mentions}
        read |= {"+" + kb.finding(f).key for m in mentions if m.status == "present" for f in kb.lineage(m.finding)}
        return [
            item
            for item in expected.split()
            if kb.find(item[1:]) is None or ("+" + item[1:] in read if item[0] == "!" else item not in read)
        ]

    return failed
