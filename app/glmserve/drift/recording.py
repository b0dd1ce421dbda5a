"""The record that a model keeps of its training rows."""

from collections.abc import Sequence

import numpy as np

from glmserve.arrays import Floats, Ints
from glmserve.drift.counting import (
    RowCounter,
    binned_predictions,
    bounded,
    contributions_of,
    date_lines,
    number_codes,
    undated,
)
from glmserve.drift.partitions import (
    LevelPartition,
    NumberPartition,
    TextPartition,
    positions_among,
)
from glmserve.features.rows import Coding
from glmserve.model.cells import UNSEEN
from glmserve.model.inputs import Input
from glmserve.model.predictor import Predictor
from glmserve.prediction.batch import Batch
from glmserve.prediction.scorer import Scorer
from glmserve.schemas.drift import Distribution, Distributions
from glmserve.table import Column, Table

MOST_COLUMNS = 1_000
MOST_ROWS = 10_000
_FEWEST_ROWS, _MOST_CELLS = 500, 300_000
_TERMS_A_CELL = 4
_TYPICAL_ROWS = 100


@np.errstate(over="ignore", invalid="ignore")
def record_distributions(
    predictor: Predictor,
    table: Table,
    train: Ints,
    ranked: Sequence[str] = (),
    held_out_shift: Floats | None = None,
) -> Distributions:
    """Each row counts once, as each row to predict will. `ranked` has the strongest column first.

    `held_out_shift` is (outputs, train): how each linear predictor differs when its row is left
    out of the fit, or NaN. With it, the predictions are binned as new rows would get them.
    """
    scorer, watched = Scorer(predictor), _watched(predictor, ranked)
    places = _sample(scorer, train, len(watched))
    names = list(dict.fromkeys(entry.name for entry in (*watched, *predictor.used_inputs())))
    (batch,) = scorer.layout.batches(table, len(places), train[places], names)
    for name in names:
        table[name].release()
    eta = bounded(scorer.score(batch))
    judged = undated(scorer, batch, eta, date_lines(scorer))
    if held_out_shift is not None:
        held_out = judged + held_out_shift[:, places]
        if (is_known := np.isfinite(held_out).all(axis=0)).any():
            judged = held_out[:, is_known]
    binned = binned_predictions(predictor, judged)
    lines = np.array([scorer.layout.line[entry.name] for entry in watched], np.intp)
    parts = contributions_of(scorer, batch, np.arange(len(places)), lines)
    contributions = np.concatenate(list(parts), axis=2)
    centres = contributions.mean(axis=2)
    deviations = np.abs(contributions - centres[:, :, None]).mean(axis=2)

    codes, in_order = number_codes(scorer), np.sort(train)
    ends = _missed_ends(watched, batch.values[lines])
    record = Distributions(
        rows=len(places),
        columns=[
            _choose_levels(entry, table[entry.name], in_order, batch.values[line], codes)
            if entry.type == "category" or entry.name in codes
            else _choose_bands(entry, batch, line, own)
            for entry, line, own in zip(watched, lines.tolist(), ends, strict=True)
        ],
        prediction=_choose_for_prediction(predictor, binned),
        mean_predictions=bounded(predictor.response(eta)).mean(axis=1).tolist(),
        mean_contributions=centres.tolist(),
        variances=bounded(contributions.var(axis=2).sum(axis=0)).tolist(),
        steps=(deviations.max(axis=0) / 2).tolist(),
        typical_etas=_typical(eta).tolist(),
    )
    counter = RowCounter(scorer, record)
    for column, counts in zip(record.columns, counter.column_counts(batch), strict=True):
        column.counts = counts.tolist()
    record.prediction.counts = counter.prediction_partition.count(binned).tolist()
    return record


def _watched(predictor: Predictor, ranked: Sequence[str]) -> list[Input]:
    if len(predictor.inputs) <= MOST_COLUMNS:
        return predictor.inputs
    first = (predictor.exposure_column, predictor.offset_column, *ranked)
    rank = {name: place for place, name in enumerate(first)}
    ordered = sorted(predictor.inputs, key=lambda entry: rank.get(entry.name, len(first)))
    return ordered[:MOST_COLUMNS]


def _sample(scorer: Scorer, train: Ints, columns: int) -> Ints:
    """Places in `train`, in the order of the file."""
    cells = max(columns * len(scorer.base), scorer.term_count // _TERMS_A_CELL, 1)
    size = min(max(_MOST_CELLS // cells, _FEWEST_ROWS), MOST_ROWS, len(train))
    places = np.random.default_rng(0).choice(len(train), size, replace=False)
    return places[np.argsort(train[places])]


def _missed_ends(inputs: Sequence[Input], values: Floats) -> Floats:
    """(inputs, 2): the ends of each one's training range, or NaN where the sample has them."""
    ends = np.array([(entry.minimum, entry.maximum) for entry in inputs], float).reshape(-1, 2)
    seen = np.column_stack([pick.reduce(values, axis=1) for pick in (np.fmin, np.fmax)])
    return np.where(ends == seen, np.nan, ends)


def _choose_bands(entry: Input, batch: Batch, line: int, ends: Floats) -> Distribution:
    values = batch.values[line]
    if entry.type == "text":
        return TextPartition.chosen(entry.name, values, batch.texts[line])
    choose = NumberPartition.chosen_for_date if entry.type == "date" else NumberPartition.chosen
    return choose(entry.name, np.concatenate([values, ends]))


def _choose_levels(
    entry: Input, column: Column, train: Ints, values: Floats, codes: dict[str, Floats]
) -> Distribution:
    """Marks in `values` the rows that are alone in their level.

    Left out, each would be unseen. So they tell how many new rows will be (Good and Turing).
    """
    coding = Coding.of(column, train, None)
    rows_by_key = coding.counts[: len(coding.keys)].astype(np.intp)
    if (known := codes.get(entry.name)) is None:
        rows_by_level = rows_by_key
        values[np.isin(values, np.flatnonzero(rows_by_key == 1))] = UNSEEN
    else:
        keys = np.array(coding.keys)
        positions = positions_among(known, keys).astype(np.intp)
        rows_by_level = np.zeros(len(known), np.intp)
        rows_by_level[positions[positions >= 0]] = rows_by_key[positions >= 0]
        values[np.isin(values, keys[rows_by_key == 1])] = np.inf
    column.release()
    return LevelPartition.chosen(entry.name, rows_by_level, len(values))


def _choose_for_prediction(predictor: Predictor, binned: Floats) -> Distribution:
    if not predictor.has_output_per_class:
        return NumberPartition.chosen(predictor.target, binned)
    rows_by_class = np.bincount(binned.astype(np.intp), minlength=len(predictor.outputs))
    return LevelPartition.chosen(predictor.target, rows_by_class, len(binned))


def _typical(eta: Floats) -> Floats:
    """Evenly spaced through the rows, which are ordered by their largest output and its value."""
    order = np.lexsort((eta.max(axis=0), eta.argmax(axis=0)))
    count = min(_TYPICAL_ROWS, len(order))
    return eta[:, order[(2 * np.arange(count) + 1) * len(order) // (2 * count)]]
