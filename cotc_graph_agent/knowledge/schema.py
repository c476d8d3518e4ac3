"""What a knowledge base is made of, before it is compiled."""

import re
import unicodedata
from dataclasses import dataclass, field

SYSTEMS = (
    *("general", "heart", "lungs", "gut", "urinary", "genital", "endocrine"),
    *("blood", "nerves", "mind", "eyes", "ent", "skin", "joints"),
)
WRITTEN_KINDS = ("symptom", "sign", "test", "history", "family", "drug", "exposure", "course", "lab")
# `phenotype` comes from HPO alone, and `listed` from a table of edges.
KINDS = (*WRITTEN_KINDS, "phenotype", "listed")
RISK_KINDS = ("history", "family", "drug", "exposure")
URGENCIES = ("self-care", "routine", "urgent", "emergency")
DURATIONS = ("hours", "days", "weeks", "months", "years")
AGE_BANDS = (0, 1, 5, 15, 25, 45, 65)  # where each band starts
DEFAULT_PHI = 0.78


@dataclass
class Finding:
    id: str
    label: str
    kind: str
    key: str = ""
    parents: list[str] = field(default_factory=list)
    kin: list[str] = field(default_factory=list)  # HPO's parents, where ours replace them
    systems: list[str] = field(default_factory=list)
    base: float | None = None  # None: derive it from the diseases
    ask: str = ""
    say: list[str] = field(default_factory=list)
    cues: list[str] = field(default_factory=list)
    normal: list[str] = field(default_factory=list)
    excludes: list[str] = field(default_factory=list)
    only: str = ""
    ages: list[float] = field(default_factory=list)
    icd10: list[str] = field(default_factory=list)
    analyte: str = ""
    row: str = ""


@dataclass(slots=True)
class Edge:
    finding: str
    frequency: float | None
    file: str
    line: int
    phi: float | None = None
    cardinal: bool = False
    against: bool = False
    ontology: bool = False  # annotated by HPO, so read through HPO's own hierarchy


@dataclass
class Disease:
    id: str
    name: str
    layer: str = "common"
    synonyms: list[str] = field(default_factory=list)
    broader: list[str] = field(default_factory=list)
    includes: list[str] = field(default_factory=list)  # narrower names with no entry of their own
    icd10: str | None = None
    xrefs: list[str] = field(default_factory=list)
    systems: list[str] = field(default_factory=list)
    about: str = ""
    urgency: str | None = None
    rate: float = 1.0
    ages: list[float] = field(default_factory=list)
    female: float | None = None
    tests: list[str] = field(default_factory=list)
    provenance: str = ""
    checked: str = ""
    row: str = ""
    edges: list[Edge] = field(default_factory=list)


@dataclass
class Source:
    findings: dict[str, Finding] = field(default_factory=dict)
    diseases: dict[str, Disease] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)  # keys and retired ids -> finding id
    versions: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # what an importer left out, and why


_BRITISH = (("ae", "e"), ("oe", "e"), (r"our\b", "or"), ("isation", "ization"), (r"ised\b", "ized"), (r"tre\b", "ter"))


def name_key(name: str) -> str:
    """A name without its case, punctuation, word order, plurals or British spelling."""
    text = "".join(c for c in unicodedata.normalize("NFKD", name.casefold()) if not unicodedata.combining(c))
    words = []
    for word in re.findall(r"[^\W_]+", re.sub(r"['’]s\b", "", text)):
        if len(word) > 3:
            word = re.sub(r"(?<!s)s$", "", re.sub(r"ies$", "y", word))
        for british, american in _BRITISH:
            word = re.sub(british, american, word)
        words.append(word)
    return " ".join(sorted(words))
