"""Longitudinal cases drawn from our own knowledge base. They test the machinery, not the knowledge."""

import math
import random
from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any

import numpy as np

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.knowledge.analytes import Analyte, load_analytes
from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.knowledge.schema import AGE_BANDS

_PANEL = ("creatinine", "sodium", "potassium", "glucose", "hemoglobin", "wbc", "platelets", "alt")  # drawn for everyone
_TODAY = date(2025, 1, 1)
_LEAST_LAB_EDGES = 3


def _path(course: str, draws: int) -> list[float]:
    """How far from normal (0) towards the abnormal level (1) each draw is."""
    if course in ("progressive", "rising", "falling"):
        return [n / (draws - 1) for n in range(draws)]
    if course == "acute":
        return [0.0] * (draws - 1) + [1.0]
    return [(draws - n) % 2 for n in range(draws)] if course == "fluctuating" else [1] * draws


def _series(
    analyte: Analyte, states: list[str], days: list[int], age: float, sex: str, generator: random.Random
) -> dict[str, Any] | None:
    low, high = analyte.reference_range(age, sex)
    if not (math.isfinite(low) or math.isfinite(high)):
        return None
    usual = (low + high) / 2 if math.isfinite(low + high) else 0.6 * high if math.isfinite(high) else 1.3 * low
    target, words = usual, {word for state in states for word in state.split(".")[1:]}
    if words:
        up = bool(words & {"high", "very_high", "rising", "up"})
        limit, marked = (high, analyte.marked[1]) if up else (low, analyte.marked[0])
        if not math.isfinite(limit):
            return None
        marked = marked if math.isfinite(marked) else limit * (2 if up else 0.5)
        target = limit + (marked - limit) * (1.2 if words & {"very_high", "very_low"} else generator.uniform(0.4, 0.9))
    course = next((word for word in ("acute", "progressive", "fluctuating", "rising", "falling") if word in words), "")
    points = []
    for day, share in zip(days, _path(course, len(days)), strict=True):
        value = (usual + share * (target - usual)) * math.exp(generator.gauss(0, analyte.variation))
        points.append(
            {
                "time": (_TODAY - timedelta(day)).isoformat(),
                "value": round(float(np.clip(value, *analyte.plausible)), 3),
            }
        )
    return {"key": analyte.key, "unit": analyte.unit, "points": points}


def _case(kb: KnowledgeBase, disease: int, generator: random.Random) -> dict[str, Any]:
    entry, analytes = kb.disease(disease), load_analytes()
    band = generator.choices(range(len(AGE_BANDS)), kb.ages[disease].tolist())[0]
    age = round(generator.uniform(AGE_BANDS[band], (*AGE_BANDS, 85)[band + 1]), 1)
    sex = "female" if generator.random() < kb.female[disease] else "male"
    edges = [edge for edge in kb.disease_edges[disease] if generator.random() < kb.edge_frequency[edge]]
    drawn = [kb.finding(int(kb.edge_finding[edge])) for edge in edges]
    has = [
        f for n, f in enumerate(drawn) if f.only in ("", sex) and not any(other.id in f.excludes for other in drawn[:n])
    ]
    states: dict[str, list[str]] = {key: [] for key in _PANEL}
    for finding in (f for f in has if f.kind == "lab" and "." in f.key):
        states.setdefault(finding.analyte, []).append(finding.key)
    days = [*sorted(generator.sample(range(10, 1100), generator.randint(5, 11)), reverse=True), 0]
    series = [one for key, keys in states.items() if (one := _series(analytes[key], keys, days, age, sex, generator))]
    symptoms = [finding.id for finding in has if finding.kind == "symptom"]
    return {
        "age": age,
        "sex": sex,
        "present": generator.sample(symptoms, min(len(symptoms), 1)),
        "record": {"series": series},
        "hidden": {"present": [finding.id for finding in has if finding.ask]},
        "gold": {"names": [entry.name], "ids": [entry.id]},
    }


def generate(kb: KnowledgeBase, count: int, seed: int) -> Iterator[dict[str, Any]]:
    """Each id says where the case came from, and `cotc eval` repeats it."""
    lab_edges = np.bincount(kb.edge_disease, kb.of_kind("lab")[kb.edge_finding], len(kb.disease_ids))
    diseases, generator = np.flatnonzero((lab_edges >= _LEAST_LAB_EDGES) & ~kb.rare).tolist(), random.Random(seed)
    if not diseases:
        raise InputError("no disease of this knowledge base has lab edges to draw from; use --kb common")
    return (
        {"id": f"drawn-from-kb-{seed}-{n}", **_case(kb, generator.choice(diseases), generator)}
        for n in range(1, count + 1)
    )
