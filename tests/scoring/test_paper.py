"""The `paper` scorer against Eq. 4 to 7, transcribed into plain Python."""

import math
import random

import pytest

from cotc_graph_agent import Settings
from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.knowledge.compile import compile_source
from cotc_graph_agent.knowledge.schema import Disease, Edge, Finding, Source
from cotc_graph_agent.scoring import paper, scorers
from cotc_graph_agent.scoring.types import Patient


def compiled(table):
    findings = sorted({finding for edges in table.values() for finding in edges})
    source = Source({f: Finding(f, f, "listed", ask="?") for f in findings})
    for name, edges in table.items():
        rows = [Edge(f, None, "t", 1, phi, cardinal) for f, (phi, cardinal) in edges.items()]
        source.diseases[name] = Disease(name, name, edges=rows)
    return KnowledgeBase(compile_source(source), name="t", sha256="0")


def by_the_paper(table, evidence, gamma, gate, k):
    def idf(s):
        return math.log((len(table) + 1) / (sum(s in edges for edges in table.values()) + 1))

    energies = {
        d: sum(
            math.log(max(idf(s), 1e-6)) + math.log(phi) if s in evidence else math.log(max(1 - gamma * idf(s), 1e-6))
            for s, (phi, _) in edges.items()
        )
        for d, edges in table.items()
    }
    energies = {d: energy for d, energy in energies.items() if energy >= gate}
    mass = {d: math.exp(energy) / sum(map(math.exp, energies.values())) for d, energy in energies.items()}
    priority = {}
    for d in sorted(mass, key=lambda d: -mass[d])[:k]:
        for s, (_, cardinal) in table[d].items():
            if s not in evidence:
                priority[s] = priority.get(s, 0) + mass[d] * (2 if cardinal else 1)
    return energies, mass, -sum(p * math.log(p) for p in mass.values()), priority


@pytest.mark.parametrize("seed", range(60))
def test_equals_the_equations_on_a_random_base(seed):
    generator = random.Random(seed)
    names = [f"s{n}" for n in range(generator.randint(8, 60))]
    table = {
        f"d{n}": {
            s: (generator.uniform(0.5, 1), generator.random() < 0.2)
            for s in generator.sample(names, generator.randint(1, 8))
        }
        for n in range(generator.randint(2, 80))
    }
    kb, evidence = compiled(table), set(table["d0"]) | set(list(table["d1"])[:2])
    settings = Settings(
        scorer="paper", gamma=generator.choice([0, 0.08, 0.5, 1]), gate=generator.choice([0.3, -3, -100])
    )
    patient = Patient({kb.find(s): 1 for s in evidence})
    energies, mass, entropy, priority = by_the_paper(table, evidence, settings.gamma, settings.gate, settings.top_k)

    scores = paper.score(kb, patient, settings)
    ranked = scores.leaders(1000)
    assert {kb.disease_ids[d]: scores.energies[d] for d in ranked} == pytest.approx(energies)
    assert {kb.disease_ids[d]: scores.probabilities[d] for d in ranked} == pytest.approx(mass)
    assert scores.entropy == pytest.approx(entropy)
    assert [sum(term["value"] for term in scores.terms(d)) for d in ranked] == pytest.approx(scores.energies[ranked])
    gaps = paper.gaps(kb, patient, scores, settings, 1000)
    assert {kb.finding_ids[gap.finding]: gap.priority for gap in gaps} == pytest.approx(priority)
    assert [gap.priority for gap in gaps] == pytest.approx(sorted(priority.values(), reverse=True))


TWINS = {"a": {"x": (1, False), "p": (1, False)}, "b": {"x": (1, False), "q": (1, False)}}
TWINS |= {f"other{n}": {f"f{n}": (1, False)} for n in range(40)}


@pytest.mark.parametrize(
    ("present", "absent", "changes", "rounds", "stop"),
    [
        ("x", "", {}, 0, None),
        ("p", "", {}, 0, "confident"),
        ("xp", "", {"theta": 1, "entropy_band": 0.9}, 0, "low-entropy"),
        ("x", "", {}, 6, "round-limit"),
        ("x", "pq", {}, 2, "no-gaps"),
        ("x", "", {"gate": 5}, 0, "low-coverage"),
    ],
)
def test_stopping_rules(present, absent, changes, rounds, stop):
    kb, settings = compiled(TWINS), Settings(scorer="paper", **changes)
    patient = Patient({kb.find(f): 1 for f in present}, {kb.find(f): 1 for f in absent})
    scores = scorers.score(kb, patient, settings)
    assert scorers.decide(kb, patient, scores, settings, asked=rounds, rounds=rounds)[0] == stop


def test_a_weak_finding_counts_for_less():
    kb, settings = compiled(TWINS), Settings(scorer="paper", gate=-99)
    energies = [paper.score(kb, Patient({kb.find("p"): weight}), settings).energies[0] for weight in (0.1, 0.5, 1)]
    assert energies[0] < energies[1] < energies[2]
