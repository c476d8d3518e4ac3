"""Every call to a chat model. Each asks for a JSON schema, and gives None on any failure."""

import json
import logging
import os
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, SecretStr, create_model

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.resources import prompt

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.runnables import RunnableConfig

Answer = TypeVar("Answer", bound=BaseModel)
AskModel = Callable[[str, type[BaseModel]], Any]
_log = logging.getLogger("cotc_graph_agent")
_LONG_REST, _SHORT_REST = 600, 30  # seconds
_UNSTREAMED: "RunnableConfig" = {"tags": ["nostream"]}  # its JSON is not for the person to read


class Fault(NamedTuple):
    cause: str
    rest: float = 0  # seconds for which calling again would only cost the same wait


_WRONG_KEY = Fault("refused the API key; check OPENAI_API_KEY", _LONG_REST)
_WRONG_PATH = Fault(
    "was not found; check its name (--model) and its URL (--base-url), which often ends in /v1", _LONG_REST
)
_BY_STATUS = {
    **dict.fromkeys((401, 403), _WRONG_KEY),
    **dict.fromkeys((404, 405, 501), _WRONG_PATH),
    429: Fault("is over its rate limit or quota", _SHORT_REST),
}


class Rewording(BaseModel):
    """A question in other words."""

    question: str


class Pick(BaseModel):
    id: str = Field(description="The id of one of the offered candidates.")
    quote: str = Field(description="The patient's exact words.")


def _picks_schema(most: int) -> type[BaseModel]:
    """Without a bound on the list, a small model repeats itself until the time-out."""
    picks = (list[Pick], Field(json_schema_extra={"maxItems": most}))
    return create_model("Picks", __doc__="The findings that the words mean.", picks=picks)


@dataclass
class Endpoint:
    """What a graph has learnt about its model, so that no later call waits to learn it again."""

    takes_schemas: bool = True
    down_because: str = ""
    down_until: float = 0


def _fault(error: Exception) -> Fault:
    """Goes by status and class name, which providers share. An error's own text may quote the patient."""
    status, kinds = getattr(error, "status_code", None), " ".join(kind.__name__ for kind in type(error).__mro__)
    if isinstance(status, int):
        return _BY_STATUS.get(status, Fault(f"answered with HTTP {status}", _SHORT_REST * (status >= 500)))
    if "Timeout" in kinds:
        return Fault("timed out", _LONG_REST)
    if "Connect" in kinds:
        return Fault("could not be reached; check its URL (--base-url) and that its server is running", _LONG_REST)
    if isinstance(error, ValueError) or "FinishReason" in kinds:
        return Fault("gave an empty or malformed answer")
    return Fault(f"failed ({type(error).__name__}); check that its URL (--base-url) is a chat endpoint")


class ModelCaller:
    """Collects its failures, so that each fallback to the rules is shown."""

    def __init__(self, model: "BaseChatModel", endpoint: Endpoint | None = None) -> None:
        if hasattr(model, "root_client"):  # streamed, OpenAI's client puts each parsed answer in a warning
            model = model.model_copy(update={"disable_streaming": True})
        self.model, self._endpoint = model, endpoint or Endpoint()
        self.failures: list[str] = []
        self.used_plain_json = False

    def _as_plain_json(self, text: str, schema: type[Answer]) -> Answer:
        request = f"{text}\n\nReply with JSON only, to this schema:\n{json.dumps(schema.model_json_schema())}"
        reply = self.model.invoke(request, _UNSTREAMED).text
        self._endpoint.takes_schemas, self.used_plain_json = False, True
        return schema.model_validate_json(reply[reply.index("{") : reply.rindex("}") + 1])

    def _structured(self, text: str, schema: type[Answer]) -> Answer:
        if self._endpoint.takes_schemas:
            try:
                return schema.model_validate(self.model.with_structured_output(schema).invoke(text, _UNSTREAMED))
            except Exception as error:
                if not isinstance(error, NotImplementedError) and getattr(error, "status_code", None) not in (400, 422):
                    raise
        return self._as_plain_json(text, schema)

    def __call__(self, text: str, schema: type[Answer]) -> Answer | None:
        endpoint = self._endpoint
        if time.monotonic() < endpoint.down_until:
            self.failures.append(endpoint.down_because)
            return None
        try:
            return self._structured(text, schema)
        except Exception as error:  # whatever a provider raises, the rules take over
            fault = _fault(error)
        self.failures.append(f"the model {fault.cause}")
        if fault.rest:
            endpoint.down_because, endpoint.down_until = self.failures[-1], time.monotonic() + fault.rest
            _log.warning("The model %s. It will not be called for %d seconds.", *fault)
        return None


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _timeout() -> int:
    seconds = os.environ.get("COTC_MODEL_TIMEOUT") or "30"
    if not re.fullmatch(r"[1-9][0-9]{0,4}", seconds):
        raise InputError(f"COTC_MODEL_TIMEOUT cannot be {seconds!r}; give whole seconds, such as 120")
    return int(seconds)


def chat_model(name: str | None, base_url: str | None) -> "BaseChatModel | None":
    """A model at any OpenAI-compatible endpoint."""
    if not name:
        if base_url:
            raise InputError("--base-url needs a model; add --model NAME")
        return None
    if base_url and not _is_web_address(base_url):
        raise InputError(f"--base-url {base_url!r} is not a URL; write it as http://localhost:8080/v1")
    key = os.environ.get("OPENAI_API_KEY") or ("unused" if base_url else "")
    if not key:
        raise InputError("--model needs a key; set OPENAI_API_KEY, or give --base-url for a local server")
    from langchain_openai import ChatOpenAI

    return ChatOpenAI(
        model=name, base_url=base_url, api_key=SecretStr(key), temperature=0, timeout=_timeout(), max_retries=1
    )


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
    answer = ask_model(prompt("pick_findings").format(items=items), _picks_schema(len(texts)))
    return {
        place: pick.id
        for pick in (answer.picks if answer else [])
        for place, (text, offer) in enumerate(zip(texts, offers, strict=True))
        if pick.id in offer and len(pick.quote.strip()) > 2 and pick.quote.strip().lower() in text.lower()
    }
