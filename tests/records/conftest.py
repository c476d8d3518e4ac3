import pytest

from cotc_graph_agent.records import parse_record


@pytest.fixture
def read():
    """Parse a table written as lines."""
    return lambda *lines, **options: parse_record("".join(f"{line}\n" for line in lines).encode(), **options)


@pytest.fixture
def values():
    """A record's values by series, to three decimals."""
    return lambda record: {s.key: [round(point.value, 3) for point in s.points] for s in record.series}


@pytest.fixture
def left_out():
    """How many rows a record skipped for a reason that holds these words."""
    return lambda record, words: sum(entry.count for entry in record.skipped if words in entry.reason)
