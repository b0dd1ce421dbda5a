"""Where a stored model came from: how its file was read, and which rows it was trained on.

A model of 0.1.0 kept neither, and an imported one never has. What can be is worked out again.
"""

from collections.abc import Iterable
from contextlib import suppress

from glmserve.errors import InvalidInput, NotFound
from glmserve.ingest.names import Overrides
from glmserve.json_types import ValueFormat
from glmserve.model.predictor import Predictor
from glmserve.schemas.dataset import Dataset, ReadOptions
from glmserve.schemas.fingerprint import Fingerprint
from glmserve.schemas.model import ModelFacts
from glmserve.schemas.precedent import KnownColumn, Precedent
from glmserve.schemas.registry import ModelSummary
from glmserve.services.datasets import Datasets
from glmserve.store.documents import read_precedent, read_signature
from glmserve.store.store import Store
from glmserve.training.again import unused_columns
from glmserve.training.fingerprinting import training_fingerprint
from glmserve.training.plan import Plan, make_plan


class Provenance:
    def __init__(self, store: Store, datasets: Datasets) -> None:
        self._stored = store.models
        self._datasets = datasets

    def facts(self, model_id: str) -> ModelFacts | None:
        """None for an imported model."""
        document = self._stored.document(model_id, "facts")
        return ModelFacts.model_validate_json(document) if document else None

    def signature(self, model_id: str) -> Predictor:
        return read_signature(self._stored.document(model_id, "predictor") or b"")

    def precedent(self, reference: str) -> Precedent:
        model = self._stored.summary(reference)
        document = self._stored.document(model.id, "facts")
        if document and (stored := read_precedent(document)):
            return stored
        facts = self.facts(model.id)
        left_out = [column.name for column in facts.excluded] if facts else []
        found = _recovered(self.signature(model.id), self._dataset(model), left_out)
        return found.model_copy(update={"unused": unused_columns(facts) if facts else []})

    def precedent_for_inputs(self, reference: str, loaded: Predictor | None = None) -> Precedent:
        """For rows whose outcome may not be known yet, and may read "pending"."""
        model_id = self._stored.summary(reference).id
        found = self.precedent(model_id)
        inputs = {entry.name for entry in (loaded or self.signature(model_id)).inputs}
        return found.model_copy(update={"unused": [n for n in found.by_name() if n not in inputs]})

    def plan(self, facts: ModelFacts) -> Plan | None:
        """The rows aren't stored, since the spec gives them again. None if it no longer does."""
        with suppress(InvalidInput):
            spec = facts.spec
            plan = make_plan(self._datasets.table_like(spec.dataset, spec.precedent), spec)
            if (len(plan.train), plan.test_rows_digest) == (
                facts.rows.train,
                facts.test_rows_digest,
            ):
                return plan
        return None

    def fingerprint(self, model_id: str) -> Fingerprint | None:
        if document := self._stored.document(model_id, "fingerprint"):
            return Fingerprint.model_validate_json(document)
        with suppress(NotFound):
            if (facts := self.facts(model_id)) and (plan := self.plan(facts)):
                return training_fingerprint(plan.refit or plan, self.signature(model_id))
        return None

    def why_no_fingerprint(self, model: ModelSummary) -> str:
        if model.imported:
            return "it was imported"
        if self._dataset(model) is None:
            return "it is from 0.1.0, which kept no record of them, and its dataset was deleted"
        return "it is from 0.1.0, which kept no record of them, and chose them in another way"

    def _dataset(self, model: ModelSummary) -> Dataset | None:
        with suppress(NotFound):
            return self._datasets.get(model.dataset) if model.dataset else None
        return None


def _recovered(predictor: Predictor, dataset: Dataset | None, left_out: Iterable[str]) -> Precedent:
    """A predictor knows its inputs and its target, and only the dataset the other columns."""
    is_label = any(isinstance(label, str) for label in predictor.classes or ())
    own = {entry.name: KnownColumn(entry.type, entry.format) for entry in predictor.inputs}
    own[predictor.target] = KnownColumn(
        "category" if is_label else "number", predictor.target_format
    )
    if dataset is None:
        unknown = KnownColumn(None, ValueFormat())
        return Precedent.of(
            ReadOptions(),
            [*own.items(), *((name, unknown) for name in left_out if name not in own)],
        )

    reading, stated = dataset.reading, dataset.reading.stated()
    overrides = Overrides(stated, [column.name for column in dataset.columns])
    columns = {}
    for column in dataset.columns:
        order = reading.date_order if column.type == "date" else None
        format = ValueFormat(decimal="," if reading.decimal == "," else ".", date_order=order)
        format = (
            own[column.name].format
            if column.name in own
            else overrides.added_to(column.name, format)
        )
        columns[column.name] = KnownColumn(column.type, format)
    # Its layout may only have been detected, which is no reason to hold another file to it.
    options = reading.options or ReadOptions(
        encoding=reading.encoding, column_type=reading.column_type
    )
    return Precedent.of(options, columns.items())
