"""Where routines write their results. Scripts cannot reach it, so they cannot forge a number."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from cotc_graph_agent.tsa.results import SPARSE, UNSTABLE, Direction, Finding, Skip, Trend
from cotc_graph_agent.tsa.rules import load_rules
from cotc_graph_agent.tsa.track import Track


def plain(value: Any) -> Any:
    """JSON's own types, to six figures, with null for what is not finite."""
    kind = type(value)
    if kind is float:
        return float(f"{value:.6g}") if math.isfinite(value) else None
    if value is None or kind is str or kind is int or kind is bool:
        return value
    if kind is dict:
        return {key: plain(item) for key, item in value.items()}
    if kind in (list, tuple):
        return [plain(item) for item in value]
    return plain(value.tolist())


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
        **detail: Any,
    ) -> None:
        if not math.isfinite(value):
            raise ArithmeticError(f"{estimand} is not finite")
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
                "detail": plain({"n": len(track.values), **detail}),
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

    def mark_unstable(self) -> None:
        for trend in self.trends:
            if UNSTABLE not in trend["qual"]:
                trend["qual"].append(UNSTABLE)
        for finding in self.findings:
            finding["weight"] = round(finding["weight"] * discount([UNSTABLE]), 3)


def discount(qual: Collection[str]) -> float:
    weights = load_rules().weights
    return (weights.sparse if SPARSE in qual else 1.0) * (weights.unstable if UNSTABLE in qual else 1.0)
