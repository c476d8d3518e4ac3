"""Every call to a chat model. Each asks for a JSON schema, and gives None on any failure."""

import json
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import BaseModel, Field

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.resources import prompt

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

Answer = TypeVar("Answer", bound=BaseModel)
AskModel = Callable[[str, type[BaseModel]], Any]
_MISCONFIGURED = {
    401: "refused the API key; check OPENAI_API_KEY",
    404: "has no such model or path; check --model and --base-url",
}


class Rewording(BaseModel):
    """A question in other words."""

    question: str


class Pick(BaseModel):
    id: str = Field(description="The id of one of the offered candidates.")
    quote: str = Field(description="The patient's exact words.")


class Picks(BaseModel):
    """The findings that the words mean."""

    picks: list[Pick]


class ModelCaller:
    """Collects its failures, so that each fallback to the rules is shown."""

    def __init__(self, model: "BaseChatModel") -> None:
        self.model = model
        self.failures: list[str] = []

    def _as_plain_json(self, text: str, schema: type[Answer]) -> Answer:
        reply = self.model.invoke(
            f"{text}\n\nReply with JSON only, to this schema:\n{json.dumps(schema.model_json_schema())}",
            {"tags": ["nostream"]},
        ).text
        return schema.model_validate_json(reply[reply.index("{") : reply.rindex("}") + 1])

    def _structured(self, text: str, schema: type[Answer]) -> Answer:
        try:
            answer = self.model.with_structured_output(schema).invoke(text, {"tags": ["nostream"]})
        except Exception as error:
            if isinstance(error, NotImplementedError) or getattr(error, "status_code", None) in (400, 422):
                return self._as_plain_json(text, schema)  # not every endpoint takes a schema
            raise
        return schema.model_validate(answer)

    def __call__(self, text: str, schema: type[Answer]) -> Answer | None:
        try:
            return self._structured(text, schema)
        except Exception as error:  # whatever a provider raises, the rules take over
            # Only the error's type is kept: its text may quote the patient.
            cause = _MISCONFIGURED.get(getattr(error, "status_code", 0), f"failed ({type(error).__name__})")
            if type(error).__name__ == "APIConnectionError":
                cause = "could not be reached; check --base-url"
            self.failures.append(f"the model {cause}")
            return None


def chat_model(name: str | None, base_url: str | None) -> "BaseChatModel | None":
    """A model at any OpenAI-compatible endpoint."""
    import os

    if not name:
        if base_url:
            raise InputError("--base-url needs a model; add --model NAME")
        return None
    key = os.environ.get("OPENAI_API_KEY") or ("unused" if base_url else "")
    if not key:
        raise InputError("--model needs a key; set OPENAI_API_KEY, or give --base-url for a local server")
    from langchain_openai import ChatOpenAI
    from pydantic import SecretStr

    return ChatOpenAI(model=name, base_url=base_url, api_key=SecretStr(key), temperature=0, timeout=30, max_retries=1)


def reworded(question: str, ask_model: AskModel) -> str | None:
    """One short question with no new number; the caller checks that its findings are the same."""
    answer = ask_model(prompt("reword_question").format(question=question), Rewording)
    text = " ".join(answer.question.split()) if answer else ""
    fits = text.endswith("?") and len(re.findall(r"[?.!]", text)) == 1 and len(text) <= 2 * len(question) + 40
    return text if fits and set(re.findall(r"\d+", text)) <= set(re.findall(r"\d+", question)) else None


def picked(texts: Sequence[str], offers: Sequence[dict[str, str]], ask_model: AskModel) -> dict[int, str]:
    """The model's choice of id for each text. A choice counts only if it was offered for the words that it quotes."""
    items = "\n".join(
        json.dumps({"words": text, "candidates": offer}, ensure_ascii=False)
        for text, offer in zip(texts, offers, strict=True)
    )
    answer = ask_model(prompt("pick_findings").format(items=items), Picks)
    return {
        place: pick.id
        for pick in (answer.picks if answer else [])
        for place, (text, offer) in enumerate(zip(texts, offers, strict=True))
        if pick.id in offer and len(pick.quote.strip()) > 2 and pick.quote.strip().lower() in text.lower()
    }
