"""The lists of datasets, jobs, models and names, and a name's page."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Query, Request, Response
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from glmserve.api.routing import ServicesDep
from glmserve.json_types import Item, Page
from glmserve.schemas.filters import DatasetFilter, JobFilter, ModelFilter, NameFilter
from glmserve.services.bundle import Services
from glmserve.web.drift_view import drift_view
from glmserve.web.rendering import PageNumber, page_router, render_page
from glmserve.web.wording import dataset_title

_PAGE_SIZE = 25
_CHOICES = 100

router = page_router()


class _Paged(BaseModel):
    page: PageNumber = 1

    @property
    def offset(self) -> int:
        return (self.page - 1) * _PAGE_SIZE


class _Datasets(DatasetFilter, _Paged):
    pass


class _Jobs(JobFilter, _Paged):
    pass


class _Models(ModelFilter, _Paged):
    pass


class _Names(NameFilter, _Paged):
    pass


def _page(
    read: Callable[[int, int, Any], Page[Item]], wanted: _Paged, size: int = _PAGE_SIZE
) -> Page[Item]:
    """The last page stands in for one that deletions have emptied."""
    page = read(wanted.offset, size, wanted)
    if page.items or not page.total:
        return page
    return read((page.total - 1) // size * size, size, wanted)


@router.get("/datasets")
async def dataset_list(
    request: Request, services: ServicesDep, wanted: Annotated[_Datasets, Query()]
) -> Response:
    return await _render_datasets(request, services, "datasets.html", wanted, _PAGE_SIZE)


@router.get("/dataset-choices")
async def dataset_choices(request: Request, services: ServicesDep) -> Response:
    """The latest datasets, as the options of a picker."""
    return await _render_datasets(request, services, "dataset_choices.html", _Datasets(), _CHOICES)


async def _render_datasets(
    request: Request, services: Services, template: str, wanted: _Datasets, size: int
) -> Response:
    light = await services.datasets.is_light_page(wanted.offset, size, wanted)
    page = await services.heavy.run(_listed_datasets, services, wanted, size, light=light)
    return await run_in_threadpool(render_page, request, template, page=page, wanted=wanted)


def _listed_datasets(services: Services, wanted: _Datasets, size: int) -> Page[dict[str, object]]:
    page = _page(services.datasets.page, wanted, size)
    shown = {"id", "rows", "created_at", "correction"}
    items = [
        one.model_dump(include=shown) | {"title": dataset_title(one), "width": len(one.columns)}
        for one in page.items
    ]
    return Page(items=items, total=page.total, offset=page.offset, limit=page.limit)


@router.get("/jobs")
def job_list(
    request: Request, services: ServicesDep, wanted: Annotated[_Jobs, Query()]
) -> Response:
    return render_page(request, "jobs.html", page=_page(services.jobs.page, wanted), wanted=wanted)


@router.get("/models")
def model_list(
    request: Request, services: ServicesDep, wanted: Annotated[_Models, Query()]
) -> Response:
    page = _page(services.models.page, wanted)
    live = services.models.live_among(page.items)
    return render_page(request, "models.html", page=page, wanted=wanted, live=live)


@router.get("/names")
def name_list(
    request: Request, services: ServicesDep, wanted: Annotated[_Names, Query()]
) -> Response:
    page = _page(services.names.page, wanted)
    return render_page(request, "names.html", page=page, wanted=wanted)


@router.get("/names/{name}")
def name_page(request: Request, services: ServicesDep, name: str, page: PageNumber = 1) -> Response:
    named, drift = services.names.get(name), drift_view(services, name)
    versions = _page(services.models.page, _Models(name=name, page=page))
    return render_page(request, "name.html", named=named, page=versions, drift=drift)
