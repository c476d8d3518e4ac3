"""The named routines, and the words of a question that call for each."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module


@dataclass(frozen=True)
class Routine:
    module: str
    about: str
    intent: str = "trend-test"
    cues: str = ""  # a regular expression; none for the routines that always run
    fewest: int = 1  # series; a routine that needs several gets them together
    joint: bool = False


ROUTINES = {
    "slope": Routine("predicates.drift", "rate of change, and when a drift would leave the range"),
    "level": Routine("predicates.level", "latest result against the range"),
    "baseline_change": Routine("predicates.baseline", "latest result against the person's own baseline"),
    "pattern": Routine("predicates.pattern", "acute, persistent, fluctuating, recovered or relapsing"),
    "clinical_rules": Routine("predicates.clinical", "KDIGO, eGFR, weight loss, fall in haemoglobin"),
    "change_point": Routine(
        "estimators.change_point",
        "whether and when the level shifted abruptly",
        "change-point",
        r"abrupt|sudden|jump|spik|break ?point|change.?point|step change|shift|plung|plummet|shot up|inflection"
        r"|when did",
    ),
}
DEFAULT_ROUTINES = [name for name, routine in ROUTINES.items() if not routine.cues]


def implementation(name: str) -> Callable[..., None]:
    """Imported on first use, since some take seconds to load their libraries."""
    return getattr(import_module(f"cotc_graph_agent.tsa.{ROUTINES[name].module}"), name)
