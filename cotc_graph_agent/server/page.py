"""The page's files and the routes behind it. The token travels in a header, so that no access log holds it."""

import json
import re
from base64 import b64encode
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, HTTPException, Response
from fastapi.responses import JSONResponse
from pydantic import Base64Bytes, BaseModel, ConfigDict, Field

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.evaluation.cases import as_case
from cotc_graph_agent.language.mentions import Status
from cotc_graph_agent.language.questions import wording
from cotc_graph_agent.records import merge_records, parse_record
from cotc_graph_agent.report import render
from cotc_graph_agent.report.files import FORMATS
from cotc_graph_agent.resources import EXAMPLES_DIR
from cotc_graph_agent.server import limits
from cotc_graph_agent.server.consultations import Consultation, Consultations, is_large
from cotc_graph_agent.server.lanes import LONG_TEXT, Lanes
from cotc_graph_agent.server.limits import check_record, check_words

_STATIC = Path(__file__).parent / "static"
_ASSETS = {
    "page.js": (_STATIC / "page.js", "text/javascript"),
    "page.css": (_STATIC / "page.css", "text/css"),
    "icon.svg": (_STATIC / "icon.svg", "image/svg+xml"),
    "parts.css": (Path(render.__file__).parent / "templates/parts.css", "text/css"),
}
_POLICY = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
_SECTIONS = ("urgency", "question", "differential", "findings", "trends", "more")
Token = Annotated[str, Header(alias="X-Consultation")]


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Upload(_Body):
    name: str = Field(max_length=255)
    content: Base64Bytes


class Opening(_Body):
    text: str = ""
    files: list[Upload] = Field([], max_length=limits.FILES)
    age: float | None = None
    sex: str | None = None
    patient: str | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal["point", "comma"] | None = None

    def graph_input(self) -> dict[str, Any]:
        if not self.files and not self.text.strip():
            raise InputError("there is nothing to go on; describe what is wrong, or add a lab file")
        reading = self.model_dump(include={"patient", "date_order", "decimal"})
        records = []
        for file in self.files:
            records.append(parse_record(file.content, name=file.name, **reading))
            check_record(records[-1])
        record = reduce(merge_records, records) if records else None
        if record:
            check_record(record)
        return as_case({"text": self.text.strip(), "age": self.age, "sex": self.sex, "record": record}).graph_input()


class Reply(_Body):
    turn: int
    text: str = ""
    answers: dict[str, Status] = Field({}, max_length=limits.LISTED)


class Correction(_Body):
    turn: int
    finding: str
    status: Status


def _laid_out(question: Any, notices: list[str]) -> dict[str, Any]:
    """The question's lead-in, and one line a finding, to stand above its buttons."""
    shown_elsewhere = (question["advice"], wording("questions", "group_hint"))
    *lead, body = [part for part in question["question"].split("\n\n") if part not in shown_elsewhere]
    asked = question["findings"]
    lines = [re.sub(r"^\d+\. ", "", line) for line in body.split("\n")] if len(asked) > 1 else [body]
    if len(lines) != max(len(asked), 1):  # wording that cannot be split
        lead, lines = [*lead, body], [finding["label"] for finding in asked]
    return {"lead": notices + lead, "lines": lines, "findings": asked, "why": question["why"]}


def _view(consultation: Consultation) -> dict[str, Any]:
    result, question, notices = consultation.result, consultation.question, consultation.notices
    values = {"result": result, "asking": question and _laid_out(question, notices), "declined": notices}
    sections = render.templates().get_template("page.html").make_module(values)
    return {
        "turn": consultation.turn,
        "question": question,
        "urgency": result["urgency"],
        "html": {name: str(getattr(sections, name)()).strip() for name in _SECTIONS},
    }


def _examples() -> list[dict[str, Any]]:
    examples = json.loads((EXAMPLES_DIR / "page.json").read_text(encoding="utf-8"))
    for example in examples:
        example["files"] = [
            {"name": name, "content": b64encode((EXAMPLES_DIR / name).read_bytes()).decode()}
            for name in example["files"]
        ]
    return examples


def add_to(router: APIRouter, consultations: Consultations, lanes: Lanes) -> None:
    async def shown(token: str, work: Callable[[], Consultation], text: str = "") -> Response:
        return await lanes.run(lambda: JSONResponse(_view(work())), slow=is_large(token) or len(text) > LONG_TEXT)

    @router.get("/", include_in_schema=False)
    def index() -> Response:
        return Response((_STATIC / "index.html").read_bytes(), 200, {"Content-Security-Policy": _POLICY}, "text/html")

    @router.get("/page/assets/{name}", include_in_schema=False)
    def asset(name: str) -> Response:
        if name not in _ASSETS:
            raise HTTPException(404, "there is no such file")
        return Response(_ASSETS[name][0].read_bytes(), media_type=_ASSETS[name][1])

    @router.get("/page/setup", include_in_schema=False)
    def setup() -> Any:
        return {"examples": _examples(), "model": consultations.agent.model is not None, "bytes": limits.REQUEST_BYTES}

    @router.post("/page/consultation", include_in_schema=False)
    async def start(opening: Opening) -> Response:
        def work() -> Response:
            token, consultation = consultations.start(opening.graph_input())
            return JSONResponse({"token": token, **_view(consultation)})

        check_words(len(opening.text))
        return await lanes.run(work, slow=bool(opening.files) or len(opening.text) > LONG_TEXT)

    @router.get("/page/consultation", include_in_schema=False)
    async def show(token: Token) -> Response:
        return await shown(token, lambda: consultations.get(token))

    @router.delete("/page/consultation", include_in_schema=False)
    async def delete(token: Token) -> Any:
        await lanes.run(lambda: consultations.delete(token))
        return {}

    @router.post("/page/reply", include_in_schema=False)
    async def reply(token: Token, body: Reply) -> Response:
        check_words(len(body.text))
        return await shown(token, lambda: consultations.reply(token, body.turn, body.text, body.answers), body.text)

    @router.post("/page/correction", include_in_schema=False)
    async def correct(token: Token, body: Correction) -> Response:
        return await shown(token, lambda: consultations.correct(token, body.turn, body.finding, body.status))

    @router.get("/page/files/{name}", include_in_schema=False)
    async def download(token: Token, name: str) -> Response:
        if name not in FORMATS:
            raise HTTPException(404, f"there is no such file; use one of: {', '.join(FORMATS)}")
        content = await lanes.run(lambda: FORMATS[name].render(consultations.get(token).result), slow=is_large(token))
        return Response(
            content, 200, {"Content-Disposition": f'attachment; filename="{name}"'}, FORMATS[name].media_type
        )
