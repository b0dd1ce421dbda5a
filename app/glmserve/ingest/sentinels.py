"""Numbers that probably stand for a gap, such as -200 or 9999."""

import re
from collections.abc import Iterable

import numpy as np

from glmserve.arrays import Floats
from glmserve.json_types import Notice
from glmserve.schemas.model import ModelFacts
from glmserve.table import Column, Table
from glmserve.wording import quoted

_MOST_ROWS = 20_000
_FEWEST_VALUES, _VARIED = 5, 20
_STRONGEST_COLUMNS = 5
_YEAR_9999 = 2_932_532
_TYPICAL = re.compile(r"-?9{2,}(?:\.9+)?|-[19]|-[1-9]0{2,}|-(?:7{2,}|8{2,}|32768)")


def sentinel_warning(column: Column) -> Notice | None:
    """A sentinel is a conspicuous number at one end of the column, far from the rest."""
    if column.type == "date" and column.extremes()[1] >= _YEAR_9999:
        detail = (
            f"{quoted(column.name)} has dates in the year 9999. If they stand for a gap, set "
            f"column_missing={column.name}:9999-12-31."
        )
        return Notice(code="sentinel_value", detail=detail, column=column.name)
    if column.type != "number":
        return None
    for extreme in column.extremes():
        text = f"{extreme + 0.0:.12g}"
        if extreme and not _TYPICAL.fullmatch(text):
            continue
        # So many columns start at 0 that a sample has to do for them.
        step = len(column) // _MOST_ROWS + 1
        blocks = column.blocks() if extreme else [column.read(slice(None, None, step))]
        if _stands_apart(blocks, extreme):
            count = sum(np.count_nonzero(block == extreme) for block in column.blocks())
            detail = (
                f"{quoted(column.name)} has {text} in {count:,} of its rows, far from its other "
                f"values. If that stands for a gap, set column_missing={column.name}:{text}"
            )
            detail += f", or missing_token={text} for every column." if extreme else "."
            return Notice(code="sentinel_value", detail=detail, column=column.name)
    return None


def sentinels_learned(table: Table, facts: ModelFacts) -> list[Notice]:
    """The upload's warning again, where it matters: in the target and the strongest columns."""
    strongest = [entry.name for entry in facts.importance[:_STRONGEST_COLUMNS] if entry.spread]
    columns = (table[name] for name in (facts.spec.target, *strongest) if name and name in table)
    return list(filter(None, map(sentinel_warning, columns)))


def _stands_apart(blocks: Iterable[Floats], extreme: float) -> bool:
    count = others = at_low = 0
    low, high = np.inf, -np.inf
    varied: list[Floats] = []
    for values in blocks:
        count += int(np.count_nonzero(values == extreme))
        if len(rest := values[(values != extreme) & ~np.isnan(values)]):
            others, high = others + len(rest), max(high, float(rest.max()))
            if (lowest := float(rest.min())) <= low:
                at_low = at_low * (lowest == low) + int(np.count_nonzero(rest == lowest))
                low = lowest
            # The last block is sorted only if that turns out to matter.
            varied = [np.unique(np.concatenate(varied))[: _VARIED + 1], rest] if varied else [rest]
    if others < _FEWEST_VALUES:
        return False
    nearest = low if extreme < low else high
    distance, spread = abs(nearest - extreme), high - low
    if abs(extreme) >= 99:
        only_negative = extreme < 0 <= low
        return only_negative or distance > (spread / 2 if count > 1 else spread)
    # 0, -1 and -9 are ordinary numbers too, so they need a varied column and several rows.
    if count < 3 or low <= extreme or low < 0 or distance <= 0:
        return False
    if extreme < 0:
        return count > 2 * at_low and len(np.unique(np.concatenate(varied))) > _FEWEST_VALUES
    is_apart = distance > spread / 5 and 4 * count < others
    return is_apart and len(np.unique(np.concatenate(varied))) > _VARIED
