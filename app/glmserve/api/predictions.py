"""Predictions from JSON rows or a file, and a model's effect curves."""

import json
import re
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Annotated, Any

from fastapi import Query, Request, Response
from starlette.datastructures import QueryParams
from starlette.types import Message

from glmserve.api.bodies import json_receiver, parse_json, read_start
from glmserve.api.examples import ModelReference
from glmserve.api.prediction_docs import (
    PREDICT_ANSWERS,
    PREDICT_DOCS,
    QUERY_SCHEMAS,
    WARNINGS_HEADER,
)
from glmserve.api.problems import problems
from glmserve.api.routing import (
    ServicesDep,
    api_router,
    check_query,
    heavy_json,
    spooled_response,
)
from glmserve.api.shortcut import is_quick, kept_model, loaded, short_body_bytes
from glmserve.api.uploads import saved_body, saved_upload
from glmserve.api.validation import validated
from glmserve.errors import InvalidInput
from glmserve.heavy.work import in_thread
from glmserve.json_types import Notice
from glmserve.schemas.dataset import ReadOptions
from glmserve.schemas.prediction import (
    MEDIA_TYPES,
    AnswerFormat,
    Effects,
    PredictAnswer,
    PredictOptions,
    PredictRequest,
)
from glmserve.services.bundle import Services
from glmserve.services.model_cache import ReadyModel
from glmserve.services.transit import SavedBody, SpooledAnswer

router = api_router("Predictions")

_HEADER_BYTES = 3_000
_VAGUE_TYPES = (b"", b"application/x-www-form-urlencoded", b"text/plain")
_FORMATS = {media_type.encode(): format for format, media_type in MEDIA_TYPES.items()}
_FORMATS |= dict.fromkeys([b"application/x-parquet", b"application/parquet"], "parquet")
# A bare list of records, JSON Lines and any other object are read as files are.
_LIST = re.compile(rb"[\xef\xbb\xbf\s]*\[\s*\{")
_ROWS = re.compile(rb'[\xef\xbb\xbf\s]*\{(?:[^\[{}]*"rows"\s*:\s*\[|[^:]*\Z)')


@dataclass(frozen=True, slots=True)
class _Query:
    options: PredictOptions
    reading: ReadOptions
    reading_keys: list[str]


@router.post(
    "/models/{id}/predict",
    response_model=PredictAnswer,
    responses=PREDICT_ANSWERS | problems(404, 413),
    openapi_extra=PREDICT_DOCS,
)
async def predict(request: Request) -> Response:
    """Send JSON rows, or a file as the body. Columns are matched by name, and others ignored.

    A file is CSV, a workbook, JSON records, JSON Lines, Parquet or Arrow. The `Accept` header
    chooses among JSON, CSV, Parquet and Arrow for the answer.
    """
    scope = request.scope
    services: Services = scope["app"].state.services
    predictions = services.predictions
    query = _parse_query(scope["query_string"])
    model = await kept_model(predictions, scope["path_params"]["id"])
    headers = dict(scope["headers"])
    format = _accepted_format(headers.get(b"accept", b""))
    media_type = headers.get(b"content-type", b"").partition(b";")[0].strip().lower()
    is_json = media_type.endswith((b"/json", b"+json"))
    if media_type in _VAGUE_TYPES:
        request, is_json = await _opens_like_rows(request)
    if not is_json:
        async with saved_upload(request) as (file, _):
            return await _for_file(services, model, file, query, format)
    receive, model = json_receiver(request), await loaded(model)
    start, is_whole = await read_start(receive, short := short_body_bytes(model))
    if _LIST.match(start):
        async with saved_body(request, receive, start, is_whole) as file:
            return await _for_file(services, model, file, query, format)
    if query.reading_keys:
        detail = f"'{query.reading_keys[0]}' says how to read a file, and the body is JSON rows."
        raise InvalidInput("option_has_no_effect", detail)
    if is_whole and len(start) <= short:
        rows = _rows(parse_json(start, services.settings))
        if is_quick(model, len(rows), query.options.needs_contributions):
            if format == "json":
                answer = predictions.for_few_rows(model, rows, query.options)
                return Response(answer, media_type="application/json")
            work = partial(predictions.for_rows, model, rows, query.options, format)
            spooled = work() if format == "csv" else await in_thread(work)
            return _respond(services, model, spooled, format)
    async with saved_body(request, receive, start, is_whole) as body:
        spooled = await services.heavy.run(
            _for_json, services, model, body, query.options, format, loads=model.size
        )
    return _respond(services, model, spooled, format)


@router.get("/models/{id}/effects", response_model=Effects, responses=problems(404, 413))
async def effects(
    services: ServicesDep,
    id: ModelReference,
    column: Annotated[
        list[str] | None, Query(max_length=1_000, description="Only these columns, in full.")
    ] = None,
    limit: Annotated[
        int, Query(ge=1, le=1_000, description="Otherwise: how many of the most important.")
    ] = 20,
) -> Response:
    """What each column, and each pair, adds to the linear predictor, ready to draw."""
    return await heavy_json(services, services.models.effects, id, column or [], limit)


@lru_cache(maxsize=64)
def _parse_query(query_string: bytes) -> _Query:
    given = QueryParams(query_string)
    repeatable = {key: schema.get("type") == "array" for key, schema in QUERY_SCHEMAS.items()}
    check_query(given, repeatable)
    options: dict[str, Any] = {}
    reading: dict[str, Any] = {}
    for key in given:
        value = given.getlist(key) if repeatable[key] else given[key]
        (options if key in PredictOptions.model_fields else reading)[key] = value
    return _Query(validated(PredictOptions, options), validated(ReadOptions, reading), [*reading])


@lru_cache(maxsize=64)
def _accepted_format(accept: bytes) -> AnswerFormat:
    """The first that the client names, unless it names it only to refuse it."""
    for offer in accept.lower().replace(b" ", b"").split(b","):
        media_type, *parameters = offer.split(b";")
        refused = any(parameter.rstrip(b"0.") == b"q=" for parameter in parameters)
        if media_type in _FORMATS and not refused:
            return _FORMATS[media_type]
    return "json"


async def _opens_like_rows(request: Request) -> tuple[Request, bool]:
    """curl calls every body a form. Gives a request that can still be read from its start."""
    waiting = [await request.receive()]
    is_json = bool(_ROWS.match(waiting[0].get("body", b"")))

    async def receive() -> Message:
        return waiting.pop() if waiting else await request.receive()

    return Request(request.scope, receive), is_json


def _rows(document: Any) -> list[Any]:
    """The reader checks each row. Pydantic is asked only to word what is wrong around them."""
    rows = document.get("rows") if type(document) is dict and len(document) == 1 else None
    if type(rows) is list and rows:
        return rows
    if type(document) is not dict or "rows" not in document:
        raise InvalidInput("invalid_request", 'The body must be {"rows": [{"column": value}]}.')
    if type(document["rows"]) is list:
        del document["rows"][1:]
    return validated(PredictRequest, document).rows


async def _for_file(
    services: Services, model: ReadyModel, file: SavedBody, query: _Query, format: AnswerFormat
) -> Response:
    work = services.predictions.for_file, model, file, query.reading, query.options, format
    light = False
    if isinstance(file.content, bytes):
        count = file.rows_of_text(short_body_bytes(await loaded(model)))
        light = count is not None and is_quick(model, count, query.options.needs_contributions)
    spooled = await services.heavy.run(*work, light=light, loads=model.size)
    if spooled.predicted:
        await loaded(model)
    return _respond(services, model, spooled, format)


def _for_json(
    services: Services,
    model: ReadyModel,
    body: SavedBody,
    options: PredictOptions,
    format: AnswerFormat,
) -> SpooledAnswer:
    rows = _rows(parse_json(body.read(), services.settings))
    return services.predictions.for_rows(model, rows, options, format)


def _respond(
    services: Services, model: ReadyModel, spooled: SpooledAnswer, format: AnswerFormat
) -> Response:
    services.predictions.count(model, spooled.predicted)
    if format != "json" and spooled.warnings:
        spooled.headers[WARNINGS_HEADER] = _as_header(spooled.warnings)
    return spooled_response(spooled, MEDIA_TYPES[format])


def _as_header(warnings: list[Notice]) -> str:
    """ASCII JSON, short enough for the buffers of common proxies."""
    entries = [json.dumps(notice.model_dump()).replace("\x7f", "\\u007f") for notice in warnings]
    while sum(map(len, entries)) > _HEADER_BYTES:
        entries.pop()
    if more := len(warnings) - len(entries):
        rest = Notice(code="more_warnings", detail=f"{more} more. A JSON answer lists them.")
        entries.append(rest.model_dump_json())
    return f"[{','.join(entries)}]"
