"""A model's page, and the parts of it that its script fetches."""

from functools import partial
from typing import Annotated

from fastapi import Query, Request, Response
from starlette.concurrency import run_in_threadpool

from glmserve.api.routing import ServicesDep
from glmserve.web.charts.model_catalogue import evaluation_charts
from glmserve.web.model_view import model_sections, relativity_section
from glmserve.web.rendering import GalleryDep, page_router, render_page

router = page_router()


@router.get("/models/{reference}")
def model_page(
    request: Request, services: ServicesDep, gallery: GalleryDep, reference: str
) -> Response:
    gallery.studio.start()
    view = gallery.view(reference)
    model = view.summary
    return render_page(
        request,
        "model.html",
        200,
        **model_sections(services.models, view),
        named=services.names.get(model.name) if model.name else None,
        sources={name: _plot_address(model.id, name) for name in view.charts},
    )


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


@router.get("/models/{reference}/relativities")
async def relativities(
    request: Request, services: ServicesDep, gallery: GalleryDep, reference: str
) -> Response:
    """The part of a model's page that needs its training rows."""
    view = await run_in_threadpool(gallery.view, reference)
    section = await relativity_section(services, view)
    page = partial(render_page, request, "relativities.html", 200, facts=view.facts, **section)
    return await run_in_threadpool(page)


def _plot_address(model_id: str, name: str) -> str:
    return f"/api/v1/models/{model_id}/plots/{name}.svg"
