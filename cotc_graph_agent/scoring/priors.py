"""What is expected before any finding: prevalence, by age and sex."""

import numpy as np

from cotc_graph_agent.knowledge.base import KnowledgeBase

_BAND_CENTRES = (0.5, 3, 10, 20, 35, 55, 75)
_BAND_SHARES = np.array([0.02, 0.06, 0.12, 0.13, 0.26, 0.24, 0.17])  # of patients, roughly
_LEAST_AGE_RATIO = 0.004  # age limits are soft
_LEAST_SEX_SHARE = 1e-9
_NEARLY_ALWAYS, _UNUSUAL = 0.85, 0.03


def prevalence(kb: KnowledgeBase, most: float, most_rare: float) -> np.ndarray:
    """The log of each disease's rate against the usual one of its layer.

    Written rates count up to `most`. Beside them, rare ones count up to `most_rare`: much written up is still rare.
    """
    rate = np.minimum(kb.rate, np.where(kb.rare, np.inf if kb.rare.all() else most_rare, most))
    usual = [np.median(rate[layer]) if layer.any() else 1 for layer in (kb.rare, ~kb.rare)]
    return np.log(rate / np.where(kb.rare, usual[0], usual[1]))


def age_term(kb: KnowledgeBase, age: float) -> np.ndarray:
    relative = kb.derived("age ratios", lambda: (kb.ages / (kb.ages @ _BAND_SHARES)[:, None]).T.copy())
    position = float(np.interp(age, _BAND_CENTRES, range(len(_BAND_CENTRES))))
    lower = min(int(position), len(_BAND_CENTRES) - 2)
    share = position - lower
    return np.log(np.maximum(relative[lower] * (1 - share) + relative[lower + 1] * share, _LEAST_AGE_RATIO))


def sex_term(kb: KnowledgeBase, sex: str) -> np.ndarray:
    return np.log(2 * np.maximum(kb.female if sex == "female" else 1 - kb.female, _LEAST_SEX_SHARE))


def complaint_frequencies(kb: KnowledgeBase) -> np.ndarray:
    """Each edge's frequency, where it is something that a person or a case report would bring up."""
    complaints = kb.of_kind("symptom", "sign", "phenotype")[kb.edge_finding]
    written = ~kb.of_kind("phenotype")[kb.edge_finding] | kb.rare[kb.edge_disease]
    return kb.edge_frequency * (complaints & written)


def defining_edges(kb: KnowledgeBase) -> np.ndarray:
    """Written edges that nearly everyone with the disease has, few others have, and a patient would know of."""
    striking = kb.askable & (kb.base <= _UNUSUAL) & (kb.qualifies < 0) & ~kb.of_kind("sign", "course")
    return np.flatnonzero(kb.edge_cardinal & (kb.edge_frequency >= _NEARLY_ALWAYS) & striking[kb.edge_finding])
