"""Routes for stored models."""

from typing import Annotated, Any, Literal

from fastapi import Body, Path, Query, Request, Response

from glmserve.api import examples
from glmserve.api.bodies import json_receiver, parse_json
from glmserve.api.examples import ON_UPLOAD, ModelReference, example
from glmserve.api.problems import problems
from glmserve.api.routing import (
    JsonWork,
    ServicesDep,
    api_router,
    heavy_json,
    json_response,
    spooled_response,
)
from glmserve.api.uploads import saved_body
from glmserve.api.validation import validated
from glmserve.evaluation.relativities import relativities_csv
from glmserve.exports import ExportFormat, SqlDialect
from glmserve.ingest.builtins import BUILT_IN_NAMES
from glmserve.json_types import Page
from glmserve.model.predictor import Predictor
from glmserve.schemas.contents import EvaluationRequest, ImportedModel
from glmserve.schemas.filters import ModelQuery
from glmserve.schemas.fit import CvCurve, History, LambdaPath
from glmserve.schemas.inference import CovarianceChoice, Inference
from glmserve.schemas.model import Model
from glmserve.schemas.registry import ModelSummary
from glmserve.schemas.relativities import Relativities
from glmserve.schemas.report import Report
from glmserve.schemas.spec import NAME_PATTERN
from glmserve.services.bundle import Services
from glmserve.services.transit import SavedBody, SpooledAnswer, spooled
from glmserve.store.documents import to_json
from glmserve.store.schema import new_id

router = api_router("Models")

ReportThreshold = Annotated[
    float | None,
    Query(ge=0, le=1, description="For two classes: the probability from which a row is positive."),
]
Covariance = Annotated[
    CovarianceChoice,
    Query(description="The kind of standard error. `auto` takes the one that suits the model."),
]

_PREDICTOR = {"schema": {"$ref": "#/components/schemas/Predictor"}}
_IMPORT = {
    "required": True,
    "content": {"application/json": _PREDICTOR | {"examples": example(examples.EXPORT)}},
}
_CSV = {"text/csv": {"schema": {"type": "string"}}}
_EXPORTS = {
    "application/json": _PREDICTOR,
    "text/x-python": {"schema": {"type": "string"}},
    "text/plain": {"schema": {"type": "string"}},
    "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
}


@router.get("/models", response_model=Page[ModelSummary])
def list_models(services: ServicesDep, query: Annotated[ModelQuery, Query()]) -> Response:
    """Newest first, unless `sort` says otherwise."""
    return json_response(services.models.page(query.offset, query.limit, query))


@router.post(
    "/models",
    status_code=201,
    response_model=ImportedModel,
    responses=problems(413),
    openapi_extra={"requestBody": _IMPORT},
)
async def import_model(
    request: Request,
    services: ServicesDep,
    name: Annotated[
        str | None,
        Query(pattern=NAME_PATTERN, description="Add it as a version of this name."),
    ] = None,
) -> Response:
    """Stores a JSON export, from this server or another, as a model."""
    model_id = new_id("m")
    async with saved_body(request, json_receiver(request)) as body:
        model = await services.heavy.run(_import, services, body, name, model_id)
    return json_response(model, 201, location=f"/models/{model_id}")


def _import(services: Services, body: SavedBody, name: str | None, model_id: str) -> bytes:
    predictor = validated(Predictor, parse_json(body.read(), services.settings))
    return to_json(services.models.add_imported(predictor, name, model_id))


async def _read(services: Services, work: JsonWork, reference: str, *arguments: Any) -> Response:
    """A wide model's documents can have hundreds of megabytes."""
    light = await services.models.is_light(reference)
    return await heavy_json(services, work, reference, *arguments, light=light)


@router.get("/models/{id}", response_model=Model | ImportedModel, responses=problems(404, 413))
async def get_model(services: ServicesDep, id: ModelReference) -> Response:
    """Its resolved spec, coefficients, scores and warnings. A model never changes."""
    return await _read(services, services.models.describe, id)


@router.get("/models/{id}/history", response_model=History, responses=problems(404, 413))
async def get_history(
    services: ServicesDep,
    id: ModelReference,
    max_points: Annotated[
        int | None,
        Query(
            ge=2,
            lt=2**31,
            description="Thin evenly, keeping the first and the last. Left out: all that is kept.",
        ),
    ] = None,
) -> Response:
    """The loss, the weights and the intercept at the solver's steps."""
    return await _read(services, services.models.history, id, max_points)


@router.get("/models/{id}/path", response_model=LambdaPath, responses=problems(404, 413))
async def get_path(services: ServicesDep, id: ModelReference) -> Response:
    """The coefficients at each lambda."""
    return await _read(services, services.models.document, id, "path")


@router.get("/models/{id}/cv", response_model=CvCurve, responses=problems(404, 413))
async def get_cross_validation(services: ServicesDep, id: ModelReference) -> Response:
    """The cross-validated score at each lambda, and how stable each term is across the folds."""
    return await _read(services, services.models.document, id, "cv")


@router.get("/models/{id}/report", response_model=Report, responses=problems(404, 413))
async def get_report(
    services: ServicesDep, id: ModelReference, threshold: ReportThreshold = None
) -> Response:
    """The evaluation on the test rows."""
    return await _read(services, services.models.report, id, threshold)


@router.get("/models/{id}/inference", response_model=Inference, responses=problems(404, 413))
async def get_inference(
    services: ServicesDep, id: ModelReference, covariance: Covariance = "auto"
) -> Response:
    """Standard errors, p-values and confidence intervals. Refused for a penalised fit."""
    return await _read(services, services.models.inference, id, covariance)


@router.get(
    "/models/{id}/relativities",
    response_model=Relativities,
    responses={200: {"content": _CSV}, **problems(404, 413)},
)
async def get_relativities(
    services: ServicesDep, id: ModelReference, format: Literal["json", "csv"] = "json"
) -> Response:
    """Factors, odds ratios or differences by level and band, against each column's base."""
    light = await services.models.is_light_with_rows(id)
    if format == "json":
        return await heavy_json(services, services.models.relativities, id, light=light)
    answer = await services.heavy.run(_relativities_file, services, id, light=light)
    return spooled_response(answer, "text/csv")


def _relativities_file(services: Services, reference: str) -> SpooledAnswer:
    model = services.models.summary(reference)
    content = relativities_csv(services.models.relativities(model.id))
    return _download(services, model, "-relativities.csv", content)


@router.post("/models/{id}/evaluate", response_model=Report, responses=problems(404, 413))
async def evaluate_model(
    services: ServicesDep,
    id: ModelReference,
    body: Annotated[EvaluationRequest, Body(openapi_examples=example(ON_UPLOAD))],
    threshold: ReportThreshold = None,
) -> Response:
    """The same report on other labelled rows."""
    light = body.dataset in BUILT_IN_NAMES and await services.models.is_light_with_rows(id)
    return await heavy_json(
        services, services.models.evaluate, id, body.dataset, threshold, light=light
    )


@router.get(
    "/models/{id}/export",
    response_class=Response,
    responses={200: {"model": Predictor, "content": _EXPORTS}, **problems(404, 413)},
)
async def export_model(
    services: ServicesDep,
    id: ModelReference,
    format: ExportFormat = "json",
    dialect: Annotated[SqlDialect | None, Query(description="For sql.")] = None,
    probability_of: Annotated[
        str | None, Query(description="For sql: give this class's probability, not the class.")
    ] = None,
) -> Response:
    """The model with its preprocessing, to run elsewhere. `POST /models` takes the JSON form."""
    options = {"format": format, "dialect": dialect, "probability_of": probability_of}
    return spooled_response(*await services.heavy.run(_export, services, id, options))


def _export(
    services: Services, reference: str, options: dict[str, Any]
) -> tuple[SpooledAnswer, str]:
    model = services.models.summary(reference)
    export = services.models.export(model.id, **options)
    return _download(services, model, f".{export.extension}", export.content), export.media_type


def _download(
    services: Services, model: ModelSummary, ending: str, content: bytes
) -> SpooledAnswer:
    stem = f"{model.name}-{model.version}" if model.name else model.id
    answer = spooled(services.settings, content)
    answer.headers["Content-Disposition"] = f'attachment; filename="{stem}{ending}"'
    return answer


@router.delete("/models/{id}", status_code=204, responses=problems(404, 409))
def delete_model(
    services: ServicesDep,
    id: Annotated[
        str,
        Path(
            description="A model's id, `name@3`, or a name that has only one version. "
            "Paste the `id` that `POST /api/v1/models` answered."
        ),
    ],
    force: Annotated[bool, Query(description="Delete a name's only version too.")] = False,
) -> None:
    """A name's live version can be deleted only when it is the last, and with `force`."""
    services.models.delete(id, force)
