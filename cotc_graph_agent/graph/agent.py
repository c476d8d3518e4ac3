"""What the nodes and the tools share: the knowledge, the settings and the model."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.knowledge.base import KnowledgeBase
from cotc_graph_agent.knowledge.load import BUILT_IN, built_in, load_kb
from cotc_graph_agent.language.model import Endpoint, ModelCaller
from cotc_graph_agent.settings import Settings

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings
    from langchain_core.language_models import BaseChatModel

    from cotc_graph_agent.tsa import Cohort


@dataclass(frozen=True)
class Agent:
    kb: KnowledgeBase
    settings: Settings
    model: "BaseChatModel | None" = None
    embeddings: "Embeddings | None" = None
    cohort: "Cohort | None" = None
    endpoint: Endpoint = field(default_factory=Endpoint, compare=False)

    @property
    def vocabulary(self) -> KnowledgeBase:
        """The base that red flags are read against. A user's base cannot switch them off."""
        return self.kb if self.kb.name in ("all", "common") else built_in("common")

    def caller(self) -> ModelCaller | None:
        return None if self.model is None else ModelCaller(self.model, self.endpoint)


def resolve_kb(kb: KnowledgeBase | str | Path | None) -> KnowledgeBase:
    if isinstance(kb, KnowledgeBase):
        return kb
    if kb is not None and not isinstance(kb, str | Path):
        raise InputError(f"kb cannot be a {type(kb).__name__}; give {', '.join(BUILT_IN)}, a path, or load_kb(...)")
    return built_in(kb or "all") if kb is None or kb in BUILT_IN else load_kb(kb)


def resolve_embeddings(embeddings: "Embeddings | str | Path | None") -> "Embeddings | None":
    if isinstance(embeddings, str | Path):
        from cotc_graph_agent.language.minilm import load_minilm

        return load_minilm(embeddings)
    if embeddings is not None and not hasattr(embeddings, "embed_documents"):
        raise InputError(f"embeddings cannot be a {type(embeddings).__name__}; give 'minilm', or LangChain Embeddings")
    return embeddings


def resolve_settings(settings: Settings | dict | None) -> Settings:
    if isinstance(settings, Settings):
        return settings
    if settings is not None and not isinstance(settings, dict):
        raise InputError(f"settings cannot be a {type(settings).__name__}; give Settings(...)")
    return Settings().changed(**(settings or {}))


def new_agent(
    model: "BaseChatModel | None",
    kb: KnowledgeBase | str | Path | None,
    settings: Settings | None,
    embeddings: "Embeddings | str | Path | None",
) -> Agent:
    if model is not None and not hasattr(model, "with_structured_output"):
        raise InputError(f"model cannot be a {type(model).__name__}; give a LangChain chat model, or None")
    return Agent(resolve_kb(kb), resolve_settings(settings), model, resolve_embeddings(embeddings))
