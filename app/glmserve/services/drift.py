"""Compares a dataset, or the rows that a name has served, with a model's training rows."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from functools import reduce
from typing import NamedTuple

import numpy as np

from glmserve.arrays import Floats
from glmserve.drift.counting import Parts, RowCounter, no_totals
from glmserve.drift.movement import moved_output
from glmserve.drift.report import drift_of, table_totals
from glmserve.drift.stability import Judge, Verdicts
from glmserve.errors import InvalidInput, NotFound
from glmserve.evaluation.many_rows import rows_at_once
from glmserve.ingest.conform import conformed_blocks
from glmserve.prediction.answers import Answerer
from glmserve.schemas.drift import DayDrift, Distributions, Drift, TrafficDrift, VersionRows
from glmserve.schemas.prediction import PredictOptions
from glmserve.services.datasets import Datasets
from glmserve.services.model_cache import ReadyModel
from glmserve.services.predictions import Predictions
from glmserve.services.provenance import Provenance
from glmserve.services.traffic import today
from glmserve.store.store import Store

DEFAULT_DAYS = 30


class RecentDrift(NamedTuple):
    name: str
    rows: int
    columns: list[str]
    verdicts: Verdicts


class Drifts:
    def __init__(
        self, store: Store, datasets: Datasets, provenance: Provenance, predictions: Predictions
    ) -> None:
        self._store = store
        self._datasets = datasets
        self._provenance = provenance
        self._predictions = predictions

    def counter(self, model: ReadyModel) -> RowCounter:
        """Raises, with the reason, if the model has no record of its training rows."""
        if model.counter is not None:
            return model.counter
        if self._store.models.summary(model.id).imported:
            cause, fix = "was imported", "Train it on this server"
        else:
            cause, fix = "was trained by an earlier version", "Train it again"
        raise NotFound(
            "no_drift_record",
            f"This model {cause}, so it has no record of its training rows to compare with. "
            f"{fix} to follow its drift.",
        )

    def of_dataset(self, model: ReadyModel, dataset_id: str) -> Drift:
        counter = self.counter(model.load())
        predictor = model.scorer.predictor
        precedent = self._provenance.precedent_for_inputs(model.id, predictor)
        table = self._datasets.table_like(dataset_id, precedent)
        blocks = conformed_blocks(table, predictor.inputs, rows_at_once(predictor))
        answerer = Answerer(model.scorer, model.ranges, PredictOptions())
        totals = reduce(np.add, (table_totals(counter, answerer, block) for block in blocks))
        return drift_of(model.id, counter, totals)

    def of_name(
        self,
        name: str,
        version: int | None = None,
        since: date | None = None,
        until: date | None = None,
    ) -> TrafficDrift:
        """Versions have bins of their own, so each is judged apart. The live one is the default."""
        if since and until and since > until:
            raise InvalidInput("invalid_request", f"since ({since}) is after until ({until}).")
        until = until or max(today(), since or date.min)
        since = since or date.fromordinal(max(until.toordinal() - DEFAULT_DAYS + 1, 1))
        live = self._store.names.get(name).live_version
        model = self._predictions.model(f"{name}@{version or live}")
        counter = self.counter(model)
        self._predictions.traffic.flush()
        days = self._store.traffic.by_day(model.id, since, until)
        totals = sum(days.values(), no_totals(counter.record))
        versions = self._store.traffic.rows_by_version(name, since, until)
        return TrafficDrift(
            **dict(drift_of(model.id, counter, totals)),
            name=name,
            version=version or live,
            since=since,
            until=until,
            days=list(_each_day(counter.record, days, totals)),
            versions=[VersionRows(version=one, rows=rows) for one, rows in versions.items()],
        )

    def recent(self, most_names: int) -> Iterator[RecentDrift]:
        """Yesterday and today together, for the busiest live versions. It loads no model."""
        self._predictions.traffic.flush()
        since = today() - timedelta(1)
        for name, model_id in self._store.traffic.busiest_live(since, most_names).items():
            with suppress(NotFound):  # It has just been deleted.
                days = self._store.traffic.by_day(model_id, since, date.max)
                document = self._store.models.document(model_id, "distributions")
                if days and document:
                    record = Distributions.model_validate_json(document)
                    parts = Parts.of(np.sum(list(days.values()), axis=0), record)
                    columns = [column.name for column in record.columns]
                    yield RecentDrift(name, parts.rows, columns, Judge(record).verdicts(parts.bins))


def _each_day(record: Distributions, days: dict[date, Floats], whole: Floats) -> Iterator[DayDrift]:
    judge, output = Judge(record), moved_output(record, Parts.of(whole, record))
    for day, totals in days.items():
        parts = Parts.of(totals, record)
        verdicts = judge.verdicts(parts.bins)
        yield DayDrift(
            day=day,
            rows=parts.rows,
            drifted=bool(verdicts.drifted.any()),
            prediction_psi=verdicts.psi[-1],
            mean=parts.predictions[output] / parts.rows,
            drifted_columns=[record.columns[at].name for at in verdicts.drifted[:-1].nonzero()[0]],
        )
