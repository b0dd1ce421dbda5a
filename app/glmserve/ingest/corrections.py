"""Reading a file again: the options to start from, and what the new ones have changed."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from glmserve.json_types import Notice
from glmserve.schemas.dataset import Correction, Dataset, DatasetFacts, Reading
from glmserve.table import Column, Table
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
        old.release()


def _cell_changes(old: Column, new: Column) -> Iterator[str]:
    were_gaps, are_gaps = old.gaps(), new.gaps()
    if lost := int(np.count_nonzero(are_gaps & ~were_gaps)):
        yield f"has {counted(lost, 'more missing value')}"
    if found := int(np.count_nonzero(were_gaps & ~are_gaps)):
        yield f"has {counted(found, 'value')} that {'was' if found == 1 else 'were'} missing"
    if old.type == new.type:
        filled = ~(were_gaps | are_gaps)
        values = old.values[filled]
        if old.is_coded:
            codes = {level: code for code, level in enumerate(new.levels)}
            values = np.array([codes.get(level, -1) for level in old.levels], np.int32)[values]
        if other := int(np.count_nonzero(values != new.values[filled])):
            yield f"has another value in {counted(other, 'row')}"
