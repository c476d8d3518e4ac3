"""What each of the clinical scorer's constants is worth, and the cross-validated fit of its overall scale.

Usage: python tools/tune_scorer.py KB CASES.jsonl... [NAME=VALUE,VALUE...]...

Each file is read once. With no NAME, every constant is halved and raised by half in turn.
"""

import json
import sys
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from scipy.special import logsumexp

from cotc_graph_agent import Settings, load_kb
from cotc_graph_agent.evaluation.cases import as_case
from cotc_graph_agent.evaluation.judging import gold_of
from cotc_graph_agent.evaluation.metrics import calibration_error
from cotc_graph_agent.graph.agent import Agent
from cotc_graph_agent.graph.candidates import competing
from cotc_graph_agent.graph.intake import take_facts
from cotc_graph_agent.graph.listening import hear
from cotc_graph_agent.scoring.clinical import WEIGHTS, Model
from cotc_graph_agent.scoring.types import Patient

Cases = list[tuple[Patient, list[int]]]
FACTORS = np.linspace(0.3, 1.7, 29)


def read(agent: Agent, path: Path) -> Cases:
    cases = []
    for written in map(json.loads, path.read_text().splitlines()):
        case = as_case(written)
        state = case.graph_input() | take_facts(agent, case.graph_input())  # type: ignore[arg-type]
        state |= hear(agent, state, case.text or "")  # type: ignore[arg-type]
        cases.append((competing(agent.kb, state), gold_of(written).diseases(agent.kb)))  # type: ignore[arg-type]
    return cases


def energies_of(model: Model, cases: Cases, prior_weight: float) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each case's energies, and those of the diseases that would be right."""
    scored = ((model.score(patient, prior_weight).energies, right) for patient, right in cases)
    return [(energies.clip(-1e4), np.append(energies[right], -2e4).clip(-2e4)) for energies, right in scored]


def accuracy(scored: list[tuple[np.ndarray, np.ndarray]]) -> str:
    ranks = np.array([1 + np.sum(every > right.max()) for every, right in scored])
    return " ".join(f"{100 * np.mean(ranks <= k):4.1f}" for k in (1, 3, 10)) + f" {np.mean(1 / ranks):.3f}"


def calibration(scored: list[tuple[np.ndarray, np.ndarray]]) -> str:
    """Five folds: fit a factor on four by the leader's log loss, and judge it on the fifth."""
    confidence = np.array([[np.exp(f * every.max() - logsumexp(f * every)) for f in FACTORS] for every, _ in scored])
    right = np.array([gold.max() == every.max() for every, gold in scored])
    losses = -np.log(np.where(right[:, None], confidence, 1 - confidence).clip(1e-3))
    folds = np.random.default_rng(0).permutation(len(right)) % 5
    chosen = np.array([losses[folds != fold].mean(axis=0).argmin() for fold in range(5)])[folds]
    held_out = calibration_error(confidence[np.arange(len(right)), chosen], right)
    return (
        f"best scale {WEIGHTS.scale * FACTORS[losses.mean(axis=0).argmin()]:.2f}, cross-validated error {held_out:.3f}"
    )


def main(kb: str, arguments: list[str]) -> None:
    agent = Agent(load_kb(kb), Settings())
    files = {Path(path).stem: read(agent, Path(path)) for path in arguments if "=" not in path}
    constants = asdict(WEIGHTS) | {"prior_weight": agent.settings.prior_weight}
    asked = {
        name: [float(v) for v in values.split(",")]
        for name, _, values in (a.partition("=") for a in arguments)
        if values
    }
    trials = asked or {name: [value / 2, value * 1.5] for name, value in constants.items()}
    print(f"{'top 1, 3, 10 and MRR':24}", " | ".join(f"{name:20}" for name in files))
    for change in [{}, *({name: value} for name, values in trials.items() for value in values)]:
        values = constants | change
        prior_weight = values.pop("prior_weight")
        model = Model(agent.kb, replace(WEIGHTS, **values))
        scored = [energies_of(model, cases, prior_weight) for cases in files.values()]
        label = " ".join(f"{name}={value:.3g}" for name, value in change.items())
        print(f"{label or 'as shipped':24}", " | ".join(map(accuracy, scored)), flush=True)
        if not change:
            print(f"{'':24}", " | ".join(map(calibration, scored)))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:]) if len(sys.argv) > 2 else sys.exit(__doc__)
