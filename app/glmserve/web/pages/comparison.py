"""Models side by side."""

import asyncio
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Annotated
from urllib.parse import urlencode

from fastapi import Query, Request, Response

from glmserve.errors import InvalidInput
from glmserve.schemas.model import ModelFacts
from glmserve.schemas.registry import ModelSummary
from glmserve.schemas.report import Report, Scores
from glmserve.web.charts.chart import Charts
from glmserve.web.charts.colours import PALETTE
from glmserve.web.charts.model_catalogue import comparison_charts
from glmserve.web.gallery import Gallery, chart_named
from glmserve.web.rendering import GalleryDep, page_router, render_page, svg_response
from glmserve.web.wording import coefficient_columns, method_name, model_title

_MOST_MODELS = len(PALETTE)
_LOWER_IS_BETTER = {"mse", "rmse", "mae", "deviance", "pinball", "log_loss"}
_OF_ONE_LOSS = {"deviance", "pinball", "pseudo_r2"}

References = Annotated[list[str], Query(alias="model", default_factory=list, max_length=100)]

router = page_router()


@dataclass(frozen=True)
class Entrant:
    label: str
    model: ModelSummary
    facts: ModelFacts
    report: Report
    lambdas_scored: int

    @property
    def used_terms(self) -> int:
        if self.facts.terms is not None:
            return len(self.facts.terms)
        columns = coefficient_columns(self.facts).values()
        return len({term for weights in columns for term, weight in weights.items() if weight})


@router.get("/compare")
def comparison_page(request: Request, gallery: GalleryDep, references: References) -> Response:
    entrants, charts = _line_up(gallery, references)
    caveat = _caveat(entrants)
    query = urlencode([("model", entrant.model.id) for entrant in entrants])
    return render_page(
        request,
        "comparison.html",
        entrants=entrants,
        caveat=caveat,
        scores=_scores(entrants, mark_best=caveat is None),
        charts=charts,
        sources={name: f"/compare/plots/{name}.svg?{query}" for name in charts},
    )


@router.get("/compare/plots/{name}.svg")
async def comparison_plot(gallery: GalleryDep, name: str, references: References) -> Response:
    entrants, charts = await asyncio.to_thread(_line_up, gallery, references)
    labels = {entrant.model.id: entrant.label for entrant in entrants}
    return svg_response(await gallery.picture((*labels, name), chart_named(charts, name), labels))


def _line_up(gallery: Gallery, references: list[str]) -> tuple[list[Entrant], Charts]:
    if not 2 <= len(references) <= _MOST_MODELS:
        raise InvalidInput("invalid_request", f"Choose from 2 to {_MOST_MODELS} models to compare.")
    views = {view.summary.id: view for view in map(gallery.view, references)}
    entrants = []
    for letter, view in zip(ascii_uppercase, views.values(), strict=False):
        model = view.summary
        if view.facts is None or view.report is None:
            detail = f"'{model_title(model)}' was imported, so it has no scores to compare."
            raise InvalidInput("imported_model", detail)
        label = f"{letter}: {model_title(model) if model.name else method_name(model)}"
        entrants.append(Entrant(label, model, view.facts, view.report, view.lambdas_scored))
    facts = [entrant.facts for entrant in entrants]
    return entrants, comparison_charts(facts, [entrant.lambdas_scored for entrant in entrants])


def _caveat(entrants: list[Entrant]) -> str | None:
    """Why the scores can't simply be ranked."""
    models = [entrant.facts for entrant in entrants]
    if len({model.spec.target for model in models}) > 1:
        return "These models predict different targets, so their scores can't be ranked."
    if any(model.test_rows_digest is None for model in models):
        return "Not all of these models have test rows, so some scores come from training rows."
    if len({model.test_rows_digest for model in models}) > 1:
        return (
            "These models were tested on different rows, so a gap between their scores may come "
            "from the rows. Train them on one dataset, with the same split."
        )
    if len({(model.positive_class, model.spec.weight_column) for model in models}) > 1:
        return "These models differ in their positive class or row weights, and so do their scores."
    return None


def _scores(entrants: list[Entrant], mark_best: bool) -> dict[str, list[tuple[float | None, bool]]]:
    """For each metric, each model's score and whether it is the best."""
    losses = {
        (
            one.facts.family,
            one.facts.spec.tweedie_power,
            one.facts.spec.quantile,
            one.facts.dispersion,
        )
        for one in entrants
    }
    rows = {}
    for metric in Scores.model_fields:
        values = [getattr(entrant.report.metrics, metric) for entrant in entrants]
        if known := [value for value in values if value is not None]:
            best = min(known) if metric in _LOWER_IS_BETTER else max(known)
            # Each family measures deviance in its own way.
            ranked = mark_best and metric != "share_below"
            ranked &= metric not in _OF_ONE_LOSS or len(losses) == 1
            rows[metric] = [(value, ranked and value == best) for value in values]
    return rows
