"""What one request asks of a model: predictions, and classes, bounds and explanations with them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glmserve.arrays import Floats, Ints
from glmserve.errors import InvalidInput
from glmserve.json_types import Notice
from glmserve.model.predictor import Predictor
from glmserve.prediction.batch import Batch
from glmserve.prediction.intervals import Intervals, check_level
from glmserve.prediction.notices import NoticeTally, TrainingRanges
from glmserve.prediction.reasons import Reasons, ranked_reasons
from glmserve.prediction.scorer import Scorer, WordsFound
from glmserve.schemas.prediction import Cell, PredictOptions

_EXPLAINED_CELLS = 2**16
_EARLY_SHARE = 0.002
_CELLS_A_TEXT = 100
_ANSWERED_AT_ONCE_BYTES = 2**22
_SHORTEST_NUMBER = len("0.0,")


@dataclass(slots=True)
class Scored:
    """A batch's answers. Every number is finite."""

    eta: Floats
    """(outputs, rows)"""
    mean: Floats
    """(rows,) for regression; (rows, classes) of probabilities for a classifier."""
    chosen: Ints | None = None
    """Each row's position in the classes."""
    bounds: tuple[Floats, Floats] | None = None
    survival: Floats | None = None
    """(rows, times)"""
    contributions: Floats | None = None
    """(outputs, inputs, rows)"""
    words: list[WordsFound] | None = None
    """With the contributions, if the model reads a text."""
    reasons: Reasons | None = None
    ids: Sequence[Cell] | None = None


def _cumulative_hazards(predictor: Predictor, times: list[float]) -> Floats:
    if (survival := predictor.survival) is None:
        detail = f"`times` is for a Cox model, and this one is {predictor.family}."
        raise InvalidInput("option_has_no_effect", detail)
    if len(set(times)) < len(times):
        raise InvalidInput("invalid_request", "`times` names a time twice.")
    if max(times) > survival.last_time:
        raise InvalidInput(
            "time_out_of_range",
            f"`times` has {max(times):.15g}, but no training row was followed beyond "
            f"{survival.last_time:.15g}. {_unit_of_times(predictor)}",
        )
    return survival.cumulative_hazard(np.array(times))


def _unit_of_times(predictor: Predictor) -> str:
    if predictor.target_format.duration:
        return f"Give times in seconds, as which the durations in {predictor.target!r} were read."
    return f"Give times in the unit of {predictor.target!r}."


def _early_times(predictor: Predictor, times: list[float]) -> list[Notice]:
    """Times in too large a unit give everyone a survival near 1."""
    if (survival := predictor.survival) is None or not any(times):
        return []
    first = next(filter(None, survival.times), 0)
    if max(times) >= max(first, survival.last_time * _EARLY_SHARE):
        return []
    detail = (
        f"`times` ends at {max(times):.15g}, but the training rows had events from "
        f"{survival.times[0]:.15g} to {survival.times[-1]:.15g}. {_unit_of_times(predictor)}"
    )
    return [Notice(code="early_times", detail=detail, column=predictor.target)]


class Answerer:
    """Answers the batches of one request, and gathers their warnings."""

    def __init__(self, scorer: Scorer, ranges: TrainingRanges, options: PredictOptions) -> None:
        self.scorer = scorer
        self.options = options
        self.tally = NoticeTally(ranges)
        predictor = scorer.predictor
        if options.threshold is not None and predictor.positive_class is None:
            kind = "predicts a share" if predictor.total_column else f"is {predictor.family}"
            raise InvalidInput(
                "option_has_no_effect",
                f"`threshold` is for a model of two classes, and this one {kind}.",
            )
        self._intervals = None
        if (level := options.interval) is not None:
            check_level(predictor, level)
            self._intervals = Intervals(predictor, level)
        self._hazards = _cumulative_hazards(predictor, options.times) if options.times else None

    def notices(self) -> list[Notice]:
        return self.tally.notices() + _early_times(self.scorer.predictor, self.options.times)

    def batch_rows(self, longest_id: int = 0) -> int:
        """Few enough that neither the work nor its answer takes much memory."""
        scorer, inputs = self.scorer, len(self.scorer.predictor.inputs)
        inputs += _CELLS_A_TEXT * len(scorer.layout.texts)
        rows = scorer.batch_rows(inputs)
        if self.options.needs_contributions:
            rows = _EXPLAINED_CELLS // max(inputs * len(scorer.base), scorer.term_count, 1)
        row_bytes = self.least_row_bytes(as_table=False) + scorer.longest_label + longest_id
        return max(min(rows, _ANSWERED_AT_ONCE_BYTES // row_bytes), 1)

    def least_row_bytes(self, as_table: bool) -> int:
        """No row of the answer is shorter."""
        outputs, names = len(self.scorer.base), self.scorer.layout.line
        times = len(self.options.times) * _SHORTEST_NUMBER
        if not self.options.explain:
            return outputs * _SHORTEST_NUMBER + times
        keys = 0 if as_table else sum(len(name) + len('"":') for name in names)
        return outputs * ((len(names) + 3) * _SHORTEST_NUMBER + keys) + times

    def answer(self, batch: Batch, ids: Sequence[Cell] | None = None) -> Scored:
        scorer, predictor = self.scorer, self.scorer.predictor
        eta = self._finite(scorer.score(batch), batch)
        self.tally.add(batch)
        mean = predictor.response(eta)
        scored = Scored(eta, mean[0], ids=ids)
        if predictor.has_output_per_class:
            scored.mean, scored.chosen = mean.T, predictor.chosen_class(mean)
        elif predictor.classes is not None:
            self._decide(scored, positive_last=predictor.classes[1] == predictor.positive_class)
        elif mean is not eta:
            self._finite(mean, batch)
        if self._intervals is not None:
            scored.bounds = self._intervals.around(eta, scorer.noise.of_batch(batch, eta[0]))
            self._finite(np.array(scored.bounds), batch)
        if self._hazards is not None:
            with np.errstate(over="ignore"):
                scored.survival = np.exp(-np.outer(scored.mean, self._hazards))
        if not self.options.needs_contributions:
            return scored
        contributions = self._finite(scorer.contributions(batch), batch)
        if self.options.reasons is not None:
            scored.reasons = ranked_reasons(contributions, scored.chosen, self.options.reasons)
        if self.options.explain:
            scored.contributions = contributions
            scored.words = scorer.words_found(batch) if batch.texts else None
        return scored

    def _decide(self, scored: Scored, positive_last: bool) -> None:
        threshold = self.options.threshold
        if threshold is None:
            threshold = self.scorer.predictor.threshold
        positive = scored.mean
        scored.chosen = ((positive >= threshold) == positive_last).astype(np.intp)
        both = (1 - positive, positive) if positive_last else (positive, 1 - positive)
        scored.mean = np.array(both).T

    def _finite(self, found: Floats, batch: Batch) -> Floats:
        """`found` has the rows on its last axis."""
        finite = np.isfinite(found)
        if np.count_nonzero(finite) == finite.size:
            return found
        row = int(finite.reshape(-1, finite.shape[-1]).all(axis=0).argmin())
        detail = f"Row {batch.row_number(row):,}: the prediction is too large to be a number."
        if batch.values.size:
            sizes = np.abs(self.scorer.contributions(batch.only(row))).max(axis=(0, 2))
            culprit = self.scorer.predictor.inputs[int(sizes.argmax())].name
            detail += f" Check the value of {culprit!r}."
        raise InvalidInput("prediction_overflow", detail)
