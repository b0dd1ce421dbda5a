"""Actual beside predicted totals: over all rows, by decile of the prediction, and by column."""

from collections.abc import Sequence

import numpy as np

from glmserve.arrays import Floats, Ints
from glmserve.evaluation.sample import Sample, defined
from glmserve.evaluation.survival import actual_and_expected
from glmserve.features.bands import number_bands
from glmserve.features.rows import GAP_LABEL
from glmserve.metrics.curves import rank
from glmserve.metrics.lift import deciles, exposure_ranks, gini
from glmserve.model.families import family_of
from glmserve.schemas.report import Balance, Band, ColumnBalance
from glmserve.table import GAP_CODE, Column, Table

_LEVELS = 20
# As many columns as this many cells allow, between these limits.
_CELLS, _FEWEST_COLUMNS, _MOST_COLUMNS = 2_000_000, 10, 200
_SHORT = 8_192


@np.errstate(all="ignore")
def balance_of(sample: Sample, table: Table, rows: Ints, ranked: Sequence[str]) -> Balance | None:
    """For a model that predicts one mean. The `ranked` columns come first."""
    predictor = sample.predictor
    if predictor.has_output_per_class or not family_of(predictor.family, predictor).has_variance:
        return None
    order = np.argsort(rows)
    rows, y, means = rows[order], sample.y[order], sample.response()[0][order]
    weights = np.ones(len(rows)) if sample.weights is None else sample.weights[order]
    name = predictor.exposure_column
    own = table[name].gather(rows) if name else np.ones(len(rows))
    amounts = np.array([own, y, means]) * weights
    # Rows with one rate must tie, though dividing by their exposures leaves them a digit apart.
    ranks = exposure_ranks((means / own).astype(np.float32) if name else means, amounts[0])
    if predictor.survival:
        amounts[1:] = actual_and_expected(sample)[:, order] * weights
    ks = np.nan
    if predictor.classes:
        found = rank(y == 1, means, weights)
        gaps = found.true_positives / found.positives - found.false_positives / found.negatives
        ks = np.abs(gaps).max()

    readable = [entry.name for entry in predictor.inputs if entry.type != "text"]
    used = [entry.name for entry in predictor.used_inputs()]
    known = set(readable)
    names = [name for name in dict.fromkeys([*ranked, *used, *readable]) if name in known]
    shown = names[: int(np.clip(_CELLS // len(rows), _FEWEST_COLUMNS, _MOST_COLUMNS))]
    columns = [
        ColumnBalance(name=name, bands=_bands(*_cut(table[name], rows, amounts[0]), amounts))
        for name in shown
    ]
    return Balance(
        total=_bands(np.zeros(len(rows), np.intp), ["all"], amounts)[0],
        gini=None if predictor.survival else defined(gini(amounts[1], ranks, amounts[0])),
        ks=defined(ks),
        deciles=_bands(deciles(ranks), [str(place + 1) for place in range(10)], amounts),
        columns=columns,
        columns_left_off=len(names) - len(shown),
    )


def _bands(codes: Ints, labels: list[str], amounts: Floats) -> list[Band]:
    sums = [np.bincount(codes, own, len(labels)).tolist() for own in (None, *amounts)]
    return [
        Band(
            label=label,
            rows=rows,
            exposure=defined(exposure),
            actual=defined(actual),
            predicted=defined(predicted),
            ratio=defined(actual / predicted) if predicted > 0 else None,
        )
        for label, rows, exposure, actual, predicted in zip(labels, *sums, strict=True)
        if rows
    ]


def _cut(column: Column, rows: Ints, exposure: Floats) -> tuple[Ints, list[str]]:
    """Each row's band, and the bands' labels."""
    # Mapping a short column of a file would bring megabytes of its neighbours along.
    values = column.read(rows) if len(column) <= _SHORT else column.gather(rows)
    column.release()
    if column.is_coded:
        shares = np.bincount(values - GAP_CODE, exposure, len(column.levels) + 1)[1:]
        kept = np.sort(np.argsort(-shares, kind="stable")[:_LEVELS])
        bands = np.full(len(shares) + 1, len(kept))
        bands[kept], bands[GAP_CODE] = np.arange(len(kept)), len(kept) + 1
        return bands[values], [*(column.levels[level] for level in kept), "(other)", GAP_LABEL]
    return number_bands(column, values)
