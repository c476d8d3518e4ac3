"""Numbers as they read in a sentence."""

import math

from cotc_graph_agent.tsa.track import YEAR, Track

_GRADES = ("none", "mild", "moderate", "severe", "extreme")
_PERIODS = ((YEAR, "year", 2, ".1f"), (YEAR / 12, "month", 2, ".0f"), (1, "day", 2, ".0f"), (1 / 24, "hour", 1, ".0f"))
_FORMATS = {figures: (10.0**figures, f".{figures}g") for figures in range(1, 7)}
SIDE_WORDS = {"high": "above", "low": "below"}


def number(value: float, figures: int = 3) -> str:
    whole_from, form = _FORMATS[figures]
    if abs(value) >= whole_from:
        return f"{value:.0f}" if abs(value) < 1e12 else f"{value:.3g}"
    return f"{value + 0.0:{form}}"


def amount(track: Track, value: float, figures: int = 3) -> str:
    unit = "grades" if track.graded else track.unit
    return f"{number(value, figures)} {unit}".rstrip()


def level(track: Track, value: float) -> str:
    if not track.graded:
        return f"{number(value, 4)} {track.unit}".rstrip()
    if value in range(len(_GRADES)):
        return _GRADES[int(value)]
    if 0 < value < len(_GRADES) - 1:
        return "slight" if value < 1 else f"{_GRADES[int(value)]}-to-{_GRADES[int(value) + 1]}"
    return amount(track, value, 4)


def reading(track: Track, index: int = -1) -> str:
    return (track.censored[index] or "") + level(track, track.values[index])


def dated(track: Track, index: int = -1) -> str:
    return f"{reading(track, index)} on {track.date(index)}"


def duration(days: float) -> str:
    for size, name, least, form in _PERIODS:
        if days >= least * size:
            count = f"{days / size:{form}}".removesuffix(".0")
            return f"{count} {name}" if count == "1" else f"{count} {name}s"
    return "under an hour"


def limits(low: float, high: float) -> str:
    if math.isinf(low):
        return f"up to {number(high, 4)}"
    return f"{number(low, 4)} or more" if math.isinf(high) else f"{number(low, 4)} to {number(high, 4)}"


def interval(low: float, high: float) -> str:
    return f"95% interval {number(low, 2)} to {number(high, 2)}"


def names(tracks: list[Track]) -> str:
    *first, last = [track.label for track in tracks]
    return f"{', '.join(first)} and {last}" if first else last


def chance(probability: float) -> str:
    return "over 99%" if probability > 0.99 else "under 1%" if probability < 0.01 else f"{probability:.0%}"
