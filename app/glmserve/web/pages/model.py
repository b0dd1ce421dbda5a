"""A model's page, and the parts of it that its script fetches."""

from functools import partial
from typing import Annotated

from fastapi import Query, Request, Response
from starlette.concurrency import run_in_threadpool

from glmserve.api.routing import ServicesDep
from glmserve.errors import NotFound
from glmserve.web.charts.chart import REGULAR
from glmserve.web.charts.model_catalogue import evaluation_charts
from glmserve.web.charts.survival import of_row
from glmserve.web.model_view import relativity_section
from glmserve.web.rendering import GalleryDep, page_router, render_page, svg_response

router = page_router()


@router.get("/models/{reference}")
async def model_page(
    request: Request, services: ServicesDep, gallery: GalleryDep, reference: str
) -> Response:
    gallery.studio.start()
    view = await gallery.view(reference)
    model = view.summary

    def page() -> Response:
        named = services.names.get(model.name) if model.name else None
        sources = {name: _plot_address(model.id, name) for name in view.charts}
        return render_page(request, "model.html", 200, **view.context, named=named, sources=sources)

    return await run_in_threadpool(page)


@router.get("/models/{reference}/threshold")
def at_threshold(
    request: Request,
    services: ServicesDep,
    reference: str,
    threshold: Annotated[float, Query(ge=0, le=1)],
) -> Response:
    """The parts of a model's page that its slider changes."""
    model_id = services.models.summary(reference).id
    report = services.models.report(model_id, threshold)
    return render_page(
        request,
        "threshold.html",
        report=report,
        chart=evaluation_charts(report)["confusion_matrix"],
        source=f"{_plot_address(model_id, 'confusion_matrix')}?threshold={threshold}",
    )


@router.get("/models/{reference}/survival.svg")
async def survival_of_row(
    gallery: GalleryDep, reference: str, hazard_ratio: Annotated[float, Query(ge=0, le=1e300)]
) -> Response:
    """For a row of the prediction form, whose prediction is `hazard_ratio`."""
    view = await gallery.view(reference)
    if (baseline := view.behaviour.baseline_hazard) is None:
        raise NotFound("plot_not_found", "Only a Cox model has a curve of survival.")
    target = view.summary.target
    return svg_response(await gallery.studio.draw(REGULAR, of_row, target, *baseline, hazard_ratio))


@router.get("/models/{reference}/relativities")
async def relativities(
    request: Request, services: ServicesDep, gallery: GalleryDep, reference: str
) -> Response:
    """The part of a model's page that needs its training rows."""
    view = await gallery.view(reference)
    section = await relativity_section(services, view)
    page = partial(render_page, request, "relativities.html", 200, **view.context, **section)
    return await run_in_threadpool(page)


def _plot_address(model_id: str, name: str) -> str:
    return f"/api/v1/models/{model_id}/plots/{name}.svg"
