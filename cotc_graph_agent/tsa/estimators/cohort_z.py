"""The latest result as a z-score among people of the same age and sex."""

from cotc_graph_agent.knowledge.norms import cohort_norm
from cotc_graph_agent.tsa import wording
from cotc_graph_agent.tsa.context import Context
from cotc_graph_agent.tsa.report import Report
from cotc_graph_agent.tsa.results import CENSORED, NotApplicable
from cotc_graph_agent.tsa.track import Track

ANOMALY = 2.5  # the paper's threshold


def cohort_z(track: Track, context: Context, report: Report) -> None:
    age = context.age_at(track)
    if age is None or context.sex is None:
        raise NotApplicable("it needs age and sex; give them with --age and --sex")
    norm = cohort_norm(track.key, age, context.sex) if track.analyte else None
    if norm is None:
        raise NotApplicable("the knowledge base has no norm for this test at this age")
    z = float(norm.z(track.values[-1]))
    verdict = f"unusually {'high' if z > 0 else 'low'}" if abs(z) > ANOMALY else "not unusual"
    report.trend(
        track,
        "cohort_z",
        z,
        f"{track.label} of {wording.reading(track)} is {verdict} for this age and sex (z = {z:.1f}).",
        method=f"{norm.source} ({norm.row})",
        unit="SD",
        qual=[CENSORED] * bool(track.censored[-1]),
        between=(-1, -1),
        detail={"anomaly": abs(z) > ANOMALY},
    )
