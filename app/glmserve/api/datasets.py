"""Routes for datasets."""

from typing import Annotated

from fastapi import Body, Path, Query, Request, Response

from glmserve.api import examples
from glmserve.api.examples import example
from glmserve.api.problems import problems
from glmserve.api.routing import ServicesDep, api_router, heavy_json, json_response
from glmserve.api.uploads import FILE_DOCS, saved_upload
from glmserve.ingest.builtins import BUILT_IN_NAMES
from glmserve.json_types import Page
from glmserve.schemas.contents import Rows
from glmserve.schemas.dataset import Dataset, ReadOptions
from glmserve.schemas.filters import DatasetQuery, Offset
from glmserve.schemas.profile import Profile

router = api_router("Datasets")

NAME_LENGTH = 200

AnyDataset = Annotated[
    str,
    Path(
        description="A dataset's id, or the name of a built-in.",
        openapi_examples=example("diabetes"),
    ),
]
UploadedDataset = Annotated[
    str, Path(description="An upload's id. Paste the `id` that `POST /api/v1/datasets` answered.")
]
# The examples' model needs the upload, should they be run again.
SpareDataset = Annotated[
    str,
    Path(
        description="An upload's id. "
        "Paste the `id` that `POST /api/v1/datasets/{id}/reread` answered."
    ),
]

_FILE_BODY = {
    "required": True,
    "content": {
        "text/csv": {"schema": {"type": "string"}, "example": examples.CSV},
        **FILE_DOCS,
        "application/json": {
            "schema": {"type": "array", "items": {"type": "object"}, "minItems": 1},
            "example": [{"area": 80, "price": 310}, {"area": 55, "price": 220}],
        },
    },
}


class UploadOptions(ReadOptions):
    name: str | None = Query(
        None, min_length=1, max_length=NAME_LENGTH, openapi_examples=example("houses")
    )
    """What lists call it. Left out: the file's name."""
    like: str | None = Query(None, min_length=1, max_length=80)
    """A model's id or name. What the file leaves open is read as in that model's own file."""


@router.post(
    "/datasets",
    status_code=201,
    response_model=Dataset,
    responses=problems(404, 413),
    openapi_extra={"requestBody": _FILE_BODY},
)
async def upload_dataset(
    request: Request, services: ServicesDep, options: Annotated[UploadOptions, Query()]
) -> Response:
    """A file, as the body or as the multipart part `file`.

    It is CSV, an Excel or OpenDocument workbook, JSON records, JSON Lines, Parquet or Arrow, and
    may be gzipped. Its content says which.

    `reading` and `warnings` say how it was read; the options override each decision.
    """
    async with saved_upload(request) as (file, file_name):
        name = options.name or (file_name or "upload")[:NAME_LENGTH]
        precedent = None
        if like := options.like:
            light = await services.models.is_light(like)
            precedent = await services.heavy.run(
                services.provenance.precedent_for_inputs, like, light=light
            )
        return _created(*await services.datasets.create(file, name, options, precedent))


@router.get("/datasets", response_model=Page[Dataset], responses=problems(413))
async def list_datasets(services: ServicesDep, query: Annotated[DatasetQuery, Query()]) -> Response:
    """The uploads, and then the built-ins."""
    page = query.offset, query.limit, query
    light = await services.datasets.is_light_page(*page)
    return await heavy_json(services, services.datasets.page, *page, light=light)


@router.get("/datasets/{id}/rows", response_model=Rows, responses=problems(404, 413))
async def get_rows(
    services: ServicesDep,
    id: AnyDataset,
    offset: Offset = 0,
    limit: Annotated[int, Query(ge=1, le=100_000, description="How many to give at most.")] = 100,
) -> Response:
    """The rows as they were read."""
    return await heavy_json(
        services, services.datasets.rows, id, offset, limit, light=id in BUILT_IN_NAMES
    )


@router.get("/datasets/{id}/profile", response_model=Profile, responses=problems(404, 413))
async def get_profile(
    services: ServicesDep,
    id: AnyDataset,
    target: Annotated[str | None, Query(description="The column to predict.")] = None,
) -> Response:
    """Summaries, histograms, correlations, and a spec that can be submitted as it is."""
    return json_response((await services.datasets.profile(id, target)).json)


@router.post(
    "/datasets/{id}/reread",
    status_code=201,
    response_model=Dataset,
    responses=problems(404, 409, 413),
)
async def read_dataset_again(
    services: ServicesDep,
    id: UploadedDataset,
    options: Annotated[ReadOptions, Body(openapi_examples=example({"missing_token": ["-200"]}))],
) -> Response:
    """Reads the uploaded file with other options, as a new dataset. The old one stays."""
    return _created(*await services.datasets.read_again(id, options))


@router.get("/datasets/{id}", response_model=Dataset, responses=problems(404))
def get_dataset(services: ServicesDep, id: AnyDataset) -> Response:
    """Its columns, and how it was read."""
    return json_response(services.datasets.get(id))


@router.delete("/datasets/{id}", status_code=204, responses=problems(404, 409))
def delete_dataset(services: ServicesDep, id: SpareDataset) -> None:
    """Refused while a job needs it. Its models go on predicting."""
    services.datasets.delete(id)


def _created(dataset_id: str, dataset: bytes) -> Response:
    return json_response(dataset, 201, location=f"/datasets/{dataset_id}")
