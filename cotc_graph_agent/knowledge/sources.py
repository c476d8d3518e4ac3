"""Gathering `.kb` files: the built-in ones, a user's own base, and an overlay."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cotc_graph_agent.errors import KnowledgeError
from cotc_graph_agent.knowledge import diseases, vocabulary
from cotc_graph_agent.knowledge.schema import Source
from cotc_graph_agent.knowledge.stanzas import Stanza, read_stanzas
from cotc_graph_agent.resources import KB_DIR

FORMAT_VERSION = "1"
_ADDITIVE = ("findings", "against", "remove", "say", "cues", "normal", "synonyms", "xrefs")
_FINDING_FIELDS = {*vocabulary.REQUIRED, *vocabulary.OPTIONAL}
_DISEASE_FIELDS = {*diseases.REQUIRED, *diseases.OPTIONAL, "retired"}


def kb_files(path: Path) -> list[Path]:
    return sorted(path.rglob("*.kb")) if path.is_dir() else [path]


def _read_file(path: Path, name: str) -> list[Stanza]:
    stanzas = read_stanzas(path, name)
    entries = [stanza for stanza in stanzas if stanza.key != "@file"]
    for header in (stanza for stanza in stanzas if stanza.key == "@file"):
        header.expect(("provenance", "version"))
        if header.text("version", FORMAT_VERSION) != FORMAT_VERSION:
            raise header.error(f"this release reads format version {FORMAT_VERSION}; upgrade it", "version")
        for stanza in entries:
            if "name" in stanza.fields and "provenance" in header.fields:
                stanza.fields.setdefault("provenance", header.fields["provenance"])
    return entries


def _by_key(stanzas: Iterable[Stanza]) -> dict[str, Stanza]:
    found: dict[str, Stanza] = {}
    for stanza in stanzas:
        if found.setdefault(stanza.key, stanza) is not stanza:
            raise stanza.error(f"is already defined at {found[stanza.key].where()}; keep one")
    return found


def built_in_stanzas(part: str) -> dict[str, Stanza]:
    paths = kb_files(KB_DIR / part)
    return _by_key(stanza for path in paths for stanza in _read_file(path, path.relative_to(KB_DIR).as_posix()))


@dataclass
class Stanzas:
    findings: dict[str, Stanza] = field(default_factory=lambda: built_in_stanzas("findings"))
    profiles: dict[str, Stanza] = field(default_factory=lambda: built_in_stanzas("profiles.kb"))
    diseases: dict[str, Stanza] = field(default_factory=dict)

    def _is_disease(self, stanza: Stanza) -> bool:
        if stanza.fields.keys() & (_DISEASE_FIELDS - _FINDING_FIELDS):
            return True
        return not stanza.fields.keys() & (_FINDING_FIELDS - _DISEASE_FIELDS) and stanza.key in self.diseases

    def add(self, path: Path) -> None:
        """A new key adds an entry, and a known one corrects it."""
        root = path if path.is_dir() else path.parent
        stanzas = [s for file in kb_files(path) for s in _read_file(file, file.relative_to(root).as_posix())]
        if not stanzas:
            raise KnowledgeError(f"{path} holds no `[key]` stanza; give a .kb file, or a folder of them")
        for stanza in stanzas:
            entries = self.diseases if self._is_disease(stanza) else self.findings
            if stanza.choice("retired", ("yes",)):
                if not entries.pop(stanza.key, None):
                    raise stanza.error("no such disease to retire; see `cotc kb list`")
            elif stanza.key in entries:
                entries[stanza.key].amend(stanza, _ADDITIVE)
            else:
                entries[stanza.key] = stanza

    def read(self) -> Source:
        source = vocabulary.read_vocabulary(self.findings)
        source.diseases = {key: diseases.read_disease(s, self.profiles, source) for key, s in self.diseases.items()}
        return source


def gather(*, common: bool, extra: Sequence[Path] = ()) -> Stanzas:
    """The built-in vocabulary, with the built-in diseases if `common`, and then each of `extra`."""
    stanzas = Stanzas(diseases=built_in_stanzas("diseases") if common else {})
    for path in extra:
        stanzas.add(path)
    return stanzas
