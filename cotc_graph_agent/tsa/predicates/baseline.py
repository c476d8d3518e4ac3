"""The `baseline_change` routine: the latest result against the person's own earlier ones."""

import math
from operator import sub
from statistics import median

from cotc_graph_agent.tsa import wording
from cotc_graph_agent.tsa.context import Context
from cotc_graph_agent.tsa.estimators.line import PRIOR_FREEDOM, reach_of, two_sided_p
from cotc_graph_agent.tsa.report import Report, direction_of
from cotc_graph_agent.tsa.results import CENSORED, SPARSE
from cotc_graph_agent.tsa.rules import load_rules
from cotc_graph_agent.tsa.track import Track

STEP_TO_SD = 1.4826 / math.sqrt(2)  # from the median absolute difference of two normal draws
MEDIAN_VARIANCE = math.pi / 2  # against a mean's


def baseline_change(track: Track, context: Context, report: Report) -> None:
    if len(track.values) < 2:
        return
    # Results from the present illness are no baseline, if there are older ones.
    count = track.since(track.days[-1] - load_rules().course.acute) or len(track.values) - 1
    earlier, latest = track.values[:count], track.values[-1]
    baseline = median(earlier)
    change = latest - baseline
    # From one result to the next, so that a drift is not mistaken for scatter.
    scatter = STEP_TO_SD * median(map(abs, map(sub, earlier[1:], earlier))) if count > 1 else 0.0
    noise = track.noise(baseline)
    error = max(scatter, noise or 0.0) * math.sqrt(1 + MEDIAN_VARIANCE / count)
    freedom = count - 1 + (PRIOR_FREEDOM if noise else 0)
    p, bounds = None, None
    if error > 0:
        margin = reach_of(freedom) * error
        p, bounds = two_sided_p(change / error, freedom), [change - margin, change + margin]
    censored = bool(track.censored[-1])
    established = p is not None and p < 0.05 and track.matters(baseline, latest)
    relation = f"{'up' if change > 0 else 'down'} from" if established else "against"
    sentence = (
        f"{track.label} is {wording.reading(track)}, {relation} its own baseline of {wording.level(track, baseline)}"
    )
    sentence += "" if established else ", which is not an established change"
    report.trend(
        track,
        "baseline_change",
        change,
        f"{sentence}.",
        method="median of earlier results",
        direction=direction_of(change, established),
        qual=[SPARSE] * (count < 3) + [CENSORED] * censored,
        detail={"baseline": baseline, "interval": bounds, "p": p},
    )
