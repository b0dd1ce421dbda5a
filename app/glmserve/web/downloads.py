"""The routes that the pages add to the API: each chart as SVG, and the report as one file."""

import asyncio
from base64 import b64encode
from importlib.resources import files
from typing import Annotated, Any

from fastapi import Path, Query, Response
from fastapi.responses import HTMLResponse

from glmserve.api.datasets import AnyDataset
from glmserve.api.examples import ModelReference, example
from glmserve.api.routing import ServicesDep, api_router
from glmserve.errors import InvalidInput
from glmserve.web.charts.dataset_catalogue import charts_for
from glmserve.web.charts.model_catalogue import evaluation_charts
from glmserve.web.gallery import chart_named
from glmserve.web.model_view import relativity_section
from glmserve.web.rendering import (
    DOCUMENT_POLICY,
    GalleryDep,
    render_html,
    security_headers,
    svg_response,
)

Threshold = Annotated[
    float | None, Query(ge=0, le=1, description="Two classes only: for the confusion matrix.")
]
_SVG: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"image/svg+xml": {"schema": {"type": "string"}}}}},
}

router = api_router("Pictures", 404)


def _plot_name(description: str, name: str) -> Any:
    return Path(description=description, openapi_examples=example(name))


@router.get("/models/{id}/plots/{name}.svg", **_SVG)
async def plot_model(
    id: ModelReference,
    name: Annotated[str, _plot_name("An unknown name gets a list of the others.", "coefficients")],
    services: ServicesDep,
    gallery: GalleryDep,
    threshold: Threshold = None,
) -> Response:
    """A chart of the model's page."""
    view = await gallery.view(id)
    if threshold is None:
        return svg_response(await gallery.model_picture(view, name))
    report = await asyncio.to_thread(services.models.report, view.summary.id, threshold)
    if name != "confusion_matrix":
        raise InvalidInput("invalid_request", "threshold only changes the confusion_matrix plot.")
    chart = evaluation_charts(report)[name]
    return svg_response(await gallery.picture((view.summary.id, name, threshold), chart))


@router.get("/datasets/{id}/plots/{name}.svg", **_SVG)
async def plot_dataset(
    id: AnyDataset,
    name: Annotated[str, _plot_name("`column_N` is the Nth column's histogram.", "correlations")],
    services: ServicesDep,
    gallery: GalleryDep,
    target: Annotated[str | None, Query(description="The column to predict.")] = None,
) -> Response:
    """A chart of the dataset's page."""
    profile = await services.datasets.profile(id, target)
    charts = await asyncio.to_thread(lambda: charts_for(profile.parsed, name))
    key = ("dataset", id, target, name)
    return svg_response(await gallery.picture(key, chart_named(charts, name)))


@router.get("/models/{id}/report.html", response_class=HTMLResponse)
async def download_report(
    id: ModelReference, services: ServicesDep, gallery: GalleryDep
) -> Response:
    """The model's page as one HTML file, which needs no server and no network."""
    view = await gallery.view(id)
    pictures = {name: await gallery.model_picture(view, name) for name in view.charts}
    relativities = await relativity_section(services, view)

    def render() -> str:
        return render_html(
            services,
            "report.html",
            **view.context,
            **relativities,
            sources={name: _embedded(svg) for name, svg in pictures.items()},
            style="".join(map(_stylesheet, ("theme", "style", "model"))),
            policy=DOCUMENT_POLICY,
        )

    download = {"Content-Disposition": f'attachment; filename="report-{view.summary.id}.html"'}
    html = await asyncio.to_thread(render)
    return HTMLResponse(html, headers=security_headers(DOCUMENT_POLICY) | download)


def _stylesheet(name: str) -> str:
    return files("glmserve.web").joinpath("static", f"{name}.css").read_text("utf-8")


def _embedded(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
