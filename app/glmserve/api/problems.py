"""Every failure becomes an RFC 9457 problem document."""

import logging
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any, NamedTuple

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from glmserve.api.validation import refusal_of
from glmserve.errors import GlmserveError
from glmserve.json_types import Problem
from glmserve.store.failures import file_failure

logger = logging.getLogger(__name__)

PROBLEM_TYPE = "application/problem+json"
RETRY_AFTER_S = 5
FORESEEN = (
    GlmserveError,
    RequestValidationError,
    HTTPException,
    ClientDisconnect,
    MemoryError,
    OSError,
)
"""What `answer_failure` takes. Anything else is a 500."""

_MEANINGS = {
    401: "The API key is missing or wrong.",
    403: "The key, the Host or the Origin is not allowed to do this.",
    404: "There is no such thing.",
    409: "The present state doesn't allow this.",
    413: "The request is past a limit.",
    422: "The request can't work; `detail` names the cause and the fix.",
    429: "The queue is full. Try again after `Retry-After` seconds.",
    503: "The disk or the database can't take the request now.",
}


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Documents a route's failures, as its `responses`."""
    content = {PROBLEM_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": _MEANINGS[status], "content": content} for status in statuses}


def problem_response(
    path: str,
    status: int,
    code: str,
    detail: str,
    headers: Mapping[str, str] | None = None,
    field: str | None = None,
) -> Response:
    # The detail may quote the request, and UTF-8 has no place for a lone surrogate.
    detail = detail.encode(errors="replace").decode()
    field = field and field.encode(errors="replace").decode()
    headers = dict(headers or {})
    if status in (429, 503):
        headers["Retry-After"] = str(RETRY_AFTER_S)
    if path == "/v2" or path.startswith("/v2/"):
        # The Open Inference Protocol has an error format of its own.
        return JSONResponse({"error": detail}, status, headers)
    problem = Problem(
        title=HTTPStatus(status).phrase, status=status, code=code, detail=detail, field=field
    )
    return Response(problem.model_dump_json(), status, headers, PROBLEM_TYPE)


async def answer_failure(
    request: Request, error: Exception, reword: Callable[[str], str] = str
) -> Response:
    status, code, detail, field = diagnose(request, error)
    headers = error.headers if isinstance(error, HTTPException) else None
    if status >= 500:
        logger.warning(detail, extra={"code": code})
    return problem_response(request.scope["path"], status, code, reword(detail), headers, field)


class Diagnosis(NamedTuple):
    status: int
    code: str
    detail: str
    field: str | None = None


def diagnose(request: Request, error: Exception) -> Diagnosis:
    match error:
        case GlmserveError():
            return Diagnosis(error.status, error.code, error.detail, error.field)
        case RequestValidationError():
            faults = [{**fault, "loc": fault["loc"][1:]} for fault in error.errors()]
            return diagnose(request, refusal_of(faults))
        case HTTPException(status_code=404 | 405):
            code = "unknown_route" if error.status_code == 404 else "method_not_allowed"
            allowed = (error.headers or {}).get("Allow")
            detail = _no_route(request.method, request.scope["path"], allowed)
            return Diagnosis(error.status_code, code, detail)
        case HTTPException():
            return Diagnosis(
                error.status_code, HTTPStatus(error.status_code).name.lower(), error.detail
            )
        case ClientDisconnect():
            return Diagnosis(400, "incomplete_body", "The connection closed before the body ended.")
        case OSError():
            return diagnose(request, file_failure(error))
        case _:
            return Diagnosis(
                503, "out_of_memory", "The server has too little free memory for this request."
            )


def _no_route(method: str, path: str, allowed: str | None) -> str:
    if path.endswith("/") and path != "/":
        fix = "Leave out the last slash."
    elif not path.startswith(("/api/v1/", "/v2")):
        fix = "The API's routes start with /api/v1/, and /docs lists them."
    elif allowed:
        fix = f"Try {allowed}; /docs lists the routes."
    else:
        fix = "/docs lists the routes."
    return f"There is no route {method} {path}. {fix}"
