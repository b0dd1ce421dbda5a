"""Reading a file again: the options to start from, and what the new ones have changed."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from glmserve.arrays import Ints
from glmserve.json_types import Notice
from glmserve.schemas.dataset import Correction, Dataset, DatasetFacts, Reading
from glmserve.table import GAP_CODE, Column, Table
from glmserve.wording import counted, listed, quoted

_MOST_CHANGES = 20
NO_CHANGE = Notice(
    code="nothing_changed",
    detail="The correction changed nothing: every column and value is as in the earlier reading.",
)


def starting_options(reading: Reading) -> dict[str, Any]:
    """Those that a correction keeps, so that all else is read as it was."""
    options = reading.stated().model_dump(exclude_defaults=True)
    if reading.options is None:
        # 0.1.0 may have been told these. It wrote a point also where nothing had decided the mark.
        decimal = None if reading.decimal == "." else reading.decimal
        options |= {"decimal": decimal, "date_order": reading.date_order}
    return options


def corrected(earlier: Dataset, before: Table, facts: DatasetFacts, after: Table) -> DatasetFacts:
    """The new reading's facts, with how it differs from the earlier one."""
    changes = list(_changes(before, after))
    if len(changes) > _MOST_CHANGES:
        changes[_MOST_CHANGES:] = [f"And {counted(len(changes) - _MOST_CHANGES, 'more change')}."]
    number = earlier.correction.number + 1 if earlier.correction else 1
    correction = Correction(of=earlier.id, number=number, changes=changes)
    warnings = facts.warnings if changes else [NO_CHANGE, *facts.warnings]
    return facts.model_copy(update={"correction": correction, "warnings": warnings})


def _changes(before: Table, after: Table) -> Iterator[str]:
    if before.n_rows != after.n_rows:
        yield f"It has {counted(after.n_rows, 'row')} in place of {before.n_rows:,}."
    if new := [name for name in after.columns if name not in before]:
        yield f"New columns: {listed(new)}."
    if gone := [name for name in before.columns if name not in after]:
        yield f"Columns that are gone: {listed(gone)}."
    for column in (column for column in after if column.name in before):
        old, parts = before[column.name], []
        if old.type != column.type:
            parts.append(f"is a {column.type} in place of a {old.type}")
        if before.n_rows == after.n_rows:
            parts += _cell_changes(old, column)
        if parts:
            yield f"{quoted(column.name)} {', and '.join(parts)}."


def _cell_changes(old: Column, new: Column) -> Iterator[str]:
    lost = found = other = 0
    recode: Ints | None = None
    if old.type == new.type and old.levels != new.levels:
        recode = np.fromiter(_positions(old.levels, new.levels), np.int32, len(old.levels))
    for before, after in zip(old.blocks(), new.blocks(), strict=True):
        were_gaps, are_gaps = old.are_gaps(before), new.are_gaps(after)
        lost += int(np.count_nonzero(are_gaps & ~were_gaps))
        found += int(np.count_nonzero(were_gaps & ~are_gaps))
        if old.type == new.type:
            filled = ~(were_gaps | are_gaps)
            values = before[filled] if recode is None else recode[before[filled]]
            other += int(np.count_nonzero(values != after[filled]))
    if lost:
        yield f"has {counted(lost, 'more missing value')}"
    if found:
        yield f"has {counted(found, 'value')} that {'was' if found == 1 else 'were'} missing"
    if other:
        yield f"has another value in {counted(other, 'row')}"


def _positions(levels: Iterable[str], among: Iterable[str]) -> Iterator[int]:
    """Both are sorted. A level that isn't among them has GAP_CODE."""
    others = enumerate(among)
    other = next(others, None)
    for level in levels:
        while other and other[1] < level:
            other = next(others, None)
        yield other[0] if other and other[1] == level else GAP_CODE
