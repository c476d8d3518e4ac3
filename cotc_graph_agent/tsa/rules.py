"""Reads `kb/trend_rules.kb`."""

from dataclasses import dataclass, fields
from functools import cache
from typing import TypeVar

from cotc_graph_agent.errors import KnowledgeError
from cotc_graph_agent.knowledge.stanzas import Stanza, read_stanzas
from cotc_graph_agent.resources import KB_DIR


@dataclass(frozen=True)
class Fading:
    half_life: float
    dropped_after: float

    def weight(self, days_ago: float, window: float) -> float:
        if days_ago <= window:
            return 1.0
        if days_ago > self.dropped_after * window:
            return 0.0
        return 0.5 ** ((days_ago / window - 1) / self.half_life)


@dataclass(frozen=True)
class Weights:
    sparse: float
    unstable: float
    recovered: float
    onset_unseen: float
    unbroken: float
    least: float


@dataclass(frozen=True)
class Course:
    acute: float
    chronic: float
    shortest_drift: float
    shortest_persistence: float
    fluctuation: float
    symptom_window: float
    forecast: float


@dataclass(frozen=True)
class Criterion:
    amount: float
    relative: bool
    days: float
    weight: float


@dataclass(frozen=True)
class ChangeRule:
    key: str
    label: str
    analyte: str
    sign: int
    criteria: tuple[Criterion, ...]
    shortest: float
    sustained: bool
    finding: str
    window: float
    row: str


@dataclass(frozen=True)
class EgfrRule:
    analyte: str
    gives: str
    unit: str
    youngest: float
    constant: float
    beta: float
    age_factor: float
    by_sex: dict[str, tuple[float, ...]]  # kappa, alpha, factor
    unsteady: list[float]  # amount, percent, days
    low: float
    decline: list[float]  # a year, percent in all
    row: str


@dataclass(frozen=True)
class Rules:
    fading: Fading
    weights: Weights
    course: Course
    changes: tuple[ChangeRule, ...]
    egfr: EgfrRule
    replaced: frozenset[str]  # findings that only a rule may give, never a bare slope


_Numbers = TypeVar("_Numbers", Fading, Weights, Course)


def _numbers(kind: type[_Numbers], stanza: Stanza) -> _Numbers:
    names = [field.name for field in fields(kind)]
    stanza.expect((), names)
    return kind(*(stanza.number(name, 0) for name in names))


def _criterion(stanza: Stanza, text: str) -> Criterion:
    try:
        amount, days, weight = text.split()
        return Criterion(float(amount.removesuffix("%")), amount.endswith("%"), float(days), float(weight))
    except ValueError:
        raise stanza.error(f"write {text!r} as a change, days and a weight: `5% 200 1`", "criteria") from None


def _change_rule(stanza: Stanza) -> ChangeRule:
    required = ("rule", "label", "analyte", "direction", "criteria", "finding", "window")
    stanza.expect(("shortest", "sustained", "replaces"), required)
    stanza.choice("rule", ("change",))
    return ChangeRule(
        key=stanza.key,
        label=stanza.text("label"),
        analyte=stanza.text("analyte"),
        sign=1 if stanza.choice("direction", ("rising", "falling")) == "rising" else -1,
        criteria=tuple(_criterion(stanza, text) for text in stanza.phrases("criteria")),
        shortest=stanza.number("shortest", 0),
        sustained=stanza.choice("sustained", ("yes", "no")) == "yes",
        finding=stanza.text("finding"),
        window=stanza.number("window", 0),
        row=stanza.where(),
    )


def _egfr_rule(stanza: Stanza) -> EgfrRule:
    female, male = zip(*(stanza.numbers(name, 2) for name in ("kappa", "alpha", "sex_factor")), strict=True)
    single = {name: stanza.numbers(name, 1)[0] for name in ("youngest", "constant", "beta", "age_factor", "low")}
    return EgfrRule(
        analyte=stanza.text("analyte"),
        gives=stanza.text("gives"),
        unit=stanza.text("unit"),
        by_sex={"female": female, "male": male},
        unsteady=stanza.numbers("unsteady", 3),
        decline=stanza.numbers("decline", 2),
        row=stanza.where(),
        **single,
    )


@cache
def load_rules() -> Rules:
    stanzas = {stanza.key: stanza for stanza in read_stanzas(KB_DIR / "trend_rules.kb")}
    if missing := {"fading", "weights", "course", "egfr"} - stanzas.keys():
        raise KnowledgeError(f"trend_rules.kb: add the missing stanza [{min(missing)}]")
    return Rules(
        replaced=frozenset(key for stanza in stanzas.values() for key in stanza.keys("replaces")),
        fading=_numbers(Fading, stanzas.pop("fading")),
        weights=_numbers(Weights, stanzas.pop("weights")),
        course=_numbers(Course, stanzas.pop("course")),
        egfr=_egfr_rule(stanzas.pop("egfr")),
        changes=tuple(_change_rule(stanza) for stanza in stanzas.values()),
    )
