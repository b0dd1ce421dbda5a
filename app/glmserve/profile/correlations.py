"""How columns move with the target and with each other, over the rows that have both values."""

from collections.abc import Sequence

import numpy as np

from glmserve.arrays import Floats, Ints
from glmserve.profile.summaries import centred, in_blocks
from glmserve.table import GAP_CODE, Column

MOST_LEVELS = 100
# Multiply-adds for one matrix; beyond it, rows are sampled evenly.
_WORK = 4e9
_MOST_CELLS = 1 << 22
_NEGLIGIBLE = 1e-12


def is_scale(column: Column) -> bool:
    """Whether Pearson's r applies: a number, a date, or two levels coded 0 and 1."""
    return not column.is_coded or (column.type == "category" and len(column.levels) == 2)


def as_numbers(column: Column, rows: slice = slice(None)) -> Floats:
    values: Floats = column.read(rows)
    return np.where(values == GAP_CODE, np.nan, values) if column.is_coded else values


def row_step(rows: int, columns: int) -> int:
    """1 if a matrix over this many columns can use every row."""
    affordable = min(_WORK / max(columns, 1) ** 2, _MOST_CELLS / max(columns, 1))
    return max(1, int(np.ceil(rows / affordable)))


@np.errstate(all="ignore")
def pearson(left: Floats, right: Floats) -> Floats:
    """r between each line of `left` and each line of `right`; NaN where either doesn't vary."""
    x = centred(left)[0]
    y = x if right is left else centred(right)[0]
    has_x, has_y = ~np.isnan(left), ~np.isnan(right)
    products = x @ y.T
    if has_x.all() and has_y.all():
        spreads = np.outer(np.einsum("ij,ij->i", x, x), np.einsum("ij,ij->i", y, y))
        return _bounded(products, spreads)
    in_x, in_y = has_x.astype(float), has_y.astype(float)
    count, sum_x, sum_y = in_x @ in_y.T, x @ in_y.T, in_x @ y.T
    spread_x = _spread((x * x) @ in_y.T, sum_x, count)
    spread_y = _spread(in_x @ (y * y).T, sum_y, count)
    return _bounded(products - sum_x * sum_y / count, spread_x * spread_y)


def _bounded(products: Floats, spreads: Floats) -> Floats:
    r: Floats = np.clip(products / np.sqrt(spreads), -1, 1)
    return r


def _spread(squares: Floats, sums: Floats, count: Floats) -> Floats:
    spread = squares - sums * sums / count
    return np.where(spread > _NEGLIGIBLE * squares, spread, np.nan)


def with_target(columns: Sequence[Column], target: Column) -> dict[str, float]:
    """Columns of text, or of very many levels, get no figure."""
    found: dict[str, float] = {}
    scales = [column for column in columns if is_scale(column)]
    y = as_numbers(target)[None]
    for block in in_blocks(scales, len(target)):
        values = np.stack([as_numbers(column) for column in block])
        figures = pearson(values, y)[:, 0] if is_scale(target) else _ratio(values, target.values)
        found |= dict(zip((column.name for column in block), figures.tolist(), strict=True))
    for column in columns:
        if not is_scale(column) and column.type == "category" and len(column.levels) <= MOST_LEVELS:
            found[column.name] = (
                float(_ratio(y, column.values)[0])
                if is_scale(target)
                else _cramers_v(column.values, target.values)
            )
    return {name: figure for name, figure in found.items() if not np.isnan(figure)}


@np.errstate(all="ignore")
def _ratio(values: Floats, groups: Ints) -> Floats:
    """The root of the share of each line's variance that lies between the groups."""
    order = np.flatnonzero(groups != GAP_CODE)
    order = order[np.argsort(groups[order].astype(np.int16), kind="stable")]
    if not len(order):
        return np.full(len(values), np.nan)
    starts = np.flatnonzero(np.diff(groups[order], prepend=GAP_CODE))
    values = values[:, order]
    deviations = centred(values)[0]
    sums = np.add.reduceat(deviations, starts, axis=1)
    sizes = np.add.reduceat(~np.isnan(values), starts, axis=1, dtype=np.int64)
    between = (sums * sums / np.maximum(sizes, 1)).sum(axis=1)
    ratio: Floats = np.sqrt(np.minimum(between / np.einsum("ij,ij->i", deviations, deviations), 1))
    return ratio


def _cramers_v(first: Ints, second: Ints) -> float:
    both = (first != GAP_CODE) & (second != GAP_CODE)
    pairs = first[both] * MOST_LEVELS + second[both]
    counts = np.bincount(pairs, minlength=MOST_LEVELS**2).reshape(MOST_LEVELS, -1)
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if min(counts.shape) < 2:
        return np.nan
    phi_squared = (counts**2.0 / np.outer(counts.sum(axis=1), counts.sum(axis=0))).sum() - 1
    return float(np.sqrt(np.clip(phi_squared / (min(counts.shape) - 1), 0, 1)))
