"""One series as SVG. It needs no style sheet, so the same drawing serves the page, the report and Markdown."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from html import escape
from itertools import groupby

from cotc_graph_agent.tsa import Trend
from cotc_graph_agent.tsa.estimators.slope import Slope
from cotc_graph_agent.tsa.track import Track
from cotc_graph_agent.tsa.wording import dated, level, number

WIDTH, HEIGHT = 340, 150
LEFT, RIGHT, TOP, BOTTOM = 50, 334, 6, 128
INK, MUTED, GRID = "#22313a", "#5b6b75", "#e3e8eb"
RANGE, FIT, OUTSIDE, STEP = "#e2f1e6", "#1d6a96", "#b4451f", "#7a4fa3"
MOST_DOTS = 200


@dataclass(frozen=True)
class _Frame:
    days: tuple[float, float]
    values: tuple[float, float]

    def x(self, day: float) -> float:
        share = (day - self.days[0]) / (self.days[1] - self.days[0])
        return round(LEFT + min(max(share, 0), 1) * (RIGHT - LEFT), 1)

    def y(self, value: float) -> float:
        share = (value - self.values[0]) / (self.values[1] - self.values[0])
        return round(BOTTOM - min(max(share, 0), 1) * (BOTTOM - TOP), 1)

    def points(self, pairs: Iterable[tuple[float, float]]) -> str:
        return " ".join(f"{self.x(day)},{self.y(value)}" for day, value in pairs)


def _padded(values: list[float], share: float) -> tuple[float, float]:
    low, high = min(values), max(values)
    margin = (high - low) * share or abs(high) * share or 1.0
    return low - margin, high + margin


def _ticks(low: float, high: float) -> list[float]:
    rough = (high - low) / 4
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    return [step * count for count in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _text(x: float, y: float, words: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{MUTED}">{escape(words)}</text>'


def _axes(track: Track, frame: _Frame) -> list[str]:
    parts = []
    for tick in range(5) if track.graded else _ticks(*frame.values):
        y, label = frame.y(tick), level(track, tick) if track.graded else number(tick, 4)
        parts += [f'<path d="M{LEFT} {y}H{RIGHT}" stroke="{GRID}"/>', _text(LEFT - 4, y + 3.5, label, "end")]
    first, span = track.times[0], track.days[-1] - track.days[0]
    pattern = "%b %Y" if span > 200 else "%d %b %Y" if span > 3 or not span else "%d %b %H:%M"
    places = [(0.0, "start"), (span / 2, "middle"), (span, "end")] if span else [(0.0, "middle")]
    for offset, anchor in places:
        x, label = frame.x(track.days[0] + offset), (first + timedelta(offset)).strftime(pattern)
        parts += [f'<path d="M{x} {BOTTOM}v4" stroke="{MUTED}"/>', _text(x, HEIGHT - 6, label, anchor)]
    return parts


def _reference_band(track: Track, frame: _Frame) -> list[str]:
    """The range can change between results, with the laboratory or with age."""
    runs = [(limits, next(run)) for limits, run in groupby(range(len(track.days)), track.ranges.__getitem__)]
    edges = [LEFT, *(frame.x((track.days[first - 1] + track.days[first]) / 2) for _, first in runs[1:]), RIGHT]
    return [
        f'<path class="range" d="M{left} {frame.y(low)}H{right}V{frame.y(high)}H{left}z" fill="{RANGE}"/>'
        for ((low, high), _), left, right in zip(runs, edges, edges[1:], strict=False)
        if math.isfinite(low) or math.isfinite(high)
    ]


def _fit(slope: Slope, frame: _Frame) -> list[str]:
    line, (first, last) = slope.line, (slope.days[0], slope.days[-1])
    ends, parts = slope.ends, []
    if line:
        ends = line.at(first), line.at(last)
        days = [first + (last - first) * part / 16 for part in range(17)]
        margins = [line.reach * math.hypot(line.level_error, line.slope_error * (day - line.centre)) for day in days]
        upper, lower = ([(d, line.at(d) + sign * m) for d, m in zip(days, margins, strict=True)] for sign in (1, -1))
        outline = frame.points(upper + lower[::-1])
        parts.append(f'<polygon class="interval" points="{outline}" fill="{FIT}" fill-opacity=".13"/>')
    stroke = 'stroke-width="1.8"' if slope.established else 'stroke-dasharray="4 3"'
    course = frame.points(zip((first, last), ends, strict=True))
    return [*parts, f'<polyline class="fit" points="{course}" stroke="{FIT}" {stroke}/>']


def _change_point(track: Track, step: Trend, frame: _Frame) -> list[str]:
    def x(date: str) -> float:
        return frame.x(track.days[0] + (datetime.fromisoformat(date) - track.times[0]) / timedelta(1))

    detail = step["detail"]
    after = next(index for index in range(len(track.days)) if track.date(index) == detail["time"])
    middle = frame.x((track.days[max(after - 1, 0)] + track.days[after]) / 2)
    left, right = min(x(detail["interval"][0]), middle), max(x(detail["interval"][1]), middle)
    return [
        f'<path d="M{left} {TOP}H{right}V{BOTTOM}H{left}z" fill="{STEP}" fill-opacity=".1"/>',
        f'<path class="step" d="M{middle} {TOP}V{BOTTOM}" stroke="{STEP}" stroke-width="1.5"/>',
    ]


def _results(track: Track, frame: _Frame) -> list[str]:
    if len(track.values) > MOST_DOTS:
        # The lowest and highest of each column of pixels: no spike is lost, and the size is bounded.
        columns = groupby(zip(track.days, track.values, strict=True), lambda pair: round(frame.x(pair[0])))
        kept = []
        for _, column in columns:
            ordered = sorted(column, key=lambda pair: pair[1])
            kept += sorted({ordered[0], ordered[-1]})
        return [f'<polyline class="results" points="{frame.points(kept)}" stroke="{INK}" stroke-width=".7"/>']
    parts = []
    for index, (day, value) in enumerate(zip(track.days, track.values, strict=True)):
        colour = OUTSIDE if track.beyond(index, "high") or track.beyond(index, "low") else INK
        parts.append(
            f'<circle cx="{frame.x(day)}" cy="{frame.y(value)}" r="{2.8 if len(track.values) < 40 else 1.5}" '
            f'stroke="{colour}" fill="{"#fff" if track.censored[index] else colour}">'
            f"<title>{escape(dated(track, index))}</title></circle>"
        )
    return parts


def draw(track: Track, slope: Slope | None, step: Trend | None) -> str:
    shown = [*track.values, *(limit for limits in set(track.ranges) for limit in limits if math.isfinite(limit))]
    if slope and slope.line:
        shown += [slope.line.at(slope.days[0]), slope.line.at(slope.days[-1])]
    frame = _Frame(_padded(track.days, 0.03), _padded([0.0, 4.0, *shown] if track.graded else shown, 0.12))
    parts = [
        *_reference_band(track, frame),
        *_axes(track, frame),
        *(_change_point(track, step, frame) if step else []),
        *(_fit(slope, frame) if slope else []),
        *_results(track, frame),
    ]
    description = escape(f"{track.label} over time; the latest result is {dated(track)}")
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" width="{WIDTH}" height="{HEIGHT}" '
        f'role="img" aria-label="{description}" fill="none" font-family="system-ui, sans-serif" font-size="10">'
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="#fff"/>{"".join(parts)}</svg>'
    )
