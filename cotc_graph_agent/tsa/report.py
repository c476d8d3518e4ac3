"""Where routines write their results. Scripts cannot reach it, so they cannot forge a number."""

import math
from bisect import bisect
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from cotc_graph_agent.tsa.results import SPARSE, UNSTABLE, Direction, Finding, Skip, Trend
from cotc_graph_agent.tsa.rules import load_rules
from cotc_graph_agent.tsa.track import Track

_ALREADY_PLAIN = frozenset({str, int, bool, type(None)})
_DECADES = [10.0**power for power in range(-16, 7)]
_SCALES = [10.0 ** (5 - power) for power in range(-17, 6)]  # all exact in binary


def six_figures(value: float) -> float | None:
    """None for what is not finite."""
    size = abs(value)
    if 1e-16 < size < 1e6:  # in half the time of formatting it
        scale = _SCALES[bisect(_DECADES, size)]
        return round(value * scale) / scale
    return float(f"{value:.6g}") if math.isfinite(value) else None


def plain(value: Any) -> Any:
    """JSON's own types."""
    kind = type(value)
    if kind is float:
        return six_figures(value)
    if kind is list or kind is tuple:
        return [six_figures(item) if type(item) is float else plain(item) for item in value]
    if kind is dict:
        return {key: plain(item) for key, item in value.items()}
    return value if kind in _ALREADY_PLAIN else plain(value.tolist())


def direction_of(change: float, established: bool = True) -> Direction:
    if not established or change == 0:
        return "flat"
    return "rising" if change > 0 else "falling"


@dataclass
class Report:
    trends: list[Trend] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    skipped: list[Skip] = field(default_factory=list)

    def trend(
        self,
        track: Track,
        estimand: str,
        value: float,
        sentence: str,
        *,
        method: str,
        unit: str | None = None,
        direction: Direction = "flat",
        qual: Collection[str] = (),
        between: tuple[int, int] = (0, -1),
        detail: dict[str, Any] | None = None,
    ) -> None:
        if not math.isfinite(value):
            raise ArithmeticError(f"{estimand} is not finite")
        details: dict[str, Any] = {"n": len(track.values)}
        for name, item in detail.items() if detail else ():
            kind = type(item)
            details[name] = item if kind in _ALREADY_PLAIN else six_figures(item) if kind is float else plain(item)
        self.trends.append(
            {
                "series": track.key,
                "span": [track.date(between[0]), track.date(between[1])],
                "estimand": estimand,
                "value": plain(value),
                "unit": track.unit if unit is None else unit,
                "direction": direction,
                "qual": list(qual),
                "sentence": sentence,
                "method": method,
                "detail": details,
            }
        )

    def finding(
        self,
        track: Track,
        key: str,
        weight: float,
        detail: str,
        *,
        at: int = -1,
        present: bool = True,
        qual: Collection[str] = (),
    ) -> None:
        self.findings.append(
            {
                "key": key,
                "status": "present" if present else "absent",
                "weight": round(float(min(1.0, weight) * discount(qual)), 3),
                "series": track.key,
                "detail": detail,
                "time": track.date(at),
            }
        )

    def skip(self, item: str, reason: str, count: int = 1) -> None:
        self.skipped.append({"item": item, "reason": reason, "count": count})

    def extend(self, other: "Report") -> None:
        self.trends += other.trends
        self.findings += other.findings
        self.skipped += other.skipped

    def size(self) -> tuple[int, int, int]:
        return len(self.trends), len(self.findings), len(self.skipped)

    def cut_to(self, size: tuple[int, int, int]) -> None:
        del self.trends[size[0] :], self.findings[size[1] :], self.skipped[size[2] :]

    def mark_unstable(self) -> None:
        for trend in self.trends:
            if UNSTABLE not in trend["qual"]:
                trend["qual"].append(UNSTABLE)
        for finding in self.findings:
            finding["weight"] = round(finding["weight"] * discount([UNSTABLE]), 3)


def discount(qual: Collection[str]) -> float:
    if not qual:
        return 1.0
    weights = load_rules().weights
    return (weights.sparse if SPARSE in qual else 1.0) * (weights.unstable if UNSTABLE in qual else 1.0)
