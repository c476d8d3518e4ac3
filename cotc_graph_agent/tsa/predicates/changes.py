"""Rules of the form "changed by this much within so many days": KDIGO's rise, weight loss, a fall in haemoglobin."""

from collections import deque
from collections.abc import Iterator
from statistics import median

from cotc_graph_agent.tsa import wording
from cotc_graph_agent.tsa.predicates.episode import recovered_weight
from cotc_graph_agent.tsa.report import Report, direction_of
from cotc_graph_agent.tsa.rules import ChangeRule, Criterion
from cotc_graph_agent.tsa.track import RCV, Track

ROUNDING = 1e-9  # 1.2 - 0.9 is a hair under 0.3 in floating point


def _meets(criterion: Criterion, sign: int, start: float, end: float) -> bool:
    needed = abs(start) * criterion.amount / 100 if criterion.relative else criterion.amount
    return sign * (end - start) >= max(needed - ROUNDING, ROUNDING)


def _pairs(track: Track, rule: ChangeRule, criterion: Criterion) -> Iterator[tuple[int, int]]:
    """Each result, with the earlier one within reach that it has moved furthest from."""
    days, values = track.days, track.values
    candidates: deque[int] = deque()  # a sliding minimum, so that long series stay linear
    added = 0
    for end in range(len(days)):
        while added < end and days[end] - days[added] >= rule.shortest:
            # "<0.2" may be a start of a rise, since the true rise is greater; ">15" may not.
            if track.censored[added] != (">" if rule.sign > 0 else "<"):
                while candidates and rule.sign * values[candidates[-1]] >= rule.sign * values[added]:
                    candidates.pop()
                candidates.append(added)
            added += 1
        while candidates and days[end] - days[candidates[0]] > criterion.days + ROUNDING:
            candidates.popleft()
        if candidates and track.censored[end] != ("<" if rule.sign > 0 else ">"):
            yield candidates[0], end


def _holds_now(track: Track, rule: ChangeRule, criterion: Criterion, start: int, end: int) -> bool:
    """The change ends at the latest result and does not start from one stray value."""
    if end != len(track.values) - 1:
        return False
    neighbours = track.values[start - 1 : start + 2] if 0 < start < end - 1 else [track.values[start]]
    return _meets(criterion, rule.sign, median(neighbours), track.values[end])


def apply_change_rule(track: Track, rule: ChangeRule, report: Report) -> None:
    met = []
    for criterion in rule.criteria:
        for start, end in _pairs(track, rule, criterion):
            if not _meets(criterion, rule.sign, track.values[start], track.values[end]):
                continue
            if rule.sustained and not _holds_now(track, rule, criterion, start, end):
                continue
            lasting = _meets(criterion, rule.sign, track.values[start], track.values[-1])
            weight = track.freshness(end, rule.window) if lasting else recovered_weight(track, end, rule.window)
            # A fixed amount can be mere noise at a high level.
            weight *= min(1.0, abs(track.distance(track.values[start], track.values[end])) / RCV)
            met.append((criterion.weight * weight, end, -start))
    if not met:
        return
    weight, end, start = max(met)
    start, change = -start, track.values[end] - track.values[-start]
    sentence = (
        f"{track.label} {'rose' if change > 0 else 'fell'} from {wording.reading(track, start)} to "
        f"{wording.dated(track, end)} within {wording.duration(track.days[end] - track.days[start])}, "
        f"which meets {rule.label}."
    )
    direction = direction_of(change)
    report.trend(track, rule.key, change, sentence, method=rule.row, direction=direction, between=(start, end))
    report.finding(track, rule.finding, weight, sentence, at=end)
