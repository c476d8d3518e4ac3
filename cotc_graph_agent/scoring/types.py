"""What both scorers take and give."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NotRequired, TypedDict

import numpy as np

from cotc_graph_agent.knowledge.base import KnowledgeBase


@dataclass(frozen=True)
class Patient:
    """Findings by number, with the weight of each: 1 when certain, less when weak or old."""

    present: dict[int, float] = field(default_factory=dict)
    absent: dict[int, float] = field(default_factory=dict)
    closed: frozenset[int] = frozenset()  # asked already, with no answer either way
    complaint: int | None = None  # the problem that the person led with
    age: float | None = None
    sex: str | None = None
    candidates: tuple[int, ...] | None = None  # rank only these
    excluded: tuple[int, ...] = ()  # never rank these
    came_unwell: bool = False  # a symptom was given by its id, so there is a complaint though none leads

    def implied(self, kb: KnowledgeBase) -> dict[int, float]:
        """The present findings with all that they imply."""
        weights: dict[int, float] = {}
        for finding, weight in self.present.items():
            for member in kb.lineage(finding):
                weights[member] = max(weight, weights.get(member, 0))
        return weights

    def keep_candidates(self, energies: np.ndarray) -> np.ndarray:
        if self.candidates is not None:
            kept = np.full_like(energies, -np.inf)
            kept[list(self.candidates)] = energies[list(self.candidates)]
            energies = kept
        energies[list(self.excluded)] = -np.inf
        return energies


class Term(TypedDict):
    """One addend of a disease's energy."""

    kind: str
    label: str
    value: float
    row: str
    finding: NotRequired[str]
    frequency: NotRequired[float]


@dataclass
class Scores:
    energies: np.ndarray  # minus infinity where a disease is out of the running
    terms: Callable[[int], list[Term]]
    rest: float = -np.inf  # the energy of "none of these", which takes its share of the probability

    @cached_property
    def survivors(self) -> int:
        return int(np.isfinite(self.energies).sum())

    @cached_property
    def probabilities(self) -> np.ndarray:
        if not self.survivors:
            return np.zeros_like(self.energies)
        mass = np.exp(self.energies - self.energies.max())
        return mass / (mass.sum() + np.exp(self.rest - self.energies.max()))

    @property
    def entropy(self) -> float:
        mass = self.probabilities[self.probabilities > 0]
        return float(-(mass * np.log(mass)).sum())

    def set_aside(self, diseases: np.ndarray) -> "Scores":
        """These leave the ranking but keep their share, so that no other grows likelier for it."""
        energies = self.energies.copy()
        rest = float(np.logaddexp.reduce(energies[diseases], initial=self.rest))
        energies[diseases] = -np.inf
        return Scores(energies, self.terms, rest)

    def leaders(self, count: int) -> np.ndarray:
        """Best first; ties keep the knowledge base's order."""
        count = min(count, self.survivors)
        if not count:
            return np.empty(0, int)
        contenders = np.flatnonzero(self.energies >= np.partition(self.energies, -count)[-count])
        return contenders[np.argsort(-self.energies[contenders], kind="stable")[:count]]


@dataclass(frozen=True)
class Gap:
    """A finding worth asking about."""

    finding: int
    priority: float
    favours: tuple[int, ...]  # leaders that a yes would help
    against: tuple[int, ...]  # leaders that it would hurt
