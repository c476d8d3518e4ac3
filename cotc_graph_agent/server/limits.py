"""How much the server takes and keeps. Past a limit, a request is refused with the reason."""

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.records import Record
from cotc_graph_agent.records.limits import MEGABYTE

REQUEST_BYTES = 20 * MEGABYTE
JSON_VALUES = 100_000  # in one request: a few bytes each as sent, a hundred once parsed
RANK_JSON_VALUES = 1_000_000  # a case holds its record as JSON
BATCH_INPUTS = 100
FILES = 20
RESULTS = 50_000  # in one record
LISTED = 1_000  # ids or names in one list of a case, or answers in one reply
CHARACTERS = 50_000  # typed in one consultation
TURNS = 100  # replies and corrections in one consultation
MESSAGES = 300  # in a chat's history, of every kind
HISTORY_CHARACTERS = 1_000_000  # in those messages
CONSULTATIONS = 10_000  # open at once
CHAT_COPIES = 5_000
SWEEP_SECONDS = 60


def check_words(characters: int) -> None:
    if characters > CHARACTERS:
        raise InputError(f"the text is over {CHARACTERS:,} characters in all; shorten it, or start again")


def check_turns(turns: int) -> None:
    if turns > TURNS:
        raise InputError(f"the consultation is over {TURNS} turns long; start a new one")


def check_record(record: Record) -> None:
    if sum(len(series.points) for series in record.series) > RESULTS:
        raise InputError(f"the record has over {RESULTS:,} results; send a part, or use the command line")


def check_listed(name: str, items: object) -> None:
    if isinstance(items, list | dict) and len(items) > LISTED:
        raise InputError(f"`{name}` has over {LISTED:,} entries; send fewer")
