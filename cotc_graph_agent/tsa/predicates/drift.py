"""The `slope` routine: the trend, what it is evidence of, and when a drift inside the range would leave it."""

import math
from datetime import timedelta
from statistics import median

from cotc_graph_agent.tsa import wording
from cotc_graph_agent.tsa.context import Context
from cotc_graph_agent.tsa.estimators.slope import FEWEST_UNFLAGGED, Slope, fit_slopes, slope_of
from cotc_graph_agent.tsa.predicates.episode import chronicity, episode_of
from cotc_graph_agent.tsa.report import Report, direction_of
from cotc_graph_agent.tsa.results import Side
from cotc_graph_agent.tsa.rules import load_rules
from cotc_graph_agent.tsa.track import SIGNS, YEAR, Track

SECOND_LOOK_ALPHA = 0.005  # stricter, since the series has been tested once already


def slope(track: Track, context: Context, report: Report) -> None:
    if len(track.values) < 2:
        return
    fit = slope_of(track, along_with=context.tracks.values())
    sentence = _report(track, fit, "slope", 0, report)
    if not fit.established and (recent := _recent_drift(track, context)):
        fit, first = recent
        sentence = _report(track, fit, "recent_slope", first, report)
    if fit.established and fit.span >= load_rules().course.shortest_drift and _still_moving(track, fit):
        side: Side = "high" if fit.per_day > 0 else "low"
        if _recovering(track, fit, side):
            return
        _forecast(track, fit, side, report)
        if track.analyte:
            _findings(track, fit, side, sentence, report)


def describe(track: Track, fit: Slope) -> str:
    # A yearly rate from three days in hospital would be an absurd number to read.
    per, period = (YEAR, "a year") if fit.span >= load_rules().course.chronic else (1.0, "a day")
    over = f"over {wording.duration(fit.span)}"
    if fit.p is None:
        start, end = (wording.level(track, value) for value in fit.ends)
        return f"{track.label} went from {start} to {end} {over}, on too few occasions to establish a trend."
    bounds = ""
    if fit.line:
        low, high = fit.line.interval()
        if fit.established and fit.per_day < 0:  # told as a fall
            low, high = -high, -low
        bounds = f" ({wording.interval(low * per, high * per)})"
    if fit.established:
        rate = wording.amount(track, abs(fit.per_day) * per, 2)
        return f"{track.label} {'rose' if fit.per_day > 0 else 'fell'} by about {rate} {period} {over}{bounds}."
    rate = f"{'+' if fit.per_day > 0 else ''}{wording.amount(track, fit.per_day * per, 2)}"
    return f"{track.label} shows no established trend {over}: {rate} {period}{bounds}."


def _report(track: Track, fit: Slope, estimand: str, first: int, report: Report) -> str:
    sentence = describe(track, fit)
    report.trend(
        track,
        estimand,
        fit.per_day * YEAR,
        sentence,
        method=fit.method,
        unit=f"{track.unit}/year",
        direction=direction_of(fit.per_day, fit.established),
        qual=fit.qual,
        between=(first, -1),
        detail={
            "n": len(track.values) - first,
            "visits": len(fit.days),
            "interval": [end * YEAR for end in fit.line.interval()] if fit.line else None,
            "p": fit.p,
            "leaning": direction_of(fit.per_day),
            "line": fit.ends,
        },
    )
    return sentence


def _recent_start(track: Track) -> int | None:
    """Years of steady values can hide a drift that began lately: where to look for one, if anywhere."""
    whole = slope_of(track)
    if whole.established or len(whole.days) < 2 * FEWEST_UNFLAGGED - 2:
        return None
    first = track.since(whole.days[-max(FEWEST_UNFLAGGED, len(whole.days) // 3)])
    long_enough = track.days[-1] - track.days[first] >= load_rules().course.shortest_drift
    return first if long_enough and track.matters(track.values[first], track.values[-1]) else None


def _recent_drift(track: Track, context: Context) -> tuple[Slope, int] | None:
    if "recent" not in track.memo:  # fitted for every series in one pass
        tracks = [one for one in context.tracks.values() if "slope" in one.memo]
        stretches = [(one, first) for one in tracks if (first := _recent_start(one)) is not None]
        for one in tracks:
            one.memo["recent"] = None
        for (one, first), fit in zip(stretches, fit_slopes(stretches, SECOND_LOOK_ALPHA), strict=True):
            one.memo["recent"] = (fit, first) if fit.established else None
    return track.memo["recent"]


def _still_moving(track: Track, fit: Slope) -> bool:
    """False once the series has turned back, or has settled after a step."""
    values = fit.values
    third = max(1, len(values) // 3)
    middle, late = median(values[third:-third]), median(values[-third:])
    turned_back = (values[-1] - late) * fit.per_day < 0 and track.matters(late, values[-1])
    return (late - middle) / (fit.ends[1] - fit.ends[0]) > 0.05 and not turned_back


def _recovering(track: Track, fit: Slope, side: Side) -> bool:
    """A return from the other side of the range is no sign of disease, and will not go on."""
    opposite = track.limit(-1, "low" if side == "high" else "high")
    began_outside = min(SIGNS[side] * (start - opposite) for start in (fit.values[0], fit.ends[0])) < 0
    return began_outside and not track.beyond(-1, side)


def _findings(track: Track, fit: Slope, side: Side, detail: str, report: Report) -> None:
    rules = load_rules()
    weight = chronicity(fit.span, rules.course.shortest_drift) * track.freshness()
    key = f"{track.key}.{direction_of(fit.per_day)}"
    if key in rules.replaced:  # `progressive` implies it, so that is the rule's to give too
        return
    if track.beyond(-1, side) and fit.span >= rules.course.chronic and (episode := episode_of(track, side)):
        report.finding(track, f"{track.key}.{side}.progressive", episode.weight, detail, qual=fit.qual)
    report.finding(track, key, weight, detail, qual=fit.qual)


def _forecast(track: Track, fit: Slope, side: Side, report: Report) -> None:
    limit = track.limit(-1, side)
    inside = not (track.beyond(-1, "high") or track.beyond(-1, "low"))
    crossing = fit.line.crossing(limit) if fit.line and inside and math.isfinite(limit) else None
    if crossing is None or crossing[0] - track.days[-1] > load_rules().course.forecast:
        return
    expected, soonest, latest = (max(0.0, day - track.days[-1]) for day in crossing)
    when = f"about {wording.duration(expected)} after the last result" if expected >= 1 else "about now"
    start = wording.duration(soonest) if soonest >= 1 else "now"
    bounds = f" (95% interval {start} to {wording.duration(latest)})" if latest >= 1 else ""
    report.trend(
        track,
        "time_to_limit",
        expected / YEAR,
        f"{track.label} is still in range, but at this rate would pass {wording.level(track, limit)} {when}{bounds}.",
        method="Fieller's interval",
        unit="years",
        direction=direction_of(fit.per_day),
        qual=fit.qual,
        detail={
            "interval": [soonest / YEAR, latest / YEAR],
            "limit": limit,
            "date": (track.times[-1] + timedelta(expected)).date().isoformat(),
        },
    )
