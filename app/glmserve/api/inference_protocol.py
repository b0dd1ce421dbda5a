"""The Open Inference Protocol (v2, REST), as KServe, Triton and MLServer clients speak it."""

import re
from collections.abc import Callable
from typing import Any

import orjson
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from glmserve.api.bodies import json_receiver, parse_json, read_start
from glmserve.api.prediction_docs import INFER_DOCS, protocol_parameters
from glmserve.api.routing import ServicesDep, json_response, spooled_response
from glmserve.api.shortcut import is_quick, kept_model, loaded, short_body_bytes
from glmserve.api.uploads import saved_body
from glmserve.api.validation import validated
from glmserve.drift.tally import RowTally
from glmserve.errors import InvalidInput
from glmserve.prediction.binary_tensors import fill_binary_inputs, take_binary_outputs
from glmserve.prediction.tensors import (
    as_columns,
    input_metadata,
    output_metadata,
    output_tensors,
    tensor_rows,
)
from glmserve.schemas.inference_protocol import (
    InferAnswer,
    InferRequest,
    ModelMetadata,
    ModelReady,
    ProtocolError,
    ServerLive,
    ServerMetadata,
    ServerReady,
)
from glmserve.schemas.prediction import PredictOptions
from glmserve.services.bundle import Services
from glmserve.services.model_cache import ReadyModel
from glmserve.services.transit import SavedBody, SpooledAnswer, spooled

_JSON_LENGTH = "Inference-Header-Content-Length"
_STRING_OR_NAN = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|NaN', re.DOTALL)


def _errors(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": ProtocolError} for status in statuses}


router = APIRouter(
    prefix="/v2", tags=["Open Inference Protocol"], responses=_errors(401, 403, 422, 503)
)


async def infer(request: Request) -> Response:
    """Predictions, with probabilities for a classifier. Tensors may be JSON or binary."""
    services: Services = request.app.state.services
    model = await _model(request)
    asked = services, model, request.path_params["model"], request.headers.get(_JSON_LENGTH)
    try:
        receive = json_receiver(request)
        start, is_whole = await read_start(receive, short := short_body_bytes(model))
        if is_whole and len(start) <= short:
            parsed = _parse(services, start, asked[-1])
            if is_quick(model, parsed.inputs[0].shape[0]):
                pieces, headers, predicted = _answer(*asked, parsed)
                services.predictions.count(model, predicted)
                return Response(b"".join(pieces), 200, headers, _media_type(headers))
        async with saved_body(request, receive, start, is_whole) as body:
            answer = await services.heavy.run(_answer_large, *asked, body, loads=model.size)
        services.predictions.count(model, answer.predicted)
        return spooled_response(answer, _media_type(answer.headers))
    except InvalidInput as error:
        # The protocol's status for bad input.
        error.status = 400
        raise


async def model_metadata(request: Request) -> Response:
    """The inputs, in the order that a matrix must have, and the outputs."""
    model, versions = await _model(request), []
    if model.name is not None:
        named = await run_in_threadpool(request.app.state.services.names.get, model.name)
        versions = [str(entry.version) for entry in reversed(named.versions)]
    predictor = model.scorer.predictor
    inputs = await run_in_threadpool(input_metadata, predictor)
    name, outputs = model.name or model.id, output_metadata(predictor)
    return json_response(
        ModelMetadata(name=name, versions=versions, inputs=inputs, outputs=outputs)
    )


async def model_ready(request: Request) -> Response:
    """A stored model is always ready. Asking loads it."""
    model = await _model(request)
    return json_response(ModelReady(name=model.name or model.id))


def _add_model_route(
    method: str, ending: str, endpoint: Callable[..., Any], answer: type[BaseModel]
) -> None:
    """Each route is there twice: for what a name serves, and for one of its versions."""
    has_body = method == "POST"
    for version, suffix in (("", ""), ("/versions/{version}", "_by_version")):
        router.add_api_route(
            f"/models/{{model}}{version}{ending}",
            endpoint,
            methods=[method],
            name=endpoint.__name__ + suffix,
            response_model=answer,
            responses=_errors(400, 404, 413) if has_body else _errors(404),
            openapi_extra=protocol_parameters(bool(version)) | (INFER_DOCS if has_body else {}),
        )


_add_model_route("POST", "/infer", infer, InferAnswer)
_add_model_route("GET", "", model_metadata, ModelMetadata)
_add_model_route("GET", "/ready", model_ready, ModelReady)


@router.get("")
@router.get("/", include_in_schema=False)
async def server_metadata(request: Request) -> ServerMetadata:
    """The server's name and version."""
    return ServerMetadata(version=request.app.version)


@router.get("/health/live")
async def server_live() -> ServerLive:
    """The process answers."""
    return ServerLive()


@router.get("/health/ready")
async def server_ready(services: ServicesDep) -> ServerReady:
    """The models can be reached."""
    await services.predictions.check_database()
    return ServerReady()


async def _model(request: Request) -> ReadyModel:
    reference = request.path_params["model"]
    if (version := request.path_params.get("version")) is not None:
        reference += f"@{version}"
    return await loaded(await kept_model(request.app.state.services.predictions, reference))


def _media_type(headers: dict[str, str]) -> str:
    return "application/octet-stream" if _JSON_LENGTH in headers else "application/json"


def _parse(services: Services, body: bytes, json_length: str | None) -> InferRequest:
    binary = memoryview(b"")
    if json_length is not None:
        if not re.fullmatch("[0-9]{1,18}", json_length) or int(json_length) > len(body):
            detail = f"{_JSON_LENGTH} must be the length of the JSON that the body starts with."
            raise InvalidInput("invalid_request", detail)
        body, binary = body[: int(json_length)], memoryview(body)[int(json_length) :]
    if b"NaN" in body:
        # NaN is the only gap that a client's array of floats can hold, and JSON has none.
        body = _STRING_OR_NAN.sub(lambda found: found[1] or b"null", body)
    asked = validated(InferRequest, parse_json(body, services.settings))
    fill_binary_inputs(asked.inputs, binary)
    return asked


def _answer_large(
    services: Services, model: ReadyModel, name: str, json_length: str | None, body: SavedBody
) -> SpooledAnswer:
    asked = _parse(services, body.read(), json_length)
    pieces, headers, predicted = _answer(services, model, name, json_length, asked)
    answer = spooled(services.settings, *pieces)
    answer.headers, answer.predicted = headers, predicted
    return answer


def _answer(
    services: Services, model: ReadyModel, name: str, json_length: str | None, asked: InferRequest
) -> tuple[list[bytes], dict[str, str], RowTally | None]:
    """The pieces of the body, its headers, and the rows to count."""
    parameters = asked.parameters or {}
    known = {
        key: parameters[key] for key in ("threshold", "interval", "trial") if key in parameters
    }
    predictor = model.scorer.predictor
    fields, warnings, predicted = services.predictions.as_fields(
        model, tensor_rows(asked.inputs, predictor), validated(PredictOptions, known)
    )
    wanted = [output.name for output in asked.outputs or []]
    answer: dict[str, Any] = {"model_name": name}
    if model.version is not None:
        answer["model_version"] = str(model.version)
    if asked.id is not None:
        answer["id"] = asked.id
    if warnings:
        listed = orjson.dumps([notice.model_dump() for notice in warnings])
        answer["parameters"] = {"warnings": listed.decode()}
    outputs = output_tensors(predictor, fields, wanted)
    if parameters.get("content_type") == "pd" and not wanted:
        outputs = as_columns(outputs)  # MLServer's pandas codec flattens each into one column.
    # tritonclient asks for binary outputs unbidden, and then gives labels as bytes and not as text.
    binary = [] if json_length is None else take_binary_outputs(outputs, asked)
    head = orjson.dumps(answer | {"outputs": outputs})
    return [head, *binary], {_JSON_LENGTH: str(len(head))} if binary else {}, predicted
