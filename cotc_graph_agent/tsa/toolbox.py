"""The named routines, and the words of a question that call for each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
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
    "cohort_z": Routine(
        "estimators.cohort_z",
        "latest result against people of the same age and sex",
        "compare-to-norm",
        r"(?:my|his|her|their|same|this) age|age.(?:and.sex.)?matched|z.?scores?|percentile|population|peers|norms?\b"
        r"|other (?:people|men|women)|most people|average (?:person|man|woman)",
    ),
    "mixed_effects": Routine(
        "estimators.mixed_effects",
        "slope against the slopes of a cohort",
        "compare-to-norm",
        r"cohort|mixed.(?:effect|model)|other patients|population norm|(?:faster|slower|quicker) than",
    ),
    "spline": Routine(
        "estimators.spline",
        "smooth course with a band, and results that stand out",
        "smooth",
        r"smooth|trajector|spline|curve|outlier|anomal|stands? out|odd (?:one|result|value|reading)|fluke",
    ),
    "gaussian_process": Routine(
        "estimators.gaussian_process",
        "the same by a Gaussian process, for uncertainty between results",
        "smooth",
        r"gaussian|gp (?:fit|regression|model)|(?:uncertainty|confidence) band|interpolat"
        r"|between (?:my |the )?(?:tests|draws)",
    ),
    "forecast": Routine(
        "estimators.structural",
        "future values, by a Bayesian structural time series",
        "forecast",
        r"forecast|heading|headed|extrapolat|structural time|bsts|seasonal|predict (?:my|the|his|her)|future"
        r"|(?:what|where) will",
    ),
    "structural_regression": Routine(
        "estimators.structural",
        "how the first series depends on the others, allowing for its own trend",
        "relationship",
        r"(?:adjust|control|account|allow)\w* for|explained by|depends? on",
        fewest=2,
        joint=True,
    ),
    "correlation": Routine(
        "estimators.correlation",
        "whether series move together, on one timeline with gaps imputed",
        "relationship",
        r"correlat|(?:move|moving|go|going|rise|rising|fall|falling|change|changing) together|align|imput"
        r"|(?:same|one|common) timeline|relationship between|track each other",
        fewest=2,
        joint=True,
    ),
    "projection": Routine(
        "estimators.projection",
        "the main pattern in a wide panel, and its trend",
        "relationship",
        r"principal comp|pca\b|dimension|(?:overall|main|common) pattern|whole panel|as a whole|big picture",
        fewest=3,
        joint=True,
    ),
    "vector_autoregression": Routine(
        "estimators.vector_autoregression",
        "which series foretell which",
        "relationship",
        r"autoregress|var\b|granger|lag(?:s|ged|ging)?\b|precede|foretell|drives?\b|leads?\b.* or follow"
        r"|(?:change|move|rise|fall)s? (?:first|before)",
        fewest=2,
        joint=True,
    ),
    "cox": Routine(
        "estimators.cox",
        "hazard of a cohort's outcome at the latest results",
        "risk",
        r"cox\b|hazard|surviv|prognos|mortality|risk of (?:death|dying|the outcome|the event)|time.to.event",
        joint=True,
    ),
    "wavelets": Routine(
        "estimators.wavelets",
        "whether a series has a rhythm, and its period",
        "rhythm",
        r"wavelets?\b(?! coherence)|cycl(?:e|es|ic|ical)\b|periodic|rhythm|oscillat|circadian|seasonal",
    ),
    "coherence": Routine(
        "estimators.wavelets",
        "whether two series share a rhythm",
        "rhythm",
        r"coheren|in sync|synchron|in phase|same (?:rhythm|cycle)|shared? (?:a )?(?:rhythm|cycle)",
        fewest=2,
        joint=True,
    ),
}
DEFAULT_ROUTINES = [name for name, routine in ROUTINES.items() if not routine.cues]


@cache
def implementation(name: str) -> Callable[..., None]:
    """Imported on first use, since some take seconds to load their libraries."""
    return getattr(import_module(f"cotc_graph_agent.tsa.{ROUTINES[name].module}"), name)
