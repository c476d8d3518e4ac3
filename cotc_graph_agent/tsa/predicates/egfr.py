"""Kidney function: eGFR by CKD-EPI 2021, whether it stays low, and whether it declines."""

from collections import deque
from dataclasses import replace

from cotc_graph_agent.tsa import wording
from cotc_graph_agent.tsa.context import Context
from cotc_graph_agent.tsa.estimators.slope import slope_of
from cotc_graph_agent.tsa.predicates.drift import describe
from cotc_graph_agent.tsa.predicates.episode import episode_of, lasting_weight
from cotc_graph_agent.tsa.predicates.pattern import run_start
from cotc_graph_agent.tsa.report import Report
from cotc_graph_agent.tsa.results import SPARSE, UNSTABLE
from cotc_graph_agent.tsa.rules import load_rules
from cotc_graph_agent.tsa.track import YEAR, Track


def ckd_epi(creatinine: float, age: float, sex: str) -> float:
    rule = load_rules().egfr
    kappa, alpha, factor = rule.by_sex[sex]
    ratio = creatinine / kappa
    return rule.constant * ratio ** (alpha if ratio < 1 else rule.beta) * rule.age_factor**age * factor


def _steady(creatinine: Track, moments: list[float]) -> list[bool]:
    """Whether creatinine held still around each of these days, which are in order."""
    amount, percent, reach = load_rules().egfr.unsteady
    values, steady, added = creatinine.values, [], 0
    lows: deque[int] = deque()  # a sliding minimum and maximum, so that dense series stay linear
    highs: deque[int] = deque()
    for day in moments:
        start, end = creatinine.since(day - reach), creatinine.since(day + reach + 1e-6)
        for index in range(added, end):
            while lows and values[lows[-1]] >= values[index]:
                lows.pop()
            while highs and values[highs[-1]] <= values[index]:
                highs.pop()
            lows.append(index)
            highs.append(index)
        added = end
        while lows and lows[0] < start:
            lows.popleft()
        while highs and highs[0] < start:
            highs.popleft()
        least, most = (values[lows[0]], values[highs[0]]) if lows else (0.0, 0.0)
        steady.append(most - least < max(amount, least * percent / 100) - 1e-9)
    return steady


def _only(track: Track, kept: list[int]) -> Track:
    return replace(
        track,
        times=[track.times[index] for index in kept],
        days=[track.days[index] for index in kept],
        values=[track.values[index] for index in kept],
        censored=[track.censored[index] for index in kept],
        ranges=[(load_rules().egfr.low, float("inf"))] * len(kept),
        memo={},
    )


def from_creatinine(creatinine: Track, context: Context, report: Report) -> None:
    rule, reported = load_rules().egfr, context.tracks.get(load_rules().egfr.gives)
    if reported and reported.days[-1] >= creatinine.days[-1] - 1 and len(reported.days) >= len(creatinine.days):
        return  # the laboratory's own figures say it all
    if context.age is None or context.sex not in rule.by_sex:
        report.skip("eGFR", "it needs age and sex; give them with --age and --sex")
        return
    ages = [context.age + day / YEAR for day in creatinine.days]
    usable = [
        index
        for index, age in enumerate(ages)
        if age >= rule.youngest and creatinine.values[index] > 0 and not creatinine.censored[index]
    ]
    if not usable:
        report.skip("eGFR", f"CKD-EPI needs an exact creatinine from age {rule.youngest:g} on")
        return
    # The copy keeps creatinine's variation, which eGFR inherits.
    every = replace(_only(creatinine, usable), key=rule.gives, label="eGFR", unit=rule.unit)
    every.values = [round(ckd_epi(creatinine.values[index], ages[index], context.sex), 1) for index in usable]
    (steady,) = _steady(creatinine, every.days[-1:])
    caveat = "" if steady else ", but creatinine is changing too fast for the estimate to be valid"
    report.trend(
        every,
        "derived_level",
        every.values[-1],
        f"eGFR, estimated from creatinine, was {wording.dated(every)}{caveat}.",
        method=f"CKD-EPI 2021 ({rule.row})",
        qual=[] if steady else [UNSTABLE],
        between=(-1, -1),
        detail={"source": creatinine.key},
    )
    if steady and not reported:
        _hidden_by_the_range(every, creatinine, report)
    _persistently_low(every, creatinine, report)
    decline(every, creatinine, report)


def _hidden_by_the_range(every: Track, creatinine: Track, report: Report) -> None:
    """In the old, a creatinine inside its range can mean a low eGFR. A high one has said so already."""
    episode = episode_of(every, "low")
    if episode and (episode.ongoing or episode.habitual) and not creatinine.beyond(-1, "high"):
        sentence = (
            f"eGFR was {wording.dated(every, episode.outside[-1])}, below "
            f"{wording.level(every, load_rules().egfr.low)}, though creatinine is within its range."
        )
        report.finding(replace(every, key=creatinine.key), f"{every.key}.low", episode.weight, sentence)


def _persistently_low(every: Track, creatinine: Track, report: Report) -> None:
    """Any normal estimate breaks the run, but only steady ones count towards its length."""
    if not every.beyond(-1, "low"):
        return
    rules, first = load_rules(), run_start(every, "low", len(every.days) - 1)
    run = [index for index, steady in enumerate(_steady(creatinine, every.days[first:]), first) if steady]
    days = every.days[run[-1]] - every.days[run[0]] if run else 0.0
    if days < rules.course.shortest_persistence:
        return
    sentence = (
        f"eGFR has stayed below {wording.level(every, rules.egfr.low)} for {wording.duration(days)}, "
        f"with a last steady estimate of {wording.dated(every, run[-1])}."
    )
    qual = [SPARSE] * (len(run) < 3)
    span = (run[0], run[-1])
    report.trend(every, "persistently_low", days, sentence, method=rules.egfr.row, unit="days", qual=qual, between=span)
    weight = lasting_weight(every, "low", range(run[0], run[-1] + 1)) * every.freshness(run[-1])
    source = replace(every, key=creatinine.key)
    report.finding(source, f"{every.key}.low.persistent", weight, sentence, at=run[-1], qual=qual)


def decline(egfr: Track, creatinine: Track | None, report: Report) -> None:
    rules = load_rules()
    still = _steady(creatinine, egfr.days) if creatinine else [True] * len(egfr.days)
    steady = [index for index, counts in enumerate(still) if counts]
    if len(steady) < 3 or egfr.days[steady[-1]] - egfr.days[steady[0]] < rules.course.chronic:
        return
    track = _only(egfr, steady)
    fit, (yearly, percent) = slope_of(track), rules.egfr.decline
    large = fit.per_day * YEAR <= -yearly or fit.ends[1] <= fit.ends[0] * (1 - percent / 100)
    if not (fit.established and large):
        return
    sentence = describe(track, fit)
    report.trend(
        track,
        "egfr_decline",
        fit.per_day * YEAR,
        sentence,
        method=f"{fit.method} ({rules.egfr.row})",
        unit=f"{track.unit}/year",
        direction="falling",
        qual=fit.qual,
        detail={"interval": [end * YEAR for end in fit.line.interval()] if fit.line else None, "p": fit.p},
    )
    source = replace(track, key=creatinine.key) if creatinine else track
    report.finding(source, f"{track.key}.falling", track.freshness(), sentence, qual=fit.qual)
