"""Finding, compiling and caching the knowledge base that a user names."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from cotc_graph_agent.errors import KnowledgeError
from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.knowledge.cache import Arrays, cached, content_hash
from cotc_graph_agent.knowledge.compile import compile_source
from cotc_graph_agent.knowledge.files import check_size
from cotc_graph_agent.knowledge.hpo import add_rare_layer, hpo_files
from cotc_graph_agent.knowledge.importers import read_authors_json, read_edge_table
from cotc_graph_agent.knowledge.schema import Source
from cotc_graph_agent.knowledge.sources import gather, kb_files
from cotc_graph_agent.resources import KB_DIR

BUILT_IN = ("all", "common", "rare")
_IMPORTERS = {".json": read_authors_json}


def _existing(path: str | Path, what: str) -> Path:
    if not Path(path).exists():
        raise KnowledgeError(f"no {what} at {str(path)!r}; check the path")
    return Path(path)


def is_own_format(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".kb"


def _read(source: str | Path, overlays: list[Path], hpo: Path | None, advance: Callable[[str], None]) -> Source:
    advance("Reading the knowledge base")
    if isinstance(source, Path):
        if is_own_format(source):
            return gather(common=False, extra=[source, *overlays]).read()
        if overlays:
            raise KnowledgeError(f"an overlay corrects .kb files only; edit {source.name} itself")
        return _IMPORTERS.get(source.suffix.lower(), read_edge_table)(source, gather(common=False).read())
    knowledge = gather(common=source != "rare", extra=overlays).read()
    if source != "common":
        advance("Reading the Human Phenotype Ontology")
        add_rare_layer(knowledge, hpo, alone=source == "rare")
    return knowledge


def read_source(name: str, overlay: Path | None = None, hpo: Path | None = None) -> Source:
    """A base as it is written, for the tools that check and review it."""
    source = name if name in BUILT_IN else _existing(name, "knowledge base")
    return _read(source, [_existing(overlay, "overlay")] if overlay else [], hpo, lambda step: None)


def _compile(source: str | Path, overlays: list[Path], hpo: Path | None) -> Arrays:
    from rich.console import Console
    from rich.progress import Progress

    slow = source in ("all", "rare")
    console = Console(stderr=True, force_jupyter=False)  # in a notebook, a live bar would ask for ipywidgets
    with Progress(console=console, disable=not slow, redirect_stdout=False) as progress:
        task = progress.add_task("", total=4)

        def advance(step: str) -> None:
            progress.update(task, advance=1, description=f"{step} (first run only)")

        knowledge = _read(source, overlays, hpo, advance)
        advance("Compiling")
        arrays = compile_source(knowledge)
        advance("Compiled the knowledge base")
    return arrays


def load_kb(
    source: str | Path = "all", *, overlay: str | Path | None = None, hpo: str | Path | None = None
) -> KnowledgeBase:
    """Load `all`, `common` or `rare`, or a path: `.kb` files, a CSV of edges, or the COTCAgent authors' JSON.

    `overlay` names `.kb` files that add to it or correct it, and `hpo` a folder with a newer HPO release.
    """
    if source not in BUILT_IN:
        source = _existing(source, f"built-in base ({', '.join(BUILT_IN)}) nor file")
    overlays = [_existing(overlay, "overlay")] if overlay else []
    folder = _existing(hpo, "HPO folder") if hpo else None
    files = [KB_DIR / "analytes.kb", KB_DIR / "profiles.kb", *kb_files(KB_DIR / "findings")]
    files += kb_files(source) if isinstance(source, Path) else kb_files(KB_DIR / "diseases") * (source != "rare")
    files += hpo_files(folder) if source in ("all", "rare") else []
    files += [file for path in overlays for file in kb_files(path)]
    name = source.name if isinstance(source, Path) else source
    try:
        for file in (file for path in (source, *overlays) if isinstance(path, Path) for file in kb_files(path)):
            check_size(file, file.stat().st_size)  # before all of it is hashed
        sha256 = content_hash(files, name)
    except OSError as error:
        raise KnowledgeError(f"cannot read {error.filename}: {error.strerror}; check its permissions") from None
    key = content_hash(sorted(Path(__file__).parent.glob("*.py")), sha256)  # a new compiler makes new arrays
    return KnowledgeBase(cached("kb", key, lambda: _compile(source, overlays, folder)), name=name, sha256=sha256)


@cache
def built_in(name: str) -> KnowledgeBase:
    """One shared copy a process."""
    return load_kb(name)
