"""How /docs shows the prediction routes, which read their requests themselves."""

from typing import Any

from pydantic import BaseModel

from glmserve.api.examples import EXAMPLE_MODEL, HOUSE, example
from glmserve.api.uploads import BINARY, FILE_DOCS
from glmserve.json_schema import alternatives, inlined_schema
from glmserve.schemas.dataset import ReadOptions
from glmserve.schemas.inference_protocol import InferRequest
from glmserve.schemas.prediction import MEDIA_TYPES, PredictOptions, PredictRequest

WARNINGS_HEADER = "Glmserve-Warnings"

# A file is read by the model's column types, so they can't be overridden.
QUERY_SCHEMAS: dict[str, dict[str, Any]] = {
    name: schema
    for options in (PredictOptions, ReadOptions)
    for name, schema in options.model_json_schema()["properties"].items()
    if name != "column_type"
}

_CSV_EXAMPLE = f"{','.join(HOUSE)}\n{','.join(map(str, HOUSE.values()))}\n"
_TENSORS = [
    {"name": name, "datatype": "FP64", "shape": [1], "data": [value]}
    for name, value in HOUSE.items()
]


def _path_parameter(name: str, description: str, value: str) -> dict[str, Any]:
    place = {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
    return {**place, "description": description, "examples": example(value)}


def _query_parameter(name: str, schema: dict[str, Any]) -> dict[str, Any]:
    prefix = "" if name in PredictOptions.model_fields else "Files only. "
    return {
        "name": name,
        "in": "query",
        "description": prefix + schema.get("description", ""),
        "schema": alternatives(schema)[0],
    }


def _json_body(document: type[BaseModel], value: Any) -> dict[str, Any]:
    return {"application/json": {"schema": inlined_schema(document), "examples": example(value)}}


_MODEL = _path_parameter("model", "A model's id or name, or `name@3`.", EXAMPLE_MODEL)

PREDICT_DOCS = {
    "parameters": [
        _MODEL | {"name": "id"},
        *(_query_parameter(*entry) for entry in QUERY_SCHEMAS.items()),
    ],
    "requestBody": {
        "required": True,
        "content": {
            **_json_body(PredictRequest, {"rows": [HOUSE]}),
            "text/csv": {"schema": {"type": "string"}, "examples": example(_CSV_EXAMPLE)},
            **FILE_DOCS,
        },
    },
}
PREDICT_ANSWERS: dict[int | str, dict[str, Any]] = {
    200: {
        "content": {
            media_type: {"schema": {"type": "string"} if format == "csv" else BINARY}
            for format, media_type in MEDIA_TYPES.items()
            if format != "json"
        },
        "headers": {
            WARNINGS_HEADER: {
                "description": "The warnings of an answer that isn't JSON, as a JSON list.",
                "schema": {"type": "string"},
            }
        },
    }
}
INFER_DOCS = {
    "requestBody": {"required": True, "content": _json_body(InferRequest, {"inputs": _TENSORS})}
}


def protocol_parameters(versioned: bool) -> dict[str, Any]:
    version = _path_parameter("version", "A version of the name.", "1")
    return {"parameters": [_MODEL, version] if versioned else [_MODEL]}
