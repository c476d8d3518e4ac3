"""A compiled knowledge base. Findings, diseases and edges are numbered; details are decoded on demand."""

from collections.abc import Callable, Hashable
from functools import cache, cached_property
from typing import Any, TypeVar

import numpy as np

from cotc_graph_agent.knowledge.cache import Arrays, unpack
from cotc_graph_agent.knowledge.schema import KINDS, Disease, Finding, name_key

T = TypeVar("T")


class Ragged:
    """Lists of different lengths in one array: the rows of a sparse matrix."""

    def __init__(self, starts: np.ndarray, values: np.ndarray) -> None:
        self.starts, self.values = starts, values

    def __getitem__(self, row: int) -> np.ndarray:
        return self.values[self.starts[row] : self.starts[row + 1]]

    def places(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For every value of these rows: which of them it is in, and its place in `values`."""
        first = self.starts[rows]
        lengths = self.starts[rows + 1] - first
        owner = np.repeat(np.arange(len(rows)), lengths)
        return owner, np.arange(len(owner)) + (first - (np.cumsum(lengths) - lengths))[owner]


class KnowledgeBase:
    def __init__(self, arrays: Arrays, *, name: str, sha256: str) -> None:
        meta = unpack(arrays["meta"])
        self.name, self.sha256 = name, sha256
        self.versions: dict[str, str] = meta["versions"]
        self.notes: list[str] = meta["notes"]
        self.finding_ids: list[str] = meta["findings"]
        self.disease_ids: list[str] = meta["diseases"]
        self.history_codes: list[tuple[str, int]] = meta["codes"]  # ICD-10 prefix, and the finding that it implies
        self._files: list[str] = meta["files"]
        self._aliases: dict[str, str] = meta["aliases"]
        self._index = {finding: number for number, finding in enumerate(self.finding_ids)}
        self._arrays = arrays
        self._derived: dict[Hashable, Any] = {}
        # Each is asked for thousands of times in a consultation.
        self.finding, self.disease = cache(self._finding), cache(self._disease)
        self.lineage, self.of_kind = cache(self._lineage), cache(self._of_kind)
        self.tabular = bool((arrays["kind"] == KINDS.index("listed")).all())  # imported, with its own vocabulary

        self.kind, self.base, self.askable = arrays["kind"], arrays["base"], arrays["askable"]
        self.finding_systems = arrays["finding_systems"]
        self.qualifies = arrays["qualifies"]  # the finding that a qualifier describes, or -1
        self.implied = self._ragged("implied")  # a finding, then its ancestors
        self.related = self._ragged("related")  # the same, with HPO's ancestors too

        self.rare, self.rate, self.ages = arrays["rare"], arrays["rate"], arrays["ages"]
        self.female, self.urgency = arrays["female"], arrays["urgency"]

        self.neighbours = arrays["neighbours"]  # a row for each written disease, which come first; or no rows
        self.family = arrays["family"]  # shared by the numbered forms of one rare disease

        self.edge_disease, self.edge_finding = arrays["edge_disease"], arrays["edge_finding"]
        self.edge_frequency, self.edge_phi = arrays["edge_frequency"], arrays["edge_phi"]
        self.edge_cardinal, self.edge_against = arrays["edge_cardinal"], arrays["edge_against"]
        self.disease_edges = Ragged(arrays["edge_starts"], np.arange(len(self.edge_finding), dtype=np.int32))
        self.finding_edges = self._ragged("finding_edges")

        # With the hierarchy closed: the edge by which a disease has a finding, by disease and by finding.
        self.row_findings = Ragged(arrays["row_starts"], arrays["row_finding"])
        self.row_edges = Ragged(arrays["row_starts"], arrays["row_edge"])
        self.column_edges = Ragged(arrays["column_starts"], arrays["column_edge"])

    def __repr__(self) -> str:
        return f"<KnowledgeBase {self.name}: {len(self.disease_ids)} diseases, {self.sha256[:12]}>"

    def _ragged(self, name: str) -> Ragged:
        return Ragged(self._arrays[f"{name}_starts"], self._arrays[name])

    def derived(self, key: Hashable, build: Callable[[], T]) -> T:
        """Something computed from this base once, and kept as long as it lives."""
        if key not in self._derived:
            self._derived[key] = build()
        return self._derived[key]

    def find(self, finding_id: str) -> int | None:
        """A finding's number, from its id, its key or a retired HPO id."""
        number = self._index.get(finding_id)
        return self._index.get(self._aliases.get(finding_id, "")) if number is None else number

    def _finding(self, number: int) -> Finding:
        return Finding(**unpack(self._ragged("findings")[number]))

    def _disease(self, number: int) -> Disease:
        return Disease(**unpack(self._ragged("diseases")[number]))

    def _lineage(self, number: int) -> list[int]:
        return self.implied[number].tolist()

    def _of_kind(self, *kinds: str) -> np.ndarray:
        return np.isin(self.kind, [KINDS.index(kind) for kind in kinds])

    def edge_row(self, edge: int) -> str:
        return f"{self._files[self._arrays['edge_file'].item(edge)]}:{self._arrays['edge_line'].item(edge)}"

    def edge_between(self, disease: int, finding: int) -> int | None:
        """The edge by which the disease has this finding or a narrower form of it."""
        findings = self.row_findings[disease]
        place = findings.searchsorted(finding)
        return int(self.row_edges[disease][place]) if place < len(findings) and findings[place] == finding else None

    @cached_property
    def _disease_names(self) -> dict[str, int]:
        diseases = list(enumerate(map(self.disease, range(len(self.disease_ids)))))[::-1]  # the common layer wins
        names = {name_key(name): number for number, d in diseases for name in (d.name, *d.synonyms)}
        return names | {key: number for number, d in diseases for key in (*d.xrefs, d.id)}

    def find_disease(self, name: str) -> int | None:
        """A disease's number, from its id, an xref, its name or a synonym."""
        return self._disease_names.get(name, self._disease_names.get(name_key(name)))

    def stats(self) -> dict[str, int | str]:
        return {
            "diseases": len(self.disease_ids),
            "common": int((~self.rare).sum()),
            "rare": int(self.rare.sum()),
            "findings": len(self.finding_ids),
            "edges": len(self.edge_finding),
            "trend_edges": int((self.of_kind("lab")[self.edge_finding] & ~self.rare[self.edge_disease]).sum()),
            "sha256": self.sha256,
        }
