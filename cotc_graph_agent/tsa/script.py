"""Writes a plan as a script. Only routine names and handles go in: never a word of the question or the record."""

import re

from cotc_graph_agent.tsa.results import Step
from cotc_graph_agent.tsa.toolbox import ROUTINES

EVERY_SERIES = "ALL"
_ONLY_CALLS = re.compile(r"(?:\w+\([\w\[\]', ]*\)(?:  # [ -~]*)?\n)*")


def reads_results(script: str) -> bool:
    """False for a plain list of calls, as `write_script` gives."""
    return not _ONLY_CALLS.fullmatch(script)


def write_script(steps: list[Step]) -> str:
    lines = []
    for step in steps:
        series = EVERY_SERIES if step["series"] == [EVERY_SERIES] else repr(step["series"])
        lines.append(f"{step['routine']}({series})  # {ROUTINES[step['routine']].about}")
    return "\n".join(lines) + "\n"
