"""Figures over many verdicts, each with a bootstrap interval."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cotc_graph_agent.evaluation.judging import Verdict
from cotc_graph_agent.knowledge.schema import name_key

Statistic = Callable[[np.ndarray], float]  # of the cases at these places
_RESAMPLES = 1000
_BINS = 5


def estimate(statistic: Statistic, count: int) -> dict[str, float]:
    """The figure and its 95% percentile interval, resampling cases."""
    draws = [statistic(places) for places in np.random.default_rng(0).integers(count, size=(_RESAMPLES, count))]
    low, high = np.percentile(draws, [2.5, 97.5])
    return {"value": float(statistic(np.arange(count))), "low": float(low), "high": float(high), "n": count}


def mean_of(values: Sequence[float]) -> dict[str, float]:
    array = np.array(values, float)
    return estimate(lambda places: array[places].mean(), len(array))


def _bins(confidence: np.ndarray) -> np.ndarray:
    return np.minimum((confidence * _BINS).astype(int), _BINS - 1)


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """Expected calibration error over five equal-width bins."""
    return float(np.abs(np.bincount(_bins(confidence), confidence - right)).sum() / len(right))


def macro_scores(truth: np.ndarray, predicted: np.ndarray) -> tuple[float, float]:
    """Recall and F1, averaged over the true classes."""
    size = max(truth.max(), predicted.max()) + 1
    hits, actual, claimed = (
        np.bincount(classes, minlength=size) for classes in (truth[truth == predicted], truth, predicted)
    )
    seen = actual > 0
    return float((hits[seen] / actual[seen]).mean()), float((2 * hits[seen] / (actual + claimed)[seen]).mean())


def _classes(verdicts: Sequence[Verdict]) -> tuple[np.ndarray, np.ndarray]:
    """A wrong leader is a false alarm for the class that it names, if the cases have one."""
    labels = [name_key(verdict.gold.label or "") for verdict in verdicts]
    golds = dict(zip(labels, (verdict.gold for verdict in verdicts), strict=True))
    numbers = {label: number for number, label in enumerate(golds)}
    truth = np.array([numbers[label] for label in labels])
    predicted = [
        own
        if v.rank == 1
        else next((numbers[k] for k, gold in golds.items() if v.leader and gold.is_met_by(v.leader)), len(golds))
        for v, own in zip(verdicts, truth, strict=True)
    ]
    return truth, np.array(predicted)


def _diagnosis(verdicts: Sequence[Verdict]) -> dict[str, Any]:
    ranks = np.array([verdict.rank or np.inf for verdict in verdicts])
    strict = np.array([verdict.strict_rank or np.inf for verdict in verdicts])
    confidence, right = np.array([v.leader["probability"] if v.leader else 0 for v in verdicts]), ranks == 1
    truth, predicted = _classes(verdicts)
    return {
        **{f"top_{k}": mean_of(list(ranks <= k)) for k in (1, 2, 3, 10)},
        **{f"top_{k}_without_broader": mean_of(list(strict <= k)) for k in (1, 3)},
        "mean_reciprocal_rank": mean_of(list(1 / ranks)),
        "macro_recall": estimate(lambda places: macro_scores(truth[places], predicted[places])[0], len(ranks)),
        "macro_f1": estimate(lambda places: macro_scores(truth[places], predicted[places])[1], len(ranks)),
        "calibration_error": estimate(lambda places: calibration_error(confidence[places], right[places]), len(ranks)),
        "in_knowledge_base": mean_of([verdict.covered for verdict in verdicts]),
        "questions": mean_of([verdict.questions for verdict in verdicts]),
    }


def figures(verdicts: Sequence[Verdict]) -> dict[str, dict[str, float]]:
    """Each figure is over the cases whose gold speaks of it. A failed case, or a disease that we lack, is a miss."""
    named = [verdict for verdict in verdicts if verdict.gold.label]
    triaged = [verdict for verdict in verdicts if verdict.gold.urgency]
    pairs = [(status, v.gold.findings[finding]) for v in verdicts for finding, status in v.statuses.items()]
    means = {
        "urgency_right": [verdict.urgency in verdict.gold.urgency for verdict in triaged],
        "emergencies_missed": [v.urgency != "emergency" for v in triaged if v.gold.urgency == ["emergency"]],
        "false_emergencies": [v.urgency == "emergency" for v in triaged if "emergency" not in v.gold.urgency],
        "findings_seen": [read is not None for read, _ in pairs],
        "findings_right": [read == expected for read, expected in pairs if read is not None],
    }
    return (_diagnosis(named) if named else {}) | {name: mean_of(values) for name, values in means.items() if values}


def by_round(verdicts: Sequence[Verdict]) -> list[dict[str, float]]:
    """Top-1 after each round. A consultation that has stopped keeps its last answer."""
    histories = [verdict.right_by_round for verdict in verdicts if verdict.gold.label]
    rounds = max(map(len, histories), default=0)
    return [
        {"round": n, **mean_of([history[min(n, len(history) - 1)] for history in histories])} for n in range(rounds)
    ]


def reliability(verdicts: Sequence[Verdict]) -> list[dict[str, float]]:
    led = np.array([(v.leader["probability"], v.rank == 1) for v in verdicts if v.leader and v.gold.label]).reshape(
        -1, 2
    )
    groups = (led[_bins(led[:, 0]) == number] for number in range(_BINS))
    return [{"claimed": float(g[:, 0].mean()), "right": float(g[:, 1].mean()), "n": len(g)} for g in groups if len(g)]
