"""Columns that a model should not learn from: constants, row counters, identifiers, free text."""

import re
from collections.abc import Sequence

import numpy as np

from glmserve import spill
from glmserve.arrays import Ints
from glmserve.features.additive.words import is_short_text
from glmserve.features.identifiers import may_be_named, why_identifier
from glmserve.table import GAP_CODE, Column

FEW_LEVELS = 20
PROBE_ROWS, TIE_PROBE_ROWS = 16, 256
EARLIEST_YEAR = 1000

_UNNAMED = re.compile(r"column_\d+_*")
_ROW_LABELS = "identifier: it has no name, and holds row numbers"


def reason_unusable(
    column: Column, rows: Ints | None = None, target: Column | None = None
) -> str | None:
    """Why the column is left out, judged on these rows of the file. None if it is usable."""
    if rows is None:
        rows = np.arange(len(column))
    values = column.gather(rows)
    present = values != GAP_CODE if column.is_coded else ~np.isnan(values)
    if not present.any():
        return "empty: it has no values"
    # One value beside gaps is not a constant: the gaps may tell something.
    if (values == values[0]).all():
        return "constant: every row has the same value"
    if column.is_coded:
        return _reason_for_levels(column, values[present], len(rows))
    if column.type == "number":
        return _reason_for_numbers(column, rows[present], target)
    return None


def find_unusable(
    columns: Sequence[Column], rows: Ints, target: Column | None = None, reads_words: bool = False
) -> dict[str, str]:
    """The reason for each unusable column. A look at a few rows clears nearly all the others.

    `reads_words` says that the model can learn from short text.
    """
    probe = rows[:: max(1, len(rows) // PROBE_ROWS)][:PROBE_ROWS]
    seen = np.array([column.gather(probe) for column in columns], float).reshape(-1, len(probe))
    varies = np.fmax.reduce(seen, axis=1) > np.fmin.reduce(seen, axis=1)
    fractional = (seen > np.floor(seen)).any(axis=1)
    lead = seen - probe
    not_counter = ((lead < 0) | (lead > 1)).any(axis=1)

    doubtful = np.flatnonzero(~(varies & fractional)).tolist()
    repeats = _often_tie([columns[position] for position in doubtful], rows)

    reasons = {}
    has_header = not all(_UNNAMED.fullmatch(column.name) for column in columns)
    for position, ties in zip(doubtful, repeats, strict=True):
        column = columns[position]
        if has_header and _is_row_labels(column, rows):
            reasons[column.name] = reason_unusable(column, rows) or _ROW_LABELS
            continue
        if column.is_coded:
            plain = column.type == "category" and len(column.levels) <= FEW_LEVELS < len(rows)
            if reads_words and is_short_text(column, rows):
                continue
        else:
            plain = not_counter[position] and ties and not may_be_named(column.name)
        if not (plain and varies[position]) and (reason := reason_unusable(column, rows, target)):
            reasons[column.name] = reason
    return reasons


def is_row_number(column: Column, rows: Ints) -> bool:
    if column.type != "number":
        return False
    return _counts_from(column, rows) is not None or _is_row_labels(column, rows)


def _counts_from(column: Column, rows: Ints) -> float | None:
    """The value of the file's first row, if the column counts the rows from 0 or 1."""
    start = float(column.read(rows[:1])[0] - rows[0])
    parts = (rows[at] for at in spill.blocks(len(rows)))
    counts = start in (0, 1) and all((column.read(own) == own + start).all() for own in parts)
    return start if counts else None


def _often_tie(columns: Sequence[Column], rows: Ints) -> list[bool]:
    """Whether each repeats its values too often, even in a few rows, to be an identifier."""
    probe = rows[:: len(rows) // TIE_PROBE_ROWS + 1]
    seen = np.array([column.gather(probe) for column in columns], float).reshape(-1, len(probe))
    seen.sort(axis=1)
    found: list[bool] = (20 * (seen[:, 1:] == seen[:, :-1]).sum(axis=1) > len(probe) + 40).tolist()
    return found


def _reason_for_numbers(column: Column, rows: Ints, target: Column | None) -> str | None:
    if len(rows) < 3:
        return None
    if (start := _counts_from(column, rows)) is not None:
        return f"row counter: it runs {start:.0f}, {start + 1:.0f}, {start + 2:.0f}, …"
    why = why_identifier(column, rows, target)
    return f"identifier: {why}" if why else None


def _reason_for_levels(column: Column, codes: Ints, n_rows: int) -> str | None:
    used = spill.places(spill.counts(codes, len(column.levels)) > 0)
    all_differ = len(used) == n_rows > 2
    most_differ = len(used) > FEW_LEVELS and 2 * len(used) > len(codes)
    if not (all_differ or most_differ or column.type == "text"):
        return None
    words = np.mean([len(column.levels[code].split()) for code in used[:100]])
    kind = "identifier or name" if (all_differ or most_differ) and words <= 4 else "free text"
    return f"{kind}: {len(used):,} different values in {len(codes):,} rows"


def _is_row_labels(column: Column, rows: Ints) -> bool:
    """What R and pandas write under a blank name, even after rows were filtered or sorted."""
    if column.type != "number" or not _UNNAMED.fullmatch(column.name):
        return False
    values = column.gather(rows)
    are_distinct_and_whole = (values == np.floor(values)).all() and len(np.unique(values)) == len(
        rows
    )
    return bool(are_distinct_and_whole and 0 <= values.min() < EARLIEST_YEAR)
