"""The rows of a column by level or by band, with their exposure and their base."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from glmserve.arrays import Floats, Ints
from glmserve.errors import InvalidInput
from glmserve.features.rows import GAP_LABEL, TrainingRows
from glmserve.model.cells import SECONDS_A_DAY
from glmserve.model.factors import Axis
from glmserve.model.labels import find_label, labels_of
from glmserve.table import Column
from glmserve.wording import listed, quoted

_BANDS, _MOST_VALUES, _EDGE_ROWS = 10, 20, 5_000


def number_bands(column: Column, values: Floats) -> tuple[Ints, list[str]]:
    """Each value's band, and the bands' labels. The last band is that of the gaps."""
    gaps = np.isnan(values)
    known = values[~gaps]
    if not len(known):
        return np.zeros(len(values), np.intp), [GAP_LABEL]
    starts, is_exact = band_starts(known)
    is_past = values >= np.array(starts)[1:, None]
    codes = np.add.reduce(is_past.view(np.int8), axis=0, dtype=np.int8)
    codes[gaps] = len(starts)
    labels = band_labels([spelled_value(start, column.type) for start in starts], is_exact)
    return codes.astype(np.intp), [*labels, GAP_LABEL]


def band_starts(known: Floats, ascends: bool = False) -> tuple[list[float], bool]:
    """Of about ten equal bands, or else of one for each of a few values. And whether it is that.

    A wide table calls this for every column, and on ten numbers a list is quicker than an array.
    """
    some = known[:: -(-len(known) // _EDGE_ROWS)]
    some = some if ascends else np.sort(some)
    is_whole, is_new = len(some) == len(known), some[1:] != some[:-1]
    if np.count_nonzero(is_new) < _MOST_VALUES:
        values = np.concatenate([some[:1], some[1:][is_new]])
        if not is_whole:
            values = np.union1d(values, known[~np.isin(known, values)])
        if len(values) <= _MOST_VALUES:
            return values.tolist(), True
    edges = [some.item(band * len(some) // _BANDS) for band in range(_BANDS)]
    if not is_whole:
        edges[0] = float(known.min())
    # A very common value, such as 0, gets its own band, so that it doesn't hide the others.
    above = [known[known > common] for common in {a for a, b in pairwise(edges) if a == b}]
    return sorted({*edges, *(float(own.min()) for own in above if len(own))}), False


def band_labels(starts: list[str], is_exact: bool) -> list[str]:
    if is_exact:
        return list(starts)
    return [*(f"{a} to under {b}" for a, b in pairwise(starts)), f"from {starts[-1]}"]


def spelled_value(value: float, type: str) -> str:
    if type != "date":
        return f"{value:.10g}"
    return str(np.datetime64(round(value * SECONDS_A_DAY), "s")).removesuffix("T00:00:00")


def base_row(rows: TrainingRows, name: str) -> int | None:
    """The place of a row at the level, or in the band, that features.base_levels names."""
    if (wanted := rows.spec.features.base_levels.get(name)) is None:
        return None
    column = rows.table[name].take(rows.index)
    stored = np.unique(column.values[~column.gaps()])
    if not rows.is_category(name) and len(stored) > _MOST_VALUES:
        is_inside = not isinstance(wanted, str | bool) and stored[0] <= wanted <= stored[-1]
        position = int(stored.searchsorted(wanted, "right")) - 1 if is_inside else None
        advice = f"Use a number from {stored[0]:.10g} to {stored[-1]:.10g}."
    else:
        labels = labels_of(column, stored)
        position = find_label(labels, wanted)
        advice = f"Use one of its values: {listed(labels) or 'it has none'}."
    if position is None:
        raise InvalidInput(
            "unknown_value",
            f"features.base_levels: no training row has {quoted(wanted)} in {quoted(name)}. "
            + advice,
        )
    return int(np.argmax(column.values == stored[position]))


@dataclass(frozen=True)
class Bands:
    """The levels or bands of one axis. Each has a row."""

    labels: list[str]
    codes: Ints
    row_exposure: Floats
    """Both are by row."""
    exposure: Floats
    base: int
    are_levels: bool

    def means(self, by_row: Floats) -> Floats:
        """Weighted by the exposure, and exact for a band of one value."""
        shares, some = self.row_exposure / self.exposure[self.codes], by_row[self.examples()]
        return np.asarray(some + np.bincount(self.codes, (by_row - some[self.codes]) * shares))

    def examples(self) -> Ints:
        """A row of each."""
        places = np.empty(len(self.labels), np.intp)
        places[self.codes] = np.arange(len(self.codes))
        return places


class Banding:
    """Gives the same bands for the same rows, in whatever order they come."""

    def __init__(self, rows: TrainingRows) -> None:
        self.rows = TrainingRows(rows.table, rows.columns, np.sort(rows.index), None, rows.spec)
        self._exposure = np.ones(len(rows.index))
        for name in (rows.spec.exposure_column, rows.spec.weight_column):
            if name is not None:
                self._exposure *= self.rows.numbers(name)

    def of(self, axis: Axis) -> Bands:
        """Of `rows`, which are in the file's order."""
        rows, name = self.rows, axis.column
        if are_levels := axis.part is not None or rows.is_category(name):
            coding = rows.coding(*axis)
            codes, labels = coding.codes, [*coding.labels, GAP_LABEL]
        else:
            codes, labels = number_bands(rows.table[name], rows.numbers(name))
        exposure = np.asarray(np.bincount(codes, self._exposure), float)
        if (named := None if axis.part else base_row(rows, name)) is not None:
            base = int(codes[named])
        else:
            # Gaps are the base only where there is nothing else.
            base = int(exposure[: max(len(labels) - 1, 1)].argmax())
        return Bands(labels[: len(exposure)], codes, self._exposure, exposure, base, are_levels)

    def reordered(self, bands: Bands, index: Ints) -> Bands:
        """For the same rows of the table, in the order of `index`."""
        places = np.empty(self.rows.table.n_rows, np.intp)
        places[self.rows.index] = np.arange(len(index))
        places = places[index]
        return replace(bands, codes=bands.codes[places], row_exposure=bands.row_exposure[places])
