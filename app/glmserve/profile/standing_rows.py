"""The rows that stand for a table, where a figure can't be gathered by blocks."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from glmserve import sampling
from glmserve.arrays import Ints
from glmserve.ingest.spool import Spool, spooled
from glmserve.model.labels import has_target
from glmserve.profile.correlations import MOST_LEVELS
from glmserve.table import Column, Table

_CELLS_IN_MEMORY = 1 << 23
_ROWS_OF_EACH_CLASS = 3


def is_long(column: Column | Table) -> bool:
    rows = column.n_rows if isinstance(column, Table) else len(column)
    return rows > sampling.SAMPLE_ROWS


def standing_rows(table: Table, target: Column | None, has_classes: bool, folder: Path) -> Table:
    """All of a short table. Its columns may be read whole: they don't then stay in memory."""
    if is_long(table):
        return _spooled(sampling.picked(table, _drawn(table, target, has_classes)), folder)
    is_small = table.n_rows * len(table.columns) <= _CELLS_IN_MEMORY
    return table if is_small else Table(map(sampling.unheld, table))


def _spooled(table: Table, folder: Path) -> Table:
    spool = Spool(folder)
    return Table(
        replace(one, source=spooled(spool, one.blocks(), "int32" if one.is_coded else "float64"))
        for one in table
    )


def _drawn(table: Table, target: Column | None, has_classes: bool) -> Ints:
    """At random among those with a target, and a few of each class, however rare."""
    drawn, firsts = sampling.Reservoir(), dict[float, list[int]]()
    for first in range(0, table.n_rows, sampling.SAMPLE_ROWS):
        rows = np.arange(first, min(first + sampling.SAMPLE_ROWS, table.n_rows))
        if target is not None:
            block = target.take(slice(first, first + len(rows)))
            kept = has_target(block) if len(block.levels) <= 2 * MOST_LEVELS else ~block.gaps()
            rows, values = rows[kept], block.values[kept]
            for value in np.unique(values).tolist() if has_classes else ():
                if len(own := firsts.setdefault(value, [])) < _ROWS_OF_EACH_CLASS:
                    own += rows[values == value][: _ROWS_OF_EACH_CLASS - len(own)].tolist()
        drawn.add(rows)
    rows = np.union1d(drawn.items(), np.array([row for own in firsts.values() for row in own], int))
    return rows if len(rows) else _drawn(table, None, False)
