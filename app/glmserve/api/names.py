"""Routes for named models."""

from typing import Annotated

from fastapi import Body, Path, Query, Request, Response

from glmserve.api.examples import EXAMPLE_MODEL, ON_UPLOAD, example
from glmserve.api.jobs import IdempotencyKey, Wait, accepted
from glmserve.api.problems import problems
from glmserve.api.routing import ServicesDep, api_router, heavy_json, json_response
from glmserve.json_types import Page
from glmserve.schemas.comparison import VersionComparison
from glmserve.schemas.contents import Promotion, Retraining, Rollback
from glmserve.schemas.filters import NameQuery
from glmserve.schemas.job import Job
from glmserve.schemas.registry import NamedModel

router = api_router("Names")

Name = Annotated[str, Path(description="A model's name.", openapi_examples=example(EXAMPLE_MODEL))]


@router.get("/names", response_model=Page[NamedModel])
def list_names(services: ServicesDep, query: Annotated[NameQuery, Query()]) -> Response:
    """In alphabetical order, unless `sort` says otherwise."""
    return json_response(services.names.page(query.offset, query.limit, query))


@router.get("/names/{name}", response_model=NamedModel, responses=problems(404))
def get_name(services: ServicesDep, name: Name) -> Response:
    """Its versions, and which of them is live."""
    return json_response(services.names.get(name))


@router.post(
    "/names/{name}/retrain",
    status_code=202,
    response_model=Job,
    responses=problems(404, 409, 413, 429),
)
async def retrain(
    request: Request,
    services: ServicesDep,
    name: Name,
    body: Annotated[Retraining, Body(openapi_examples=example(ON_UPLOAD))],
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Trains the live version's spec on this dataset, read as that version's own file was.

    The job adds a version, which is not promoted. Its `comparison` says whether it should be.
    """
    job = await services.jobs.retrain(name, body.dataset, idempotency_key)
    return await accepted(request, services, job, wait)


@router.get(
    "/names/{name}/comparison", response_model=VersionComparison, responses=problems(404, 413)
)
async def compare_with_live(
    services: ServicesDep,
    name: Name,
    version: Annotated[
        int | None, Query(ge=1, lt=10**9, description="Left out: the newest.")
    ] = None,
    model: Annotated[
        str | None, Query(description="A version's id, in place of its number.")
    ] = None,
    dataset: Annotated[
        str | None, Query(description="Labelled rows. Left out: the newer version's dataset.")
    ] = None,
) -> Response:
    """Scores a version beside the live one, on rows that neither was trained on."""
    return await heavy_json(services, services.comparisons.compare, name, version, model, dataset)


@router.post("/names/{name}/promote", response_model=NamedModel, responses=problems(404, 409, 413))
def promote_version(
    services: ServicesDep,
    name: Name,
    promotion: Annotated[Promotion, Body(openapi_examples=example({"version": 2}))],
) -> Response:
    """Makes the name serve this version, in every process, unless that would break its clients."""
    return json_response(services.names.promote(name, **dict(promotion)))


@router.post("/names/{name}/rollback", response_model=NamedModel, responses=problems(404, 409, 413))
def roll_back(
    services: ServicesDep,
    name: Name,
    rollback: Annotated[
        Rollback,
        Body(default_factory=Rollback, openapi_examples=example({"expected_live_version": 2})),
    ],
) -> Response:
    """Undoes the latest promotion. Doing it again undoes the one before."""
    return json_response(services.names.rollback(name, **dict(rollback)))
