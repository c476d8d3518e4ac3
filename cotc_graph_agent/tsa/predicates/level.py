"""The `level` routine: the latest result against its range, and the states `high`, `very_high` and their mirrors."""

import math

from cotc_graph_agent.knowledge.analytes import UNBOUNDED, Analyte
from cotc_graph_agent.tsa import wording
from cotc_graph_agent.tsa.context import Context
from cotc_graph_agent.tsa.predicates.episode import episode_of, excess, recovered_weight
from cotc_graph_agent.tsa.report import Report
from cotc_graph_agent.tsa.results import CENSORED, SPARSE, Side
from cotc_graph_agent.tsa.track import RCV, SIGNS, Track

_PLACES = {**wording.SIDE_WORDS, "normal": "within", "undetermined": "which cannot be placed against"}


def _state(track: Track) -> str:
    if track.ranges[-1] == UNBOUNDED:
        return "no range"
    high, low = track.beyond(-1, "high"), track.beyond(-1, "low")
    if high or low:
        return "high" if high else "low"
    # "<0.01" against a range from 0 is normal: nothing lies below zero.
    return "undetermined" if high is None or (low is None and track.ranges[-1][0] > 0) else "normal"


def level(track: Track, context: Context, report: Report) -> None:
    state = _state(track)
    sentence = f"{track.label} was {wording.dated(track)}"
    if state != "no range":
        sentence += f", {_PLACES[state]} the range ({wording.limits(*track.ranges[-1])})"
    single = len(track.values) == 1
    sentence += "; one result gives no trend." if single else "."
    report.trend(
        track,
        "level",
        track.values[-1],
        sentence,
        method="latest result",
        qual=[SPARSE] * single + [CENSORED] * bool(track.censored[-1]),
        between=(-1, -1),
        detail={
            "state": state,
            "range": track.ranges[-1],
            "current": -track.days[-1] <= track.window if track.analyte or track.graded else None,
        },
    )
    if (track.values[-1] > 0 if track.graded else track.analyte and state in SIGNS) and not track.freshness():
        report.skip(track.label, f"last recorded on {track.date()}, too long ago to rank; set --as-of to see that time")
    if track.graded:
        report.finding(track, f"symptom:{track.label}", track.freshness(), sentence, present=track.values[-1] > 0)
    elif track.analyte:
        for side in SIGNS:
            _findings(track, track.analyte, side, sentence, report)


def _firmly_inside(margin: float) -> float:
    """The weight of a denial, from the within-person SDs to the limit: the next draw could cross a near one."""
    return min(1.0, (1 + margin / RCV) / 2)


def _findings(track: Track, analyte: Analyte, side: Side, latest: str, report: Report) -> None:
    if math.isinf(track.limit(-1, side)):
        return
    key, episode = f"{track.key}.{side}", episode_of(track, side)
    if episode is None or not (episode.ongoing or episode.clear):
        if track.beyond(-1, side) is False and -track.days[-1] <= track.window:
            # A normal result says less the older it is: things may have changed since.
            weight = 0.5 ** (-track.days[-1] / track.window) * (0.5 if episode else 1)
            weight *= 1 if track.censored[-1] else _firmly_inside(-excess(track, -1, side))
            report.finding(track, key, weight, latest, present=False)
        return
    earlier = f"{track.label} reached {wording.dated(track, episode.peak)} and was {wording.dated(track)}."
    if episode.ongoing:
        report.finding(track, key, episode.weight, latest)
    else:
        report.finding(track, key, episode.weight, earlier, at=episode.peak)
    marked = [index for index in episode.outside if track.beyond(index, side, analyte.marked)]
    if marked and marked[-1] == len(track.values) - 1:
        report.finding(track, f"{track.key}.very_{side}", track.freshness(), latest)
    elif marked:
        report.finding(track, f"{track.key}.very_{side}", recovered_weight(track, marked[-1]), earlier, at=episode.peak)
    elif math.isfinite(limit := analyte.marked[side == "high"]) and not any(track.censored[i] for i in episode.outside):
        # That it stayed mild tells as much as that it is abnormal: an INR of 1.3 is no overdose.
        margin = SIGNS[side] * track.distance(track.values[episode.peak], limit)
        weight = min(episode.weight, _firmly_inside(margin)) * 0.5 ** (-track.days[-1] / track.window)
        sentence = f"{track.label} went no further than {wording.dated(track, episode.peak)}."
        report.finding(track, f"{track.key}.very_{side}", weight, sentence, at=episode.peak, present=False)
