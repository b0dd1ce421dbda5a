"""How a spec is refused: each message names the field, the cause and the fix."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

import numpy as np

from glmserve.arrays import Bools, Ints
from glmserve.errors import InvalidInput
from glmserve.table import Column, Table
from glmserve.wording import LONGEST_QUOTE, counted, listed, quoted


def no_effect(field: str, circumstance: str, fix: str = "") -> InvalidInput:
    advice = f"Remove it, or {fix}." if fix else "Remove it."
    return InvalidInput(
        "option_has_no_effect", f"{field} has no effect {circumstance}. {advice}", field=field
    )


def conflict(detail: str, field: str) -> InvalidInput:
    return InvalidInput("conflicting_options", detail, field=field)


def column_named(table: Table, name: str, field: str) -> Column:
    if name in table:
        return table[name]
    guess = _closest(name, table.columns)
    advice = (
        f"Did you mean {quoted(guess)}?"
        if guess is not None
        else f"Its columns are {listed(list(table.columns))}."
    )
    raise InvalidInput(
        "unknown_column",
        f"{field}: the dataset has no column {quoted(name)}. {advice}",
        field=field,
    )


def wrong_type(field: str, name: str, found: str, wanted: Sequence[str]) -> InvalidInput:
    return InvalidInput(
        "wrong_column_type",
        f"{field} takes a {' or '.join(wanted)} column, but {quoted(name)} is a {found} column. "
        "Name another column, or upload the file again with this column's type set.",
        field=field,
    )


def refuse_values(
    column: Column, rows: Ints, bad: Bools, need: str, fix: str, field: str | None = None
) -> None:
    """Refuse if any of `rows` is marked `bad`, and show the first."""
    if not bad.any():
        return
    first = int(rows[bad].min())
    row = column.first_row + first + 1
    value = column.read(slice(first, first + 1))[0]
    found = "a gap" if column.is_coded or np.isnan(value) else f"{value:g}"
    others = int(bad.sum()) - 1
    more = f" (and {counted(others, 'more row')} like it)" if others else ""
    raise InvalidInput(
        "invalid_values",
        f"{need}, but {quoted(column.name)} has {found} in row {row:,}{more}. {fix}",
        field=field,
    )


def _closest(name: str, names: Iterable[str]) -> str | None:
    by_key = {known.strip().casefold()[:LONGEST_QUOTE]: known for known in names}
    matches = get_close_matches(name.strip().casefold()[:LONGEST_QUOTE], by_key, n=1)
    return by_key[matches[0]] if matches else None
