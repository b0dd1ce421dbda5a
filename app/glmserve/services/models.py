"""Stored models. A reference is an id, a name (its live version), or `name@3`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import msgspec
import numpy as np
from anyio import to_thread

from glmserve.errors import InvalidInput, NotFound
from glmserve.evaluation.classification import report_at
from glmserve.evaluation.inference import chosen_inference
from glmserve.evaluation.many_rows import evaluate_blocks, rows_at_once
from glmserve.evaluation.other_rows import evaluate, evaluation_inputs
from glmserve.evaluation.relativities import Uncertainty, relativities_of
from glmserve.exports import Export, ExportFormat, export
from glmserve.features.rows import TrainingRows
from glmserve.ingest.builtins import BUILT_IN_NAMES
from glmserve.ingest.conform import conform, conformed_blocks, conformed_rows
from glmserve.json_types import Notice, Page
from glmserve.model.predictor import Predictor
from glmserve.prediction.effects import effect_curves
from glmserve.prediction.validation import check_predictor
from glmserve.schemas.contents import ImportedModel
from glmserve.schemas.filters import ModelFilter
from glmserve.schemas.inference import CovarianceChoice, Inference, Inferences
from glmserve.schemas.model import ModelFacts
from glmserve.schemas.prediction import Effects
from glmserve.schemas.registry import LEARNED_PENALTY, ModelIdentity, ModelSummary
from glmserve.schemas.relativities import Relativities
from glmserve.schemas.report import Evidence, Report
from glmserve.services.datasets import Datasets
from glmserve.services.provenance import Provenance
from glmserve.services.transit import LIGHT_BYTES
from glmserve.settings import Limits
from glmserve.store.documents import DocumentKind, read_predictor, to_json
from glmserve.store.store import Store
from glmserve.wording import listed


class Models:
    """Methods that return bytes give JSON.

    A stored document can be tens of megabytes. Where one has to change, its values are passed on
    as `msgspec.Raw`, and never become Python objects.
    """

    def __init__(
        self, store: Store, datasets: Datasets, provenance: Provenance, limits: Limits
    ) -> None:
        self._stored = store.models
        self._datasets = datasets
        self._provenance = provenance
        self._limits = limits

    def summary(self, reference: str) -> ModelSummary:
        return self._stored.summary(reference)

    def page(
        self, offset: int, limit: int, wanted: ModelFilter = ModelFilter()
    ) -> Page[ModelSummary]:
        return self._stored.page(offset, limit, wanted)

    def live_among(self, models: list[ModelSummary]) -> set[str]:
        """The ids of those that a name serves."""
        served = self._stored.live_ids([model.name for model in models if model.name])
        return {model.id for model in models} & set(served.values())

    async def is_light(self, reference: str) -> bool:
        return await to_thread.run_sync(self._stored.stored_bytes, reference) <= LIGHT_BYTES

    async def is_light_with_rows(self, reference: str) -> bool:
        """Whether its dataset is too."""
        model = await to_thread.run_sync(self.summary, reference)
        return model.dataset in BUILT_IN_NAMES and await self.is_light(model.id)

    def describe(self, reference: str) -> bytes:
        """A `Model`, or an `ImportedModel`."""
        model = self.summary(reference)
        if model.imported:
            return to_json(_imported(model, self.predictor(model.id)))
        identity = model.model_dump(mode="json", include=set(ModelIdentity.model_fields))
        facts = msgspec.json.decode(self._document(model, "facts"), type=dict[str, msgspec.Raw])
        spec = msgspec.json.decode(facts["spec"], type=dict[str, msgspec.Raw])
        if "precedent" not in spec:
            spec["precedent"] = msgspec.Raw(to_json(self._provenance.precedent(model.id)))
        return msgspec.json.encode(identity | facts | {"spec": spec})

    def document(self, reference: str, kind: DocumentKind) -> bytes:
        """Raises, with the reason, if the model has no such part."""
        return self._document(self.summary(reference), kind)

    def predictor(self, reference: str) -> Predictor:
        return read_predictor(self.document(reference, "predictor"))

    def facts(self, model_id: str) -> ModelFacts | None:
        """None for an imported model."""
        return self._provenance.facts(model_id)

    def kept_document(self, model_id: str, kind: DocumentKind) -> bytes | None:
        """None if the model has no such part."""
        return self._stored.document(model_id, kind)

    def history(self, reference: str, max_points: int | None = None) -> bytes:
        """Thinned evenly to `max_points`, with the first and the last step kept."""
        model = self.summary(reference)
        document = self._document(model, "history")
        if max_points is None or (model.history_steps and model.history_steps <= max_points):
            return document
        history = msgspec.json.decode(document, type=dict[str, list[msgspec.Raw]])
        steps = len(history["step"])
        kept = np.linspace(0, steps - 1, min(steps, max_points)).round().astype(int).tolist()
        for series in history.keys() - {"feature_names"}:
            history[series] = [history[series][point] for point in kept]
        return msgspec.json.encode(history)

    def report(self, reference: str, threshold: float | None = None) -> Report:
        evidence = Evidence.model_validate_json(self.document(reference, "evidence"))
        return report_at(evidence, threshold)

    def effects(self, reference: str, columns: Sequence[str], limit: int) -> Effects:
        """The curves of `columns`, or else of the `limit` most important ones."""
        model_id = self.summary(reference).id
        predictor, facts = self.predictor(model_id), self.facts(model_id)
        if brief := not columns:
            ranked = facts.importance if facts else []
            used = [entry.name for entry in predictor.used_inputs()]
            rank = {entry.name: place for place, entry in enumerate(ranked)}
            columns = sorted(used, key=lambda name: rank.get(name, len(rank)))[:limit]
        return effect_curves(predictor, columns, facts, brief)

    def inference(self, reference: str, covariance: CovarianceChoice = "auto") -> Inference:
        model = self.summary(reference)
        document = self._document(model, "inference")
        return chosen_inference(document, covariance, lambda: self.facts(model.id))

    def relativities(self, reference: str, brief: bool = False) -> Relativities:
        model = self.summary(reference)
        facts = ModelFacts.model_validate_json(self._document(model, "facts"))
        predictor = self.predictor(model.id)
        if predictor.has_output_per_class:
            raise InvalidInput(
                "no_relativities",
                "A multinomial has an effect for each class, and so no single table of "
                "relativities. Its /effects gives them by class.",
            )
        rows = self._fitted_rows(facts)
        return relativities_of(predictor, facts, rows, self._contrast_errors(model), brief)

    def _fitted_rows(self, facts: ModelFacts) -> TrainingRows:
        try:
            plan = self._provenance.plan(facts)
        except NotFound:
            raise NotFound(
                "dataset_deleted",
                "Relativities need the bands and the exposure of the training rows, and this "
                "model's dataset was deleted. Upload the file and train the model again.",
            ) from None
        if plan:
            return (plan.refit or plan).training_rows()
        raise InvalidInput(
            "no_relativities",
            "Relativities need the training rows, and this model was trained by a version that "
            "chose them in another way. Train it again.",
        )

    def _contrast_errors(self, model: ModelSummary) -> Uncertainty:
        try:
            inference = self.inference(model.id)
        except InvalidInput as error:
            return Uncertainty(error.detail)
        contrasts = Inferences.model_validate_json(self._document(model, "inference")).contrasts
        if contrasts is None:
            return Uncertainty(
                "The version that trained it kept no errors by level. Train it again."
            )
        reason = inference.reason
        if inference.aliased:
            reason += (
                " These terms repeat earlier ones, whose figures hold their effect too: "
                f"{listed(inference.aliased)}."
            )
        return Uncertainty(reason, inference.covariance, contrasts)

    def evaluate(self, reference: str, dataset_id: str, threshold: float | None = None) -> Report:
        model = self.summary(reference)
        predictor = self.predictor(model.id)
        kept = self._stored.document(model.id, "evidence")
        evidence = Evidence.model_validate_json(kept) if kept else None
        table = self._datasets.table_like(dataset_id, self._provenance.precedent(model.id))
        inputs, most = evaluation_inputs(predictor, evidence, table), rows_at_once(predictor)
        fingerprint = self._provenance.fingerprint(model.id)
        if table.n_rows <= most:
            report = evaluate(predictor, evidence, conform(table, inputs), threshold, fingerprint)
        else:
            blocks, some = (
                conformed_blocks(table, inputs, most),
                partial(conformed_rows, table, inputs),
            )
            report = evaluate_blocks(predictor, evidence, blocks, some, threshold, fingerprint)
        if fingerprint is None:
            detail = (
                "It is unknown whether the model was trained on some of these rows: "
                f"{self._provenance.why_no_fingerprint(model)}."
            )
            report.warnings.append(Notice(code="training_rows_unknown", detail=detail))
        return report

    def export(self, reference: str, format: ExportFormat, **options: Any) -> Export:
        return export(self.predictor(reference), format, **options)

    def add_imported(self, predictor: Predictor, name: str | None, model_id: str) -> ImportedModel:
        check_predictor(predictor, self._limits)
        return _imported(self._stored.add_imported(predictor, name, model_id), predictor)

    def delete(self, reference: str, force: bool = False) -> None:
        self._stored.delete(reference, force)

    def _document(self, model: ModelSummary, kind: DocumentKind) -> bytes:
        document = self._stored.document(model.id, kind)
        if document is None:
            raise self._reason_absent(model, kind)
        return document

    def _reason_absent(self, model: ModelSummary, kind: DocumentKind) -> NotFound | InvalidInput:
        if model.imported:
            return NotFound(
                "imported_model",
                "This model was imported, so it has no record of its training. "
                "It can predict, be exported, and be evaluated on a dataset.",
            )
        if kind != "inference":
            return NotFound(
                "not_cross_validated",
                "This model was not cross-validated: it had too few rows, and nothing to choose.",
            )
        if model.penalty == LEARNED_PENALTY:
            return InvalidInput(
                "penalised_fit",
                "This model is a sum of learned curves and pairs, which have no standard errors "
                "or p-values: its /effects gives their shapes. For a classical fit that has them, "
                'train with "penalty": {"kind": "none"} and without features.expand.',
            )
        if model.lambda_:
            return InvalidInput(
                "penalised_fit",
                "Standard errors and p-values would be wrong for this model: its penalty shrinks "
                'the coefficients towards 0. Train it again with "penalty": {"kind": "none"}.',
            )
        return InvalidInput(
            "no_inference",
            "Standard errors and p-values would be wrong for this model: they hold only for a "
            'plain maximum-likelihood fit. Train it again with "penalty": {"kind": "none"} and '
            "without bounds or features.monotone, and let its solver converge.",
        )


def _imported(model: ModelSummary, predictor: Predictor) -> ImportedModel:
    return ImportedModel(**dict(model), inputs=predictor.inputs, classes=predictor.classes)
