"""The start page, and the pages that show a dataset or a job."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Annotated, Literal
from urllib.parse import quote, urlencode

from fastapi import Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from glmserve.api.routing import ServicesDep
from glmserve.errors import InvalidInput, NotFound
from glmserve.ingest.builtins import BUILT_IN_NAMES
from glmserve.ingest.corrections import NO_CHANGE, starting_options
from glmserve.json_types import Page
from glmserve.schemas.dataset import ReadOptions
from glmserve.schemas.spec import Share, Spec
from glmserve.services.bundle import Services
from glmserve.services.datasets import StoredProfile
from glmserve.web.charts import dataset_catalogue
from glmserve.web.charts.chart import REGULAR
from glmserve.web.charts.labels import short_names
from glmserve.web.charts.training import live_loss
from glmserve.web.form_fields import field_groups, short_spec, values_by_path
from glmserve.web.rendering import GalleryDep, PageNumber, page_router, render_page, svg_response

_RECENT_MODELS = 5
_PREVIEW_ROWS = 5
_PREVIEW_COLUMNS = 30
_PREVIEW_WIDTH = 40
_COLUMNS_A_PAGE = 12
_LEADING = ("features.exclude", "family", "name")

router = page_router()
_fields = cache(field_groups)


Loss = Annotated[float, Field(ge=-1e300, le=1e300)]


@router.get("/")
def home(request: Request, services: ServicesDep, gallery: GalleryDep) -> Response:
    gallery.studio.start()
    models = services.models.page(0, _RECENT_MODELS).items
    return render_page(
        request,
        "home.html",
        built_ins=BUILT_IN_NAMES,
        read_fields=_fields(ReadOptions)[""],
        models=models,
        live=services.models.live_among(models),
    )


@router.get("/datasets/{dataset_id}")
async def dataset_page(
    request: Request,
    services: ServicesDep,
    gallery: GalleryDep,
    dataset_id: str,
    target: str | None = None,
    again: str | None = None,
) -> Response:
    """`again` is a job, whose options the training form starts from."""
    gallery.studio.start()
    dataset = await run_in_threadpool(services.datasets.get, dataset_id)
    job = await run_in_threadpool(services.jobs.get, again) if again else None
    preview = dataset.columns[:_PREVIEW_COLUMNS]
    light = dataset_id in BUILT_IN_NAMES
    return await run_in_threadpool(
        render_page,
        request,
        "dataset.html",
        dataset=dataset,
        target=target or dataset.default_target,
        rows=await services.heavy.run(_preview, services, dataset_id, light=light),
        preview=preview,
        headings=short_names([column.name for column in preview], _PREVIEW_WIDTH),
        read_fields=_fields(ReadOptions)[""],
        spec_fields=_fields(Spec, ("dataset", "target", "precedent", "text_classes"), _LEADING),
        options=values_by_path(short_spec(job.spec)) if job else {},
        warnings=[warning for warning in dataset.warnings if warning.code != NO_CHANGE.code],
        given=starting_options(dataset.reading),
    )


def _preview(services: Services, dataset_id: str) -> list[list[str | None]]:
    rows = services.datasets.rows(dataset_id, 0, _PREVIEW_ROWS).rows
    columns = islice(zip(*(row.values() for row in rows), strict=True), _PREVIEW_COLUMNS)
    return [list(row) for row in zip(*map(_told_apart, columns), strict=True)]


def _told_apart(cells: Sequence[object]) -> list[str | None]:
    texts = {
        one: f"{one:.15g}" if isinstance(one, float) else one for one in cells if one is not None
    }
    shortened = dict(zip(texts, short_names(list(texts.values()), _PREVIEW_WIDTH), strict=True))
    return [shortened.get(one) for one in cells]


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
    request: Request,
    services: ServicesDep,
    job_id: str,
    then: Literal["model", "name"] | None = None,
) -> Response:
    """With `then`, a job that has succeeded leads straight to its model, or to its name."""
    job = services.jobs.get(job_id)
    model = None
    with suppress(NotFound):
        model = services.models.summary(job.model_id) if job.model_id else None
    if model and then:
        to_name = then == "name" and model.name
        return RedirectResponse(f"/names/{model.name}" if to_name else f"/models/{model.id}", 303)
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
