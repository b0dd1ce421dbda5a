"""What a model's page and its report show.

Making a view reads the whole model, which is heavy work. The view itself is small however many
levels the model has, and a model never changes, so the server keeps it.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import msgspec
import numpy as np

from glmserve.arrays import Floats
from glmserve.errors import InvalidInput, NotFound, TooLarge
from glmserve.json_types import Label
from glmserve.model.families import family_of
from glmserve.model.inputs import Input
from glmserve.model.survival import Survival
from glmserve.prediction.effects import effect_curves
from glmserve.schemas.fit import Candidate
from glmserve.schemas.model import ModelFacts
from glmserve.schemas.prediction import Effects
from glmserve.schemas.registry import ModelSummary
from glmserve.schemas.report import Report
from glmserve.schemas.sketch import Abridgement, Sketch
from glmserve.services.bundle import Services
from glmserve.services.models import Models
from glmserve.store.documents import to_json
from glmserve.web.charts import effect_catalogue, model_catalogue
from glmserve.web.charts.chart import Charts
from glmserve.web.charts.extract import Extract, read_cv, read_path, read_steps
from glmserve.web.summary import drivers, link_in_words, make_up
from glmserve.web.term_sizes import TermSizes
from glmserve.web.term_table import CoefficientTable, coefficient_table, slopes
from glmserve.web.verdict import Tile, headline, verdict

_EFFECT_COLUMNS, _ADDITIVE_COLUMNS = 9, 30
_MOST_CHOICES = 300
_SURVIVAL_TIMES = 300


class Field(NamedTuple):
    """An input on the prediction form."""

    input: Input
    """With the first few of its levels, if they are too many to choose from."""
    level_count: int
    is_required: bool


@dataclass(frozen=True)
class Behaviour:
    """What the predictor tells. An imported model has no more."""

    fields: list[Field]
    """Those that can't be left empty, then the others, strongest first."""
    link: str
    positive_class: Label | None
    has_intervals: bool
    limits: tuple[float | None, float | None]
    """Of its predictions."""
    baseline_hazard: tuple[Floats, Floats] | None
    """A Cox model's: times from 0 to the last, and the cumulative hazard at each."""
    scale: str
    """What its effects are measured in."""
    effect_charts: Charts
    pair_charts: Charts


@dataclass(frozen=True)
class Training:
    """What the record of its training tells."""

    extract: Extract
    test_values_digest: str | None
    has_row_shares: bool
    verdict: str
    headline: list[Tile]
    make_up: str
    drivers: dict[str, str]
    link_in_words: str
    idle: list[str]
    """The columns that it was given, and has no weight for."""
    coefficients: CoefficientTable | None
    slopes: dict[str, str]
    forms: list[Candidate]
    """Those that an additive model was chosen from, the chosen one first."""
    evaluation_charts: Charts
    balance_charts: Charts
    term_charts: Charts
    lambda_charts: Charts
    solver_charts: Charts


@dataclass(frozen=True)
class ModelView:
    summary: ModelSummary
    behaviour: Behaviour
    training: Training | None

    @property
    def has_relativities(self) -> bool:
        family = family_of(self.summary.family, self.summary)
        return self.training is not None and not family.has_output_per_class

    @property
    def charts(self) -> Charts:
        charts = self.behaviour.effect_charts | self.behaviour.pair_charts
        if own := self.training:
            charts |= own.term_charts | own.evaluation_charts | own.balance_charts
            charts |= own.lambda_charts | own.solver_charts
        return charts

    @property
    def context(self) -> dict[str, object]:
        """For the templates."""
        extract = self.training and self.training.extract
        return {
            "view": self,
            "model": self.summary,
            "behaviour": self.behaviour,
            "training": self.training,
            "facts": extract and extract.facts,
            "report": extract and extract.report,
        }


def load_view(models: Models, model_id: str) -> ModelView:
    """Each large document is let go before the next is read."""
    summary, sketch = models.summary(model_id), _sketch(models, model_id)
    abridged = sketch.abridgement if sketch else None
    facts = _abridged_facts(models, model_id, abridged) if abridged else models.facts(model_id)
    if facts is None:
        return ModelView(summary, _behaviour(models, model_id, None, None)[0], None)
    report = models.report(model_id)
    sizes = TermSizes(facts, sketch)
    terms = sizes.strongest()
    if abridged:
        terms = replace(terms, used=abridged.used_terms, total=abridged.terms)
        path = read_path(to_json(abridged.path), facts, sizes)._replace(total=abridged.path_weights)
        cv = abridged.cv
    else:
        path = read_path(models.document(model_id, "path"), facts, sizes)
        cv = read_cv(models.kept_document(model_id, "cv"))
    extract = Extract(
        facts=facts.model_copy(update={"coefficients": {}, "ratios": None}),
        report=_with_deviance_saved(facts, report),
        terms=terms,
        steps=read_steps(models.document(model_id, "history"), facts, sizes),
        path=path,
        cv=cv,
    )
    table = coefficient_table(models, model_id, facts, extract.terms)
    in_words, facts, report = slopes(facts), extract.facts, extract.report
    del sizes, abridged
    sketch = sketch and sketch.model_copy(update={"term_deviations": {}, "abridgement": None})

    behaviour, effects = _behaviour(models, model_id, facts, sketch)
    used = {column.name for column in facts.importance if column.spread > 0}
    optional = [field.input.name for field in behaviour.fields if not field.is_required]
    forms = extract.cv.candidates if extract.cv and facts.terms is not None else []
    training = Training(
        extract=extract,
        test_values_digest=sketch.test_values_digest if sketch else None,
        has_row_shares=bool(sketch and sketch.row_shares),
        verdict=verdict(facts, report),
        headline=headline(facts, report),
        make_up=make_up(facts, extract.terms),
        drivers=drivers(facts, effects),
        link_in_words=link_in_words(facts, behaviour.link),
        idle=[name for name in optional if name not in used],
        coefficients=table,
        slopes=in_words,
        forms=sorted(forms, key=lambda form: (form.relative_score != 1, form.relative_score)),
        evaluation_charts=model_catalogue.evaluation_charts(report),
        balance_charts=model_catalogue.balance_charts(extract),
        term_charts=model_catalogue.term_charts(extract),
        lambda_charts=model_catalogue.lambda_charts(extract),
        solver_charts=model_catalogue.solver_charts(extract),
    )
    return ModelView(summary, behaviour, training)


def _sketch(models: Models, model_id: str) -> Sketch | None:
    """With its abridgement's deviations, if it has one. 0.1.0 stored no sketch."""
    if (document := models.kept_document(model_id, "sketch")) is None:
        return None
    fields = msgspec.json.decode(document, type=dict[str, msgspec.Raw])
    if abridged := msgspec.json.decode(fields.get("abridgement", b"null")):
        fields["term_deviations"] = abridged["term_deviations"]
    return Sketch.model_validate_json(msgspec.json.encode(fields))


def _abridged_facts(models: Models, model_id: str, abridged: Abridgement) -> ModelFacts:
    fields = msgspec.json.decode(models.document(model_id, "facts"), type=dict[str, msgspec.Raw])
    kept = {"coefficients": abridged.coefficients, "ratios": abridged.ratios}
    return ModelFacts.model_validate_json(msgspec.json.encode(fields | kept))


def _with_deviance_saved(facts: ModelFacts, report: Report) -> Report:
    """0.1.0 stored both deviances, but not their pseudo R²."""
    scores, baseline = report.metrics, report.baseline
    suited = family_of(facts.family, facts).headline_metrics
    is_lacking = "pseudo_r2" in suited and scores.pseudo_r2 is None
    if is_lacking and scores.deviance is not None and baseline.deviance:
        scores.pseudo_r2, baseline.pseudo_r2 = 1 - scores.deviance / baseline.deviance, 0.0
    return report


def _behaviour(
    models: Models, model_id: str, facts: ModelFacts | None, sketch: Sketch | None
) -> tuple[Behaviour, Effects]:
    predictor = models.predictor(model_id)
    inputs = {entry.name: entry for entry in predictor.inputs}
    ranked = [one.name for one in facts.importance if one.name in inputs] if facts else list(inputs)
    required = [name for name in (predictor.offset_column, predictor.exposure_column) if name]
    drawn = ranked[: _ADDITIVE_COLUMNS if facts and facts.terms is not None else _EFFECT_COLUMNS]
    effects = effect_curves(predictor, drawn, facts, brief=True, even_if_classical=True)
    curves, pairs = effect_catalogue.effect_charts(effects, predictor, facts, sketch)
    names = dict.fromkeys([*required, *ranked, *inputs])
    behaviour = Behaviour(
        fields=[_field(inputs[name], name in required) for name in names],
        link=predictor.link_name,
        positive_class=predictor.positive_class,
        has_intervals=predictor.residuals is not None,
        limits=(predictor.minimum, predictor.maximum),
        baseline_hazard=_baseline_hazard(predictor.survival) if predictor.survival else None,
        scale=effects.scale,
        effect_charts=curves,
        pair_charts=pairs,
    )
    return behaviour, effects


def _baseline_hazard(survival: Survival) -> tuple[Floats, Floats]:
    times = np.linspace(0, survival.last_time, _SURVIVAL_TIMES)
    return times, survival.cumulative_hazard(times)


def _field(entry: Input, is_required: bool) -> Field:
    levels = entry.levels if len(entry.levels) <= _MOST_CHOICES else entry.levels[:1]
    # Not a copy, which would hold the input's table of codes.
    fields: dict[str, Any] = {name: getattr(entry, name) for name in Input.model_fields}
    return Field(Input(**fields | {"levels": levels}), len(entry.levels), is_required)


async def relativity_section(services: Services, view: ModelView) -> dict[str, object]:
    """It reads the training rows, which may be gone, so it is not kept with the view."""
    models, model_id, table, refusal = services.models, view.summary.id, None, None
    if view.has_relativities:
        light = await models.is_light_with_rows(model_id)
        try:
            table = await services.heavy.run(models.relativities, model_id, True, light=light)
        except (InvalidInput, NotFound, TooLarge) as error:
            refusal = error.detail
    return {"relativities": table, "why_no_relativities": refusal or "This model has none."}
