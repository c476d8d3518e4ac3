"""Writes a plan as a script. Only routine names and handles go in: never a word of the question or the record."""

import re

from cotc_graph_agent.tsa.results import Step
from cotc_graph_agent.tsa.toolbox import DEFAULT_ROUTINES, ROUTINES

EVERY_SERIES = "ALL"
EVERY_DEFAULT = "default_routines"  # one call for the five, since each call crosses between processes
_ONLY_CALLS = re.compile(r"(?:\w+\([\w\[\]', ]*\)(?:  # [ -~]*)?\n)*")


def reads_results(script: str) -> bool:
    """False for a plain list of calls, as `write_script` gives."""
    return not _ONLY_CALLS.fullmatch(script)


def write_script(extra: list[Step]) -> str:
    """The default routines on every series, then these steps."""
    lines = [f"{EVERY_DEFAULT}({EVERY_SERIES})  # {', '.join(DEFAULT_ROUTINES)}\n"]
    lines += [f"{step['routine']}({step['series']!r})  # {ROUTINES[step['routine']].about}\n" for step in extra]
    return "".join(lines)
