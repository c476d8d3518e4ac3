"""What every route does first and last: the key, the request's size, and errors that quote no patient."""

import hmac
import logging
import traceback
from base64 import b64decode
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from pydantic_core import from_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.records.limits import MEGABYTE
from cotc_graph_agent.server import limits
from cotc_graph_agent.storage.store import ConflictError, StorageError

FAILED = "the server failed on this request; its log says where"
_UNAVAILABLE = "the server cannot use its database just now; try again shortly"
_log = logging.getLogger(__package__)


def log_failure(error: Exception) -> None:
    """Its type and place, but not its message, which may quote the patient."""
    if isinstance(error, StorageError):  # ours, and quotes nothing
        _log.error("%s", error)
    else:
        _log.error("%s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))


def _check_size(size: int) -> None:
    if size > limits.REQUEST_BYTES:
        raise HTTPException(413, f"the request is over {limits.REQUEST_BYTES // MEGABYTE} MB; send less")


class _BoundedRequest(Request):
    async def body(self) -> bytes:
        if not hasattr(self, "_body"):
            stated = self.headers.get("content-length", "")
            _check_size(int(stated) if stated.isdecimal() else 0)
            most = limits.RANK_JSON_VALUES if self.url.path.split("/")[-2] == "rank" else limits.JSON_VALUES
            chunks, size, values = [], 0, 0
            async for chunk in self.stream():
                size, values = size + len(chunk), values + sum(map(chunk.count, (b",", b"[", b"{")))
                _check_size(size)
                if values > most:
                    raise HTTPException(413, f"the request has over {most:,} JSON values; send less")
                chunks.append(chunk)
            self._body = b"".join(chunks)
        return self._body

    async def json(self) -> Any:
        if not hasattr(self, "_json"):
            try:  # unlike json.loads, it bounds nesting and refuses half of a character
                self._json = from_json(await self.body())
            except ValueError:
                detail = "the body is not valid JSON, or is nested over 200 deep; send one object in UTF-8"
                raise HTTPException(422, detail) from None
        return self._json


def _offered_key(request: Request) -> bytes:
    """A bearer token, or the password of HTTP Basic, for which browsers have their own prompt."""
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return credentials.encode("latin-1") if scheme.lower() == "bearer" else b""
    try:
        return b64decode(credentials).partition(b":")[2]
    except ValueError:
        return b""


def _first_fault(error: RequestValidationError) -> str:
    fault = error.errors()[0]
    if not isinstance(fault, dict):
        return f"{fault}; see the route's input_schema"
    return f"`{'.'.join(map(str, fault['loc']))[:100]}`: {fault['msg']}"


def guarded_route(api_key: str | None) -> type[APIRoute]:
    """A class of route and not middleware, so that the rest of a user's app is left as it is."""

    class GuardedRoute(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle = super().get_route_handler()

            async def guarded(request: Request) -> Response:
                if api_key and not hmac.compare_digest(_offered_key(request), api_key.encode()):
                    detail = "this server needs its API key; send it as a bearer token, or as the password"
                    raise HTTPException(401, detail, {"WWW-Authenticate": 'Basic realm="cotc", charset="UTF-8"'})
                try:
                    response = await handle(_BoundedRequest(request.scope, request.receive))
                except StorageError as error:
                    log_failure(error)
                    response = _refusal(503, _UNAVAILABLE)
                    response.headers["Retry-After"] = "5"
                except ConflictError as error:
                    response = _refusal(409, str(error))
                except InputError as error:
                    response = _refusal(422, str(error))
                except RequestValidationError as error:
                    response = _refusal(422, _first_fault(error))
                except ClientDisconnect:
                    response = _refusal(400, "the request was cut short; send it again")
                except HTTPException:
                    raise
                except Exception as error:
                    log_failure(error)
                    response = _refusal(500, FAILED)
                response.headers.update({"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"})
                return response

            return guarded

    return GuardedRoute


def _refusal(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status)
