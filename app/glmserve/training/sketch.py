"""What a model keeps of its rows for its page."""

import hashlib

import numpy as np

from glmserve import spill
from glmserve.arrays import Floats, Ints
from glmserve.features.rows import Coding
from glmserve.model.date_parts import date_part
from glmserve.model.factors import Axis
from glmserve.schemas.model import ModelFacts
from glmserve.schemas.sketch import RowShares, Sketch
from glmserve.training.classical.abridgement import abridgement_of
from glmserve.training.fit import Fit
from glmserve.training.plan import Plan

_COLUMNS, _ROWS, _BINS, _FEW_VALUES = 30, 10_000, 40, 60
_DIGEST_COLUMNS, _DIGEST_ROWS = 50, 200


def sketch_of(plan: Plan, fit: Fit, facts: ModelFacts) -> Sketch:
    """`fit` is the one that is served."""
    return Sketch.model_construct(
        row_shares=_row_shares(plan.refit or plan, fit),
        term_deviations=fit.term_deviations,
        test_values_digest=_test_values_digest(plan),
        abridgement=abridgement_of(plan.refit or plan, fit, facts),
    )


def _row_shares(plan: Plan, fit: Fit) -> list[RowShares]:
    strongest = set(sorted(fit.spreads, key=fit.spreads.__getitem__, reverse=True)[:_COLUMNS])
    strongest -= {entry.name for entry in fit.predictor.inputs if entry.type == "text"}
    terms = [term for output in fit.predictor.outputs for term in output.terms]
    axes = dict.fromkeys(axis for term in terms for axis in term.axes if axis.column in strongest)
    rows = some = np.sort(plan.train)
    if len(rows) > _ROWS:
        # At random, since every nth row of a time series would miss some hours.
        some = np.sort(np.random.default_rng(0).choice(rows, _ROWS, replace=False))
    # A sample would miss a category's rare levels.
    return [
        _of_axis(plan, axis, rows if plan.table[axis.column].is_coded else some) for axis in axes
    ]


def _of_axis(plan: Plan, axis: Axis, rows: Ints) -> RowShares:
    column, name = plan.table[axis.column], plan.spec.weight_column
    weights = spill.full(len(rows), 1) if name is None else plan.table[name].gather(rows)
    found, total = RowShares(column=axis.column, part=axis.part, shares=[]), weights.sum()
    if column.is_coded:
        coding = Coding.of(column, rows, None)
        counts = spill.counts(coding.codes, len(coding.counts), weights)[: len(coding.keys)]
    else:
        values = date_part(column.gather(rows), axis.part) if axis.part else column.gather(rows)
        known = ~np.isnan(values)
        values, weights = values[known], weights[known]
        distinct, are_codes = np.unique(values), column.name in plan.spec.features.categorical
        if len(distinct) <= _FEW_VALUES or are_codes or axis.part:
            found.values = distinct.tolist()
            counts = np.bincount(distinct.searchsorted(values), weights)
        else:
            edges = _edges(distinct)
            found.edges = edges.tolist()
            places = edges.searchsorted(values) + (values == edges[0])
            counts = np.bincount(places, weights, len(edges))[1 : len(edges)]
    column.release()
    found.shares = (counts / total).round(7).tolist()
    return found


def _edges(values: Floats) -> Floats:
    """For distinct, ascending values. A wild one would leave the others a single bin."""
    low, high = values[[len(values) // 50, -1 - len(values) // 50]]
    low, high = values[np.abs(values - values.clip(low, high)) <= 3 * (high - low)][[0, -1]]
    if (values != np.floor(values)).any() or high - low > 2**40:
        return np.linspace(low / 2, high / 2, _BINS + 1) * 2
    # Bins that held unequal numbers of whole values would look like a comb.
    width = np.ceil((high - low + 1) / _BINS)
    return np.asarray(low - 0.5 + width * np.arange((high - low) // width + 2))


def _test_values_digest(plan: Plan) -> str | None:
    """Of every test row's place and target, and of a sample of their other cells."""
    if not len(rows := np.sort(plan.test)):
        return None
    digest = hashlib.sha256(rows.astype("<i8").tobytes())
    digest.update(plan.table[plan.target].gather(rows).tobytes())
    columns, some = list(plan.table), rows[:: -(-len(rows) // _DIGEST_ROWS)]
    for column in columns[:: -(-len(columns) // _DIGEST_COLUMNS)]:
        digest.update(column.gather(some).tobytes())
        column.release()
    return digest.hexdigest()[:16]
