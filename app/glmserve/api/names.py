"""Routes for named models."""

from typing import Annotated

from fastapi import Body, Path, Query, Response

from glmserve.api.examples import EXAMPLE_MODEL, example
from glmserve.api.problems import problems
from glmserve.api.routing import Paging, ServicesDep, api_router, json_response
from glmserve.json_types import Page
from glmserve.schemas.contents import Promotion, Rollback
from glmserve.schemas.filters import NameFilter
from glmserve.schemas.registry import NamedModel

router = api_router("Names")

Name = Annotated[str, Path(description="A model's name.", openapi_examples=example(EXAMPLE_MODEL))]


class NameQuery(NameFilter, Paging):
    pass


@router.get("/names", response_model=Page[NamedModel])
def list_names(services: ServicesDep, query: Annotated[NameQuery, Query()]) -> Response:
    """In alphabetical order, unless `sort` says otherwise."""
    return json_response(services.names.page(query.offset, query.limit, query))


@router.get("/names/{name}", response_model=NamedModel, responses=problems(404))
def get_name(services: ServicesDep, name: Name) -> Response:
    """Its versions, and which of them is live."""
    return json_response(services.names.get(name))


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
