"""Each column by itself. Numbers are summarised many columns at a time."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from glmserve import sampling
from glmserve.arrays import Floats, Ints
from glmserve.ingest.values import iso_dates
from glmserve.profile.tallies import NumberTally, level_counts
from glmserve.schemas.profile import ColumnProfile, Histogram, LevelCount
from glmserve.table import Column

MOST_HISTOGRAMS = 500
BLOCK_CELLS = 1 << 20
_BINS = 20
_MOST_LEVELS = 20
_QUARTILES = np.array([0.25, 0.5, 0.75])


def in_blocks(columns: Sequence[Column], rows: int) -> Iterator[Sequence[Column]]:
    step = max(1, BLOCK_CELLS // max(rows, 1))
    return (columns[start : start + step] for start in range(0, len(columns), step))


def summarise(columns: Sequence[Column], rows: int) -> dict[str, ColumnProfile]:
    found = {column.name: _of_levels(column) for column in columns if column.is_coded}
    measured = [column for column in columns if not column.is_coded]
    histograms = MOST_HISTOGRAMS
    for block in in_blocks(measured, rows):
        of_values = _of_long_values if rows > sampling.SAMPLE_ROWS else _of_values
        found |= {summary.name: summary for summary in of_values(block, histograms)}
        histograms -= len(block)
    return {column.name: found[column.name] for column in columns}


def centred(values: Floats) -> tuple[Floats, Floats, Floats]:
    """Each line's deviations from its mean, 0 for a gap; the mean; and their unit.

    The unit is a power of two near the largest value, so that no square overflows.
    """
    gaps = np.isnan(values)
    low, high = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    unit = np.ldexp(1.0, np.frexp(np.nan_to_num(np.fmax(-low, high)))[1] - 1)
    deviations = values / unit[:, None]
    deviations[gaps] = 0
    mean = deviations.sum(axis=1) / np.maximum(values.shape[1] - gaps.sum(axis=1), 1)
    mean = np.where(low == high, low / unit, mean)  # So that a constant has no deviation at all.
    deviations -= mean[:, None]
    deviations[gaps] = 0
    return deviations, mean * unit, unit


@np.errstate(all="ignore")
def moments(values: Floats) -> tuple[Floats, Floats, Floats]:
    """Each line's mean, sample standard deviation and adjusted skew; NaN where undefined."""
    count = np.count_nonzero(~np.isnan(values), axis=1).astype(float)
    deviations, mean, unit = centred(values)
    squares = deviations * deviations
    second, third = squares.sum(axis=1), np.einsum("ij,ij->i", squares, deviations)
    return _from_sums(count, mean, second, third, unit)


@np.errstate(all="ignore")
def _from_sums(
    count: Floats, mean: Floats, second: Floats, third: Floats, unit: Floats
) -> tuple[Floats, Floats, Floats]:
    std = np.where(count > 1, np.sqrt(second / (count - 1)) * unit, np.nan)
    skew = np.where(
        count > 2, count * np.sqrt(count - 1) / (count - 2) * third / second**1.5, np.nan
    )
    return np.where(count > 0, mean, np.nan), std, skew


def tallied_moments(tally: NumberTally) -> list[float | None]:
    """As `moments`, of a column that has values."""
    sums = np.array([tally.count, *tally.central_sums()])[:, None]
    return defined(np.concatenate(_from_sums(*sums)))


def defined(values: Floats) -> list[float | None]:
    listed: list[float | None] = np.where(np.isfinite(values), values, None).tolist()  # type: ignore[call-overload]
    return listed


def histogram(ordered: Floats) -> Histogram:
    """Of sorted values without gaps."""
    low, high = float(ordered[0]), float(ordered[-1])
    edges = _edges(low, high, high - low < 1.5 * _BINS and (ordered == np.floor(ordered)).all())
    ends = np.searchsorted(ordered, edges[1:-1])
    return Histogram(edges=edges.tolist(), counts=np.diff([0, *ends, len(ordered)]).tolist())


def tallied_histogram(tally: NumberTally) -> Histogram:
    low, high = float(tally.low), float(tally.high)
    edges = _edges(low, high, high - low < 1.5 * _BINS and tally.are_whole)
    ends = tally.counts_below(edges[1:-1])
    return Histogram(edges=edges.tolist(), counts=np.diff([0, *ends, tally.count]).tolist())


def _edges(low: float, high: float, are_few_and_whole: bool | np.bool_) -> Floats:
    """A few whole numbers get a bar each."""
    if low == high or are_few_and_whole:
        return low - 0.5 + np.arange(round(high - low) + 2)
    shares = np.linspace(0, 1, _BINS + 1)
    edges: Floats = np.maximum.accumulate(low * (1 - shares) + high * shares)
    return edges


@np.errstate(all="ignore")
def _of_values(columns: Sequence[Column], histograms: int) -> Iterator[ColumnProfile]:
    ordered = np.stack([column.read(slice(None)) for column in columns])
    ordered.sort(axis=1)  # Gaps go last.
    rows = ordered.shape[1]
    counts = np.count_nonzero(~np.isnan(ordered), axis=1)
    distinct = (np.count_nonzero(ordered[:, 1:] > ordered[:, :-1], axis=1) + (counts > 0)).tolist()
    means, stds, skews = map(defined, moments(ordered))
    marks = _five_numbers(ordered, counts)
    for at, (column, count) in enumerate(zip(columns, counts.tolist(), strict=True)):
        figures = {}
        if count:
            has_times = column.type == "date" and bool((ordered[at, :count] % 1).any())
            figures = _marked(column, marks[at], has_times)
            if column.type == "number":
                figures |= {"mean": means[at], "std": stds[at], "skew": skews[at]}
        yield ColumnProfile(
            name=column.name,
            type=column.type,
            count=count,
            missing=rows - count,
            distinct=distinct[at],
            two_valued=distinct[at] == 2,
            histogram=histogram(ordered[at, :count]) if count and at < histograms else None,
            **figures,
        )


@np.errstate(all="ignore")
def _of_long_values(columns: Sequence[Column], histograms: int) -> Iterator[ColumnProfile]:
    for at, column in enumerate(columns):
        tally, figures = NumberTally(column), dict[str, Any]()
        if tally.count:
            ordered = np.sort(tally.sample())
            (five,) = _five_numbers(ordered[None], np.array([len(ordered)]))
            five[[0, -1]] = tally.low, tally.high
            figures = _marked(column, five, not tally.are_whole)
            if column.type == "number":
                figures |= dict(zip(("mean", "std", "skew"), tallied_moments(tally), strict=True))
        distinct = tally.distinct()
        yield ColumnProfile(
            name=column.name,
            type=column.type,
            count=tally.count,
            missing=len(column) - tally.count,
            distinct=distinct,
            two_valued=distinct == 2,
            histogram=tallied_histogram(tally) if tally.count and at < histograms else None,
            **figures,
        )


def _marked(column: Column, five: Floats, has_times: bool) -> dict[str, Any]:
    marks = (
        iso_dates(five if has_times else np.floor(five)) if column.type == "date" else five.tolist()
    )
    return {"min": marks[0], "quartiles": marks[1:4], "max": marks[4]}


def _five_numbers(ordered: Floats, counts: Ints) -> Floats:
    places = np.maximum(counts - 1, 0)[:, None] * np.array([0, *_QUARTILES, 1])
    below = np.take_along_axis(ordered, np.floor(places).astype(int), axis=1)
    above = np.take_along_axis(ordered, np.ceil(places).astype(int), axis=1)
    share = places % 1
    return np.where(below == above, below, below * (1 - share) + above * share)


def _of_levels(column: Column) -> ColumnProfile:
    distinct = count = 0
    frequent: list[tuple[int, int]] = []
    for first, counts in level_counts(column):
        distinct, count = distinct + int(np.count_nonzero(counts)), count + int(counts.sum())
        for _ in range(min(len(counts), _MOST_LEVELS)):
            code = int(counts.argmax())
            frequent.append((-int(counts[code]), first + code))
            counts[code] = 0
    frequent = sorted(frequent)[: min(distinct, _MOST_LEVELS)]
    return ColumnProfile(
        name=column.name,
        type=column.type,
        count=count,
        missing=len(column) - count,
        distinct=distinct,
        two_valued=distinct == 2,
        levels=[LevelCount(level=column.levels[code], count=-rows) for rows, code in frequent],
    )
