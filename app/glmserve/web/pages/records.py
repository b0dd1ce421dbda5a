"""The start page, and the pages that show and list datasets, jobs, models and names."""

from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Annotated, Literal
from urllib.parse import quote, urlencode

from fastapi import Depends, Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from glmserve.api.routing import ServicesDep
from glmserve.errors import InvalidInput, NotFound
from glmserve.ingest.builtins import BUILT_IN_NAMES
from glmserve.json_types import Page
from glmserve.schemas.dataset import ReadOptions
from glmserve.schemas.spec import Share, Spec
from glmserve.services.bundle import Services
from glmserve.services.datasets import StoredProfile
from glmserve.web.charts import dataset_catalogue
from glmserve.web.charts.chart import REGULAR
from glmserve.web.charts.training import live_loss
from glmserve.web.drift_view import drift_view
from glmserve.web.form_fields import field_groups, short_spec, values_by_path
from glmserve.web.rendering import GalleryDep, PageNumber, page_router, render_page, svg_response

_PAGE_SIZE = 25
_RECENT_MODELS = 5
_PREVIEW_ROWS = 5
_PREVIEW_COLUMNS = 30
_COLUMNS_A_PAGE = 12

router = page_router()
_fields = cache(field_groups)


async def _offset(page: PageNumber = 1) -> int:
    return (page - 1) * _PAGE_SIZE


PageStart = Annotated[int, Depends(_offset)]
Loss = Annotated[float, Field(ge=-1e300, le=1e300)]


@router.get("/")
def home(request: Request, services: ServicesDep, gallery: GalleryDep) -> Response:
    gallery.studio.start()
    return render_page(
        request,
        "home.html",
        built_ins=BUILT_IN_NAMES,
        read_fields=_fields(ReadOptions)[""],
        models=services.models.page(0, _RECENT_MODELS).items,
    )


@router.get("/datasets/{dataset_id}")
async def dataset_page(
    request: Request,
    services: ServicesDep,
    gallery: GalleryDep,
    dataset_id: str,
    target: str | None = None,
    corrects: str | None = None,
    again: str | None = None,
) -> Response:
    """`corrects` is the dataset that this one is another reading of.

    `again` is a job, whose options the training form starts from.
    """
    gallery.studio.start()
    dataset = await run_in_threadpool(services.datasets.get, dataset_id)
    job = await run_in_threadpool(services.jobs.get, again) if again else None
    light = dataset_id in BUILT_IN_NAMES
    return await run_in_threadpool(
        render_page,
        request,
        "dataset.html",
        dataset=dataset,
        target=target or dataset.default_target,
        rows=await services.heavy.run(_preview, services, dataset_id, light=light),
        preview=dataset.columns[:_PREVIEW_COLUMNS],
        read_fields=_fields(ReadOptions)[""],
        spec_fields=_fields(Spec, ("dataset", "target")),
        options=values_by_path(short_spec(job.spec)) if job else {},
        corrects=corrects,
    )


def _preview(services: Services, dataset_id: str) -> list[list[object]]:
    rows = services.datasets.rows(dataset_id, 0, _PREVIEW_ROWS).rows
    return [list(islice(row.values(), _PREVIEW_COLUMNS)) for row in rows]


@router.get("/datasets/{dataset_id}/exploration")
async def exploration(
    request: Request,
    services: ServicesDep,
    dataset_id: str,
    target: str | None = None,
    page: PageNumber = 1,
) -> Response:
    """The part of a dataset's page that needs its profile."""
    stored = await services.datasets.profile(dataset_id, target or None)
    return await run_in_threadpool(_exploration, request, stored, dataset_id, target, page)


def _exploration(
    request: Request, stored: StoredProfile, dataset_id: str, target: str | None, page: int
) -> Response:
    profile = stored.parsed
    offset, total = (page - 1) * _COLUMNS_A_PAGE, len(profile.columns)
    positions = range(total)[offset : offset + _COLUMNS_A_PAGE]
    overview = dataset_catalogue.overview_charts(profile)
    shapes = dataset_catalogue.target_charts(profile.target)
    histograms = dataset_catalogue.column_charts(profile, positions)
    query = f"?{urlencode({'target': target})}" if target else ""
    return render_page(
        request,
        "exploration.html",
        profile=profile,
        page=Page(items=list(positions), total=total, offset=offset, limit=_COLUMNS_A_PAGE),
        overview=overview,
        shapes=shapes,
        histograms=histograms,
        sources={
            name: f"/api/v1/datasets/{quote(dataset_id)}/plots/{name}.svg{query}"
            for name in overview | shapes | histograms
        },
    )


@router.get("/jobs/{job_id}")
def job_page(
    request: Request, services: ServicesDep, job_id: str, then: Literal["model"] | None = None
) -> Response:
    """With `then=model`, a job that has succeeded leads straight to its model."""
    job = services.jobs.get(job_id)
    model = None
    with suppress(NotFound):
        model = services.models.summary(job.model_id) if job.model_id else None
    if model and then:
        return RedirectResponse(f"/models/{model.id}", 303)
    return render_page(request, "job.html", job=job, model=model, size=REGULAR)


@router.get("/jobs/{job_id}/loss.svg")
async def loss_so_far(
    gallery: GalleryDep,
    progress: Annotated[list[Share], Query(default_factory=list, max_length=200)],
    loss: Annotated[list[Loss], Query(default_factory=list, max_length=200)],
) -> Response:
    """A job keeps only its latest loss, so the page sends those that it has heard."""
    if len(progress) != len(loss):
        raise InvalidInput("invalid_request", "Give one loss for each progress.")
    return svg_response(await gallery.studio.draw(REGULAR, live_loss, progress, loss))


@router.get("/datasets")
async def dataset_list(request: Request, services: ServicesDep, start: PageStart) -> Response:
    light = await services.datasets.is_light_page(start, _PAGE_SIZE)
    page = await services.heavy.run(_listed_datasets, services, start, light=light)
    return await run_in_threadpool(render_page, request, "datasets.html", page=page)


def _listed_datasets(services: Services, start: int) -> Page[dict[str, object]]:
    page = services.datasets.page(start, _PAGE_SIZE)
    shown = {"id", "name", "rows", "created_at"}
    items = [one.model_dump(include=shown) | {"width": len(one.columns)} for one in page.items]
    return Page(items=items, total=page.total, offset=page.offset, limit=page.limit)


@router.get("/jobs")
def job_list(request: Request, services: ServicesDep, start: PageStart) -> Response:
    return render_page(request, "jobs.html", page=services.jobs.page(start, _PAGE_SIZE))


@router.get("/models")
def model_list(
    request: Request, services: ServicesDep, start: PageStart, dataset: str | None = None
) -> Response:
    models = services.models.page(start, _PAGE_SIZE, dataset)
    return render_page(request, "models.html", page=models, dataset=dataset)


@router.get("/names")
def name_list(request: Request, services: ServicesDep, start: PageStart) -> Response:
    return render_page(request, "names.html", page=services.names.page(start, _PAGE_SIZE))


@router.get("/names/{name}")
def version_list(request: Request, services: ServicesDep, start: PageStart, name: str) -> Response:
    versions = services.models.page(start, _PAGE_SIZE, name=name)
    named, drift = services.names.get(name), drift_view(services, name)
    return render_page(request, "name.html", named=named, page=versions, drift=drift)
