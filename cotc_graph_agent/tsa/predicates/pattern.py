"""The `pattern` routine: the shape of a course, which a slope misses."""

from cotc_graph_agent.knowledge.analytes import UNBOUNDED
from cotc_graph_agent.tsa import wording
from cotc_graph_agent.tsa.context import Context
from cotc_graph_agent.tsa.predicates.episode import Episode, episode_of, excess, lasting_weight, typical
from cotc_graph_agent.tsa.report import Report, direction_of
from cotc_graph_agent.tsa.results import SPARSE, Direction, Side
from cotc_graph_agent.tsa.rules import load_rules
from cotc_graph_agent.tsa.track import RCV, SIGNS, Track

_MOVED = {"high": "rose", "low": "fell"}
CLEAR_GRADES = 2


def pattern(track: Track, context: Context, report: Report) -> None:
    if len(track.values) < 2:
        return
    if track.graded:
        if not _relapse(track, "high", report):
            _graded_course(track, report)
        return
    if track.ranges[-1] == UNBOUNDED:
        return
    for side in SIGNS:
        episode = episode_of(track, side)
        if episode and not (episode.ongoing and _persistent(track, side, episode, report)):
            _usually(track, side, episode, report)
        if episode and episode.ongoing:
            _relapse(track, side, report)
        if track.analyte is None:
            continue
        if episode and episode.clear:
            _acute(track, side, episode, report)
            _fluctuating(track, side, episode, report)
        _recovered(track, side, report)


def _shape(
    track: Track, name: str, first: int, sentence: str, report: Report, direction: Direction = "flat", last: int = -1
) -> None:
    days = track.days[last] - track.days[first]
    between = (first, last)
    report.trend(track, name, days, sentence, method="pattern", unit="days", direction=direction, between=between)


def run_start(track: Track, side: Side, last: int) -> int:
    """Where the unbroken run of results outside the range that ends at `last` began."""
    while last and track.beyond(last - 1, side):
        last -= 1
    return last


def _persistent(track: Track, side: Side, episode: Episode, report: Report) -> bool:
    course, first = load_rules().course, run_start(track, side, len(track.values) - 1)
    days, count = track.days[-1] - track.days[first], len(track.values) - first
    newly = first > 0 and track.days[-1] - track.days[first - 1] < course.chronic
    if days < course.shortest_persistence or newly:
        return False
    sentence = (
        f"{track.label} has been {wording.SIDE_WORDS[side]} the range in {count} results in a row over "
        f"{wording.duration(days)}, most recently {wording.reading(track)}."
    )
    _shape(track, f"persistently_{side}", first, sentence, report)
    if track.analyte:
        # Many marginal results in a row are firmer than the last one alone.
        firmness = max(episode.weight, (1 - 0.5 ** (count - 1)) * track.freshness())
        weight = firmness * lasting_weight(track, side, range(first, len(track.values)))
        report.finding(track, f"{track.key}.{side}.persistent", weight, sentence, qual=[SPARSE] * (count < 3))
    return True


def _usually(track: Track, side: Side, episode: Episode, report: Report) -> None:
    """A test that varies much dips into the range now and then, however lasting its cause."""
    run = range(track.since(track.days[-1] - track.window), len(track.values))
    days, halves = track.days[-1] - track.days[run[0]], (run[: len(run) // 2], run[len(run) // 2 :])
    if not episode.habitual or days < load_rules().course.shortest_persistence:
        return
    if not all(track.beyond(typical(track, side, half), side) for half in halves):
        return
    sentence = (
        f"{track.label} has been {wording.SIDE_WORDS[side]} the range in {len(episode.outside)} of {len(run)} results "
        f"over {wording.duration(days)}, typically {wording.reading(track, typical(track, side, run))}."
    )
    _shape(track, f"usually_{side}", run[0], sentence, report)
    if track.analyte:
        weight = episode.weight * lasting_weight(track, side, run)
        report.finding(track, f"{track.key}.{side}.persistent", weight, sentence)


def _acute(track: Track, side: Side, episode: Episode, report: Report) -> None:
    """Acute means seen to come on, or to pass, within weeks."""
    rules, sign, values = load_rules(), SIGNS[side], track.values
    if episode.habitual and episode.outside[0] <= 1:
        return  # it swings in and out from the start, so no swing is an onset
    recent = [
        index for index in episode.outside if track.days[episode.outside[-1]] - track.days[index] <= rules.course.acute
    ]
    peak = max(recent, key=lambda index: sign * values[index])
    before = range(track.since(track.days[peak] - rules.course.acute), peak)
    after = range(peak + 1, track.since(track.days[peak] + rules.course.acute))
    if before or after:
        # Among many draws the extremes differ by chance, so the comparison is with the lower quartile.
        nearby = sorted([*before, *after], key=lambda index: sign * values[index])
        other, certainty = nearby[len(nearby) // 4], 1.0
        size = sign * track.distance(values[other], values[peak])
    else:
        size = 0.0
    if size < RCV and not before and peak and not track.beyond(peak - 1, side):
        other, certainty = peak - 1, rules.weights.onset_unseen
        size = sign * track.distance(values[other], values[peak]) - RCV  # a slow drift could explain one step
    if size < RCV:
        return
    first, last = sorted((other, peak))
    sentence = (
        f"{track.label} went from {wording.dated(track, first)} to {wording.reading(track, last)} "
        f"within {wording.duration(track.days[last] - track.days[first])}."
    )
    name = f"acutely_{side}" if certainty == 1 else f"newly_{side}"
    _shape(track, name, first, sentence, report, direction_of(values[last] - values[first]), last)
    ample = (4 if track.beyond(other, side) else 2) * RCV  # what was out of range already needs a larger move
    weight = episode.weight * certainty * min(1.0, size / ample) * track.freshness(peak, rules.course.acute)
    report.finding(track, f"{track.key}.{side}.acute", weight, sentence, at=peak)


def _fluctuating(track: Track, side: Side, episode: Episode, report: Report) -> None:
    course = load_rules().course
    starts: list[int] = []
    inside = True
    for index in range(track.since(track.days[-1] - min(course.fluctuation, 4 * track.window)), len(track.values)):
        outside = track.beyond(index, side)
        if outside is False:
            inside = True
        elif outside and inside and excess(track, index, side) >= RCV:  # noise around the limit is no excursion
            starts.append(index)
            inside = False
    if len(starts) < 2:
        return
    days = track.days[-1] - track.days[starts[0]]
    sentence = (
        f"{track.label} went clearly {wording.SIDE_WORDS[side]} the range {len(starts)} times in "
        f"{wording.duration(days)}, returning to it in between."
    )
    _shape(track, f"fluctuating_{side}", starts[0], sentence, report)
    weight = episode.weight * (1 - 0.5 ** (len(starts) - 1)) * min(1.0, days / track.window)
    report.finding(track, f"{track.key}.{side}.fluctuating", weight, sentence, at=episode.outside[-1])


def _recovered(track: Track, side: Side, report: Report) -> None:
    values = track.values
    peak = values.index(max(values) if side == "high" else min(values))
    if not track.beyond(peak, side) or track.beyond(-1, side) is not False:
        return
    if excess(track, peak, side) < 1 or not track.matters(values[peak], values[-1]):
        return
    onset = run_start(track, side, peak)
    if onset:
        name, start = f"{_MOVED[side]}_then_recovered", f"{_MOVED[side]} from {wording.reading(track, onset - 1)} to"
    else:
        name, start = f"recovered_from_{side}", "was"
    sentence = f"{track.label} {start} {wording.dated(track, peak)} and was back to {wording.dated(track)}."
    _shape(track, name, max(0, onset - 1), sentence, report)


def _relapse(track: Track, side: Side, report: Report) -> bool:
    """Recent worsening after improvement: the latest results climb from a trough that followed a worse time."""
    values, sign = track.values, SIGNS[side]

    def clearly_worse(index: int, than: int) -> bool:
        if track.graded:
            return values[index] - values[than] >= CLEAR_GRADES
        return track.analyte is not None and sign * track.distance(values[than], values[index]) >= 1.5 * RCV

    trough = len(values) - 1
    while trough and sign * values[trough - 1] <= sign * values[trough]:
        trough -= 1
    if not trough or not clearly_worse(-1, trough):
        return False
    worst = max(range(trough), key=lambda index: sign * values[index])
    if not clearly_worse(worst, trough) or not (track.graded or track.beyond(worst, side)):
        return False
    sentence = (
        f"{track.label} improved from {wording.dated(track, worst)} to {wording.dated(track, trough)}, "
        f"then worsened to {wording.dated(track)}."
    )
    _shape(track, "worsening_after_improvement", trough, sentence, report, direction_of(sign))
    return True


def _graded_course(track: Track, report: Report) -> None:
    """Grades are too few and coarse for a test, so a move of two is reported as it stands."""
    values = track.values
    change = values[-1] - values[0]
    if abs(change) >= CLEAR_GRADES:
        name = "worsened" if change > 0 else "improved"
        sentence = f"{track.label} {name} from {wording.dated(track, 0)} to {wording.dated(track)}."
        _shape(track, name, 0, sentence, report, direction_of(change))
    elif max(values) - max(values[0], values[-1]) >= CLEAR_GRADES:
        peak = wording.dated(track, values.index(max(values)))
        sentence = f"{track.label} rose to {peak} and was back to {wording.dated(track)}."
        _shape(track, "rose_then_recovered", 0, sentence, report)
