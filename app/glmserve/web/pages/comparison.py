"""Models side by side."""

from dataclasses import replace
from string import ascii_uppercase
from typing import Annotated
from urllib.parse import urlencode

from fastapi import Query, Request, Response
from starlette.concurrency import run_in_threadpool

from glmserve.errors import InvalidInput
from glmserve.web import comparing
from glmserve.web.charts.colours import PALETTE
from glmserve.web.charts.model_catalogue import comparison_charts
from glmserve.web.comparing import Entrant
from glmserve.web.gallery import Gallery, chart_named
from glmserve.web.rendering import GalleryDep, page_router, render_page, svg_response
from glmserve.web.wording import method_name, model_title

_MOST_MODELS = len(PALETTE)

References = Annotated[list[str], Query(alias="model", default_factory=list, max_length=100)]

router = page_router()


@router.get("/compare")
async def comparison_page(
    request: Request, gallery: GalleryDep, references: References
) -> Response:
    entrants = await _line_up(gallery, references)
    return await run_in_threadpool(_page, request, entrants)


def _page(request: Request, entrants: list[Entrant]) -> Response:
    caveat = comparing.caveat(entrants)
    charts = comparison_charts([entrant.extract for entrant in entrants])
    query = urlencode([("model", entrant.model.id) for entrant in entrants])
    return render_page(
        request,
        "comparison.html",
        entrants=entrants,
        caveat=caveat,
        warnings=comparing.warnings_by_text(entrants),
        scores=comparing.score_rows(entrants, is_ranked=caveat is None),
        differences=comparing.spec_differences(entrants),
        charts=charts,
        sources={name: f"/compare/plots/{name}.svg?{query}" for name in charts},
    )


@router.get("/compare/plots/{name}.svg")
async def comparison_plot(gallery: GalleryDep, name: str, references: References) -> Response:
    entrants = await _line_up(gallery, references)
    extracts = [entrant.extract for entrant in entrants]
    chart = chart_named(comparison_charts(extracts), name)
    key = (*(entrant.model.id for entrant in entrants), name)
    return svg_response(await gallery.picture(key, chart, extracts))


async def _line_up(gallery: Gallery, references: list[str]) -> list[Entrant]:
    refusal = InvalidInput(
        "invalid_request", f"Choose from 2 to {_MOST_MODELS} different models to compare."
    )
    if len(references) > _MOST_MODELS:
        raise refusal
    views = {view.summary.id: view for view in [await gallery.view(one) for one in references]}
    if len(views) < 2:
        raise refusal
    entrants = []
    for letter, view in zip(ascii_uppercase, views.values(), strict=False):
        model, training = view.summary, view.training
        if training is None:
            detail = f"'{model_title(model)}' was imported, so it has no scores to compare."
            raise InvalidInput("imported_model", detail)
        label = f"{letter}: {model_title(model) if model.name else method_name(model)}"
        entrants.append(
            Entrant(model, replace(training.extract, label=label), training.test_values_digest)
        )
    return entrants
