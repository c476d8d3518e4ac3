"""The flags that several commands share, in groups."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from cotc_graph_agent.errors import InputError

if TYPE_CHECKING:
    from cotc_graph_agent.graph.agent import Agent
    from cotc_graph_agent.knowledge.base import KnowledgeBase

Records = Annotated[
    list[Path] | None, Argument(metavar="[RECORD]...", help="One person's files, or a MIMIC-IV folder.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def _pairs(items: list[str] | None, flag: str, shape: str) -> dict[str, str]:
    if bad := [item for item in items or [] if "=" not in item]:
        raise InputError(f"{flag} {bad[0]!r} has no '='; write it as {shape}")
    return dict(item.split("=", 1) for item in items or [])


@dataclass(frozen=True)
class Knowledge:
    kb: Annotated[str, Option(metavar="all|common|rare|PATH", help="The knowledge base.")] = "all"
    overlay: Annotated[Path | None, Option(help="Your .kb files, which add to it or correct it.")] = None
    hpo: Annotated[Path | None, Option(help="A folder with a newer hp.obo and phenotype.hpoa.")] = None

    def load(self) -> "KnowledgeBase":
        from cotc_graph_agent.knowledge.load import load_kb

        return load_kb(self.kb, overlay=self.overlay, hpo=self.hpo)


@dataclass(frozen=True)
class Model:
    model: Annotated[
        str | None, Option(metavar="NAME", help="A chat model. Without one, nothing leaves the machine.")
    ] = None
    base_url: Annotated[str | None, Option(metavar="URL", help="Its OpenAI-compatible endpoint.")] = None


@dataclass(frozen=True)
class Engine(Model, Knowledge):
    scorer: Annotated[str | None, Option(metavar="clinical|paper", help="Default: clinical.")] = None
    top: Annotated[int | None, Option(metavar="N", help="Diseases to list. Default: 10.")] = None
    questions: Annotated[int | None, Option(metavar="N", help="The most findings asked about in all.")] = None
    arity: Annotated[int | None, Option(metavar="K", help="The most findings in one turn.")] = None
    setting: Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="Any other setting.")] = None
    cohort: Annotated[Path | None, Option(help="Other patients' results, for the routines that need a cohort.")] = None
    embeddings: Annotated[
        str | None, Option(metavar="minilm|FOLDER", help="Find near matches by meaning. Needs the embeddings extra.")
    ] = None

    def agent(self) -> "Agent":
        from cotc_graph_agent.graph.agent import Agent, resolve_embeddings
        from cotc_graph_agent.language.model import chat_model
        from cotc_graph_agent.settings import Settings
        from cotc_graph_agent.tsa import load_cohort

        flags = {
            name: value
            for name in ("scorer", "top", "questions", "arity")
            if (value := getattr(self, name)) is not None
        }
        settings = Settings().changed(**_pairs(self.setting, "--set", "NAME=VALUE") | flags)
        model = chat_model(self.model, self.base_url)
        cohort = load_cohort(self.cohort) if self.cohort else None
        return Agent(self.load(), settings, model, resolve_embeddings(self.embeddings), cohort)


@dataclass(frozen=True)
class Person:
    age: Annotated[float | None, Option(help="Years.")] = None
    sex: Annotated[str | None, Option(metavar="female|male")] = None
    patient: Annotated[
        str | None, Option(metavar="ID", help="Whose results to read, where a file holds several people.")
    ] = None
    date_order: Annotated[str | None, Option(metavar="dmy|mdy", help="How to read dates such as 03/04/2024.")] = None
    as_of: Annotated[
        str | None, Option(metavar="DATE", help="The date that counts as now. Default: the last result.")
    ] = None

    def stated(self) -> dict[str, Any]:
        return {field.name: value for field in fields(Person) if (value := getattr(self, field.name)) is not None}


@dataclass(frozen=True)
class Chart(Person):
    unit: Annotated[list[str] | None, Option(metavar="TEST=UNIT", help="The unit of a test that states none.")] = None
    decimal: Annotated[
        str | None, Option(metavar="point|comma", help="The decimal mark, where a file leaves it open.")
    ] = None

    def units(self) -> dict[str, str]:
        return _pairs(self.unit, "--unit", "TEST=UNIT")

    def request(self, records: list[Path] | None, text: str | None = None) -> dict[str, Any]:
        from cotc_graph_agent.evaluation.cases import as_case

        record = None
        if records:
            from cotc_graph_agent.records import load_record

            record = load_record(
                *records, patient=self.patient, date_order=self.date_order, units=self.units(), decimal=self.decimal
            )
        return as_case(self.stated() | {"text": text, "record": record}).graph_input()


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a dataclass of flags as one parameter."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: p.annotation for name, p in parameters.items() if is_dataclass(p.annotation)}
    flat = [p.replace(kind=p.KEYWORD_ONLY) for name, p in parameters.items() if name not in groups]
    for group in groups.values():
        flat += [
            inspect.Parameter(f.name, inspect.Parameter.KEYWORD_ONLY, default=f.default, annotation=f.type)
            for f in fields(group)
        ]

    @wraps(command)
    def flattened(**values: Any) -> None:
        built = {name: group(**{f.name: values.pop(f.name) for f in fields(group)}) for name, group in groups.items()}
        command(**values, **built)

    flattened.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    flattened.__annotations__ = {p.name: p.annotation for p in flat}
    return flattened
