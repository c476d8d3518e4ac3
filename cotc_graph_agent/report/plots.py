"""Which series of a result are plotted, and what is said under each."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from cotc_graph_agent.graph.summary import Result
from cotc_graph_agent.records import Record
from cotc_graph_agent.report.svg import draw
from cotc_graph_agent.tsa import Trend
from cotc_graph_agent.tsa.context import Context
from cotc_graph_agent.tsa.estimators.change_point import change_point
from cotc_graph_agent.tsa.estimators.slope import slope_of
from cotc_graph_agent.tsa.report import Report
from cotc_graph_agent.tsa.results import NotApplicable
from cotc_graph_agent.tsa.track import YEAR, Track, make_track
from cotc_graph_agent.tsa.wording import reading

_DEFAULT_DETAIL = ("level", "baseline_change")  # the plot itself shows these


@dataclass(frozen=True)
class Plot:
    label: str
    latest: str
    marks: list[str]  # such as "high" and "rising"; none when nothing stands out
    sentences: list[str]
    svg: str


def _tracks(result: Result) -> list[Track]:
    """The series as the analysis saw them."""
    inputs = result["inputs"]
    record, now = Record.model_validate(inputs["record"]), datetime.fromisoformat(result["as_of"])
    age, sex = inputs["person"]["age"], inputs["person"]["sex"] or record.sex
    if age is None and record.age is not None:
        last = max((point.time for series in record.series for point in series.points), default=now)
        age = max(0.0, record.age + (now - last).days / YEAR)
    return [track for series in record.series if (track := make_track(series, now, age, sex)).values]


def _step(track: Track) -> Trend | None:
    """Every plot shows an established step, whether or not anyone asked about one."""
    report = Report()
    try:
        change_point(track, Context({}, None, None, None), report)
    except (NotApplicable, ArithmeticError):
        return None
    return report.trends[0] if report.trends[0]["direction"] != "flat" else None


def _plot(track: Track, trends: list[dict[str, Any]]) -> Plot:
    own = [trend for trend in trends if trend["series"] == track.key]
    slope = next((trend for trend in own if trend["estimand"] == "slope"), None)
    step = _step(track)
    marks = [side for side in ("high", "low") if track.beyond(-1, side)]
    marks += [slope["direction"]] if slope and slope["direction"] != "flat" else []
    told = [trend for trend in own if trend["estimand"] not in _DEFAULT_DETAIL] or own
    if step:  # it describes the series better than a line does, so it leads
        told = [dict(step), *(trend for trend in told if trend["estimand"] != "change_point")]
    sentences = [trend["sentence"] + "".join(f" ({flag.lower()})" for flag in trend["qual"]) for trend in told]
    svg = draw(track, slope_of(track) if slope else None, step)
    return Plot(track.label, reading(track), marks + ["step"] * bool(step), sentences, svg)


def plots(result: Result) -> list[Plot]:
    """Those that stand out come first."""
    if not (result["inputs"]["record"] and result["trends"]):
        return []
    return sorted((_plot(track, result["trends"]) for track in _tracks(result)), key=lambda plot: -len(plot.marks))


def unplotted(result: Result) -> list[str]:
    """Sentences about derived series, such as eGFR, which have no points of their own."""
    measured = {series["key"] for series in (result["inputs"]["record"] or {"series": []})["series"]}
    return [trend["sentence"] for trend in result["trends"] if trend["series"] not in measured]
