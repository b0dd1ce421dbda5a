"""What the regressor and the classifier share: from X and y to a job's table and spec, and back."""

import io
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter
from sklearn.base import BaseEstimator
from sklearn.utils.validation import _check_sample_weight, check_is_fitted

from glmserve.api.validation import validated
from glmserve.arrays import Floats
from glmserve.client.connection import as_plain, given
from glmserve.client.feedback import warn_of
from glmserve.client.frames import answer_like
from glmserve.client.models import export_format
from glmserve.errors import FitFailed, GlmserveError, InvalidInput, TrainingWarning
from glmserve.estimators import tables
from glmserve.estimators.specs import (
    as_copies,
    fold_numbers,
    keeping_numbers,
    on_all_rows,
    with_field,
)
from glmserve.exports import ExportFormat, export
from glmserve.heavy.capacity import usable_cores
from glmserve.ingest.names import tidy_name
from glmserve.ingest.sentinels import sentinels_learned
from glmserve.json_types import Notice
from glmserve.model.cells import level_key
from glmserve.prediction.answers import Answerer, Scored
from glmserve.prediction.arrow_answer import write_arrow
from glmserve.prediction.notices import TrainingRanges
from glmserve.prediction.scorer import Scorer
from glmserve.schemas.model import ModelFacts
from glmserve.schemas.prediction import PredictOptions
from glmserve.schemas.spec import Spec
from glmserve.table import Column, Table
from glmserve.training.run import train
from glmserve.wording import column_name, quoted

Section = Mapping[str, Any] | None


class Refused(GlmserveError, ValueError):
    """scikit-learn's callers expect a ValueError for data or parameters that can't work."""

    status = 422


@contextmanager
def refusing() -> Iterator[None]:
    try:
        yield
    except (InvalidInput, FitFailed) as error:
        raise Refused(error.code, error.detail) from None


@dataclass(kw_only=True, repr=False, eq=False)
class Estimator(BaseEstimator):  # type: ignore[misc]
    features: Section = None
    penalty: Section = None
    bounds: Section = None
    solver: Section = None
    split: Section = None
    cv: Any = None
    offset_column: str | None = None
    read_options: Section = None
    threads: int | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def set_params(self, **params: Any) -> Self:
        """A section's field can be set alone, as `penalty__kind`, so that a grid can search it."""
        super().set_params(**{key: value for key, value in params.items() if "__" not in key})
        for key in (key for key in params if "__" in key):
            name, *path = key.split("__")
            super().set_params(**{name: with_field(getattr(self, name, None), path, params[key])})
        return self

    def predict_frame(self, X: Any, **options: Any) -> Any:
        """What `Model.predict` gives. It takes `interval`, `reasons`, `explain` and `threshold`."""
        if "id_column" in options:
            raise TypeError("predict_frame takes no id_column: its rows are in the order of X.")
        with refusing():
            answerer = self._answerer(options)
            write_arrow(
                answerer, self._answers(answerer, X), "", "arrow_stream", file := io.BytesIO()
            )
        return answer_like(X, pa.ipc.open_stream(file.getbuffer()).read_all())

    def export(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        format: Any = None,
        **options: Any,
    ) -> bytes:
        """As `Model.export`. `Client.import_model` sends the estimator to a server by it."""
        check_is_fitted(self)
        with refusing():
            format = TypeAdapter(ExportFormat).validate_python(export_format(path, format))
            content = export(self.predictor_, format, **options).content
        if path is not None:
            Path(path).write_bytes(content)
        return content

    def _fit(
        self, X: Any, rows: pa.Table, target: Column, weights: Floats | None, **fields: Any
    ) -> None:
        """`fields` are those of the spec that are not the parameters as they stand."""
        spec = given(
            **self.get_params(deep=False) | fields | {"read_options": None, "threads": None}
        )
        with refusing():
            table, notices = tables.typed(rows, as_plain(self.read_options))
            columns = dict(table.columns)

            def add(column: Column) -> str:
                while level_key(column.name) in map(level_key, columns):
                    column = replace(column, name=f"{column.name}_")
                columns[column.name] = column
                return column.name

            spec |= {"dataset": "X", "target": add(target)}
            if weights is not None:
                spec["weight_column"] = add(Column("sample_weight", "number", weights))
            if isinstance(self.cv, Integral):
                spec["cv"] = {"folds": self.cv}
            elif not isinstance(self.cv, Mapping | None):
                folds = fold_numbers(self.cv, X, target.values)
                spec["cv"] = {"fold_column": add(Column("fold", "number", folds))}
            resolved = on_all_rows(validated(Spec, as_plain(spec)))
            whole = Table(columns.values())
            if not tables.is_frame(X):
                resolved = keeping_numbers(resolved, whole)
            if weights is not None and resolved.is_additive and resolved.cv.fold_column:
                whole, resolved = as_copies(whole, resolved)
            threads = self.threads or usable_cores()
            model, _ = train(whole, resolved, lambda _: None, threads)
        facts = model.facts
        facts.warnings += [*sentinels_learned(table, facts), *notices, *_left_out(facts, table)]
        self.predictor_, self.model_ = model.predictor, facts.model_dump(mode="json")
        self._columns = rows.column_names
        warn_of(self.model_["warnings"], TrainingWarning)

    def _scored(self, X: Any) -> list[Scored]:
        with refusing():
            return list(self._answers(self._answerer({}), X))

    def _answerer(self, options: dict[str, Any]) -> Answerer:
        check_is_fitted(self)
        asked = validated(PredictOptions, as_plain(options))
        return Answerer(Scorer(self.predictor_), TrainingRanges(self.predictor_), asked)

    def _answers(self, answerer: Answerer, X: Any) -> Iterator[Scored]:
        rows = tables.checked_rows(self, X, is_fit=False).rename_columns(self._columns)
        layout, done = answerer.scorer.layout, 0
        for table in tables.blocks(rows, layout.inputs):
            for batch in layout.batches(table, answerer.batch_rows(), first_position=done):
                yield answerer.answer(batch)
            done += table.n_rows


def target_name(y: object) -> str:
    name = getattr(y, "name", None)
    return (name is not None and tidy_name(column_name(name))) or "y"


def checked_weights(sample_weight: Any, y: Any) -> Floats | None:
    if sample_weight is None:
        return None
    weights: Floats = _check_sample_weight(
        sample_weight, y, dtype=np.float64, ensure_non_negative=True
    )
    return weights


def _left_out(facts: ModelFacts, table: Table) -> list[Notice]:
    """A job shows these in its summary, which nobody sees of a fit."""
    return [
        Notice(
            code="column_left_out",
            detail=f"{quoted(entry.name)} was left out ({entry.reason}). "
            f'To use it, name it in features={{"keep": [...]}}.',
            column=entry.name,
        )
        for entry in facts.excluded
        if entry.name in table
        and entry.reason.startswith(("row counter", "identifier", "free text"))
    ]
