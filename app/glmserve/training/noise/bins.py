"""What the noise may depend on, each cut into a few bins."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy

from glmserve.arrays import Floats, Ints
from glmserve.features.rows import Coding
from glmserve.model.factors import Curve
from glmserve.model.predictor import Predictor
from glmserve.model.terms import Term
from glmserve.table import Column, Table

_BINS, _EDGE_ROWS = 16, 1_000
# Between closer knots, a slope could overflow.
_LEAST_STEP = 1e-300
# Narrower at the ends, where the noise changes most.
_CUTS = (1 - np.cos(np.pi * np.arange(1, _BINS) / _BINS)) / 2
_MOST_INPUTS, _MOST_NUMBERS, _MOST_CATEGORIES, _SCREENED_ROWS = 1_000, 16, 50, 2_000


@dataclass(frozen=True)
class NumberBins:
    """Of a number or a date. Gaps are one more, the last."""

    column: str | None
    """None for the linear predictor."""
    codes: Ints
    knots: Floats
    """Each band's median."""
    prior: Floats
    """The covariance of the bands' effects, but for its scale: a trend, and bends around it."""

    @classmethod
    def of(cls, column: str | None, x: Floats) -> "NumberBins | None":
        some = x[:: -(-len(x) // _EDGE_ROWS)]
        some = np.sort(some[np.isfinite(some)])
        starts = (some[1:] - some[:-1] > _LEAST_STEP).nonzero()[0] + 1
        if not len(starts):
            return None
        if len(starts) >= _BINS:
            starts = starts.take(starts.searchsorted(_CUTS * len(some)), mode="clip")
            starts = np.array(sorted(set(starts.tolist())))
        codes = np.add.reduce((x >= some[starts, None]).view(np.int8), axis=0, dtype=np.int8)
        codes[np.isnan(x)] = len(starts) + 1
        bounds = np.concatenate([[0], starts, [len(some)]])
        middles = (bounds[:-1] + bounds[1:]) / 2
        places, prior = scipy.special.ndtri(middles / len(some)), np.eye(len(middles) + 1)
        prior[:-1, :-1] = places * places[:, None] + np.exp(np.abs(places - places[:, None]) / -2)
        return cls(column, codes.astype(np.intp), some[middles.astype(np.intp)], prior)

    @property
    def size(self) -> int:
        return len(self.prior)

    def term(self, effects: Floats) -> Term:
        assert self.column is not None
        pieces = np.column_stack([effects[:-2], np.diff(effects[:-1]) / np.diff(self.knots)])
        curve = Curve(column=self.column, knots=self.knots.tolist(), pieces=pieces.tolist())
        return Term(factors=[curve], weight=1, fill=effects[-1])


@dataclass(frozen=True)
class LevelBins:
    """Of a category, of codes, or of a part of a date. Their effects are independent."""

    coding: Coding
    prior = None

    @property
    def codes(self) -> Ints:
        return self.coding.codes

    @property
    def size(self) -> int:
        return len(self.coding.counts)

    def term(self, effects: Floats) -> Term:
        return Term.model_construct(factors=[self.coding.lookup(effects)], weight=1.0)


def binned(
    predictor: Predictor, table: Table, rows: Ints, eta: Floats, hint: Floats
) -> list[NumberBins | LevelBins]:
    """Of many number columns, only those are taken that `hint`, by row, follows most."""
    used = {entry.name for entry in predictor.used_inputs()}
    inputs = sorted(predictor.inputs, key=lambda entry: entry.name not in used)[:_MOST_INPUTS]
    codes = predictor.number_codes()
    numbers = [table[e.name] for e in inputs if e.type == "number" and e.name not in codes]
    coded = [table[e.name] for e in inputs if e.type == "category" or e.name in codes]
    dates = [table[entry.name] for entry in inputs if entry.type == "date"]

    def each() -> Iterator[NumberBins | LevelBins | None]:
        yield NumberBins.of(None, eta)
        for column in (*_likeliest(numbers, rows, hint), *dates[:_MOST_NUMBERS]):
            yield NumberBins.of(column.name, column.gather(rows))
            if column.type == "date":
                for part in ("month", "weekday", "hour"):
                    yield LevelBins(Coding.of(column, rows, None, part))
            column.release()
        for column in coded[:_MOST_CATEGORIES]:
            yield LevelBins(Coding.of(column, rows, None))

    return [bins for bins in each() if bins is not None and bins.size > 1]


def _likeliest(columns: list[Column], rows: Ints, hint: Floats) -> list[Column]:
    """By the hint's correlation with each column, or with its distance from the middle."""
    if len(columns) <= _MOST_NUMBERS:
        return columns
    step = -(-len(rows) // _SCREENED_ROWS)
    rows, hint = rows[::step], hint[::step] - hint[::step].mean()
    x = np.empty((len(columns), len(rows)), np.float64)
    for line, column in zip(x, columns, strict=True):
        line[:] = column.gather(rows)
        column.release()
    gaps = np.isnan(x)
    x[gaps] = 0
    x -= x.sum(axis=1, keepdims=True) / (~gaps).sum(axis=1, keepdims=True)
    x[gaps] = 0
    x /= np.abs(x).mean(axis=1, keepdims=True)
    x.clip(-3, 3, out=x)
    strengths = [np.abs(one @ hint) / one.std(axis=1) for one in (x, np.abs(x))]
    best = np.argsort(-np.nan_to_num(np.fmax(*strengths)), kind="stable")[:_MOST_NUMBERS]
    return [columns[place] for place in best]
