"""Where a table ends: empty rows, notes and a row of totals."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from glmserve.ingest.formats.outline.rows import Row
from glmserve.ingest.values import cell_kind
from glmserve.json_types import Notice
from glmserve.model.cells import read_number
from glmserve.table import Table
from glmserve.wording import listed, quoted

LAST_ROWS = 14
"""How many are looked at."""
_TOTAL = re.compile(
    r"(?:(?:grand )?totals?|sum|summe|gesamt(?:summe|ergebnis)?|totale|totaal|total général"
    r"|итого|합계|총계|合計|合计|总计)\s*:?",
    re.IGNORECASE,
)
_SUBTOTAL = re.compile(r"sub-?totals?|zwischensumme|sous-total|소계|小計|小计", re.IGNORECASE)
_NOTE = re.compile(r"(?:sources?|notes?) ?:|\*+ ?\w|©", re.IGNORECASE)
_MOST_LEVELS_SEARCHED = 1_000


@dataclass(frozen=True)
class LastRow:
    number: int
    """Anything that orders it among the rows."""
    cells: list[str]
    """Trimmed."""
    below_gap: bool


@dataclass(frozen=True)
class Footer:
    notes: list[str]
    has_totals: bool

    @property
    def size(self) -> int:
        """In filled rows."""
        return len(self.notes) + self.has_totals

    def warnings(self) -> list[Notice]:
        detail = f"The notes below the table were left out: {listed(self.notes)}."
        return [Notice(code="footnotes", detail=detail)] if self.notes else []


def find_footer(
    last: Sequence[LastRow], width: int, above: Callable[[int], Sequence[Row]], totals: bool | None
) -> Footer:
    """`last` has the filled rows, last first. `above` gives the first rows that precede one."""
    if not last:
        return Footer([], False)
    count = _count_notes(last, width)
    notes = [next(filter(None, row.cells)) for row in reversed(last[:count])]
    if totals is None:
        totals = _is_totals(last[count].cells, above(last[count].number))
    return Footer(notes, totals)


def _count_notes(lines: Sequence[LastRow], width: int) -> int:
    """A note is a lone text, set off by an empty line or marked as one."""
    count = 0
    for at, line in enumerate(lines[:-1] if width > 1 else []):
        filled = [cell for cell in line.cells if cell]
        if len(filled) != 1 or line.cells[0] == "" or cell_kind(filled[0]) != "word":
            break
        if len(line.cells) > 1 and " " not in filled[0]:
            break
        is_comment = len(line.cells) == 1 and filled[0].startswith(("#", "```"))
        if line.below_gap or is_comment or _NOTE.match(filled[0]):
            count = at + 1
    return count


def _is_totals(cells: Sequence[str], above: Sequence[Row]) -> bool:
    at = next((at for at, cell in enumerate(cells) if _TOTAL.fullmatch(cell)), None)
    if at is None or len(above) < 2 or any(cell_kind(cell) == "word" for cell in cells[:at]):
        return False
    rows = [row.trimmed for row in above if len(row.cells) == len(cells)]
    if any(row[at].casefold() == cells[at].casefold() for row in rows):
        return False
    if "" in cells or not rows or cell_kind(rows[0][at]) != "word":
        return True
    # A full row may be a firm named Total. A sum exceeds the values above it.
    return any(
        all(abs(read_number(cell, ".")) > abs(read_number(row[column], ".")) for row in known)
        for column, cell in enumerate(cells[:50])
        if (known := [row for row in rows if cell_kind(row[column]) == "number"])
    )


def ends_in_sums(table: Table) -> bool:
    """Whether the last row has no labels, and only numbers that sum the rows above."""
    if table.n_rows < 5:
        return False
    sums = gaps = 0
    for column in table:
        (last,) = column.read(slice(-1, None))
        is_unticked = column.format and column.format.blank_is_no and column.levels[last] == "no"
        if is_unticked or column.are_gaps(last):
            gaps += 1
            continue
        if column.type != "number":
            return False
        total, terms, rows = 0.0, 0, table.n_rows - 1
        with np.errstate(over="ignore", invalid="ignore"):
            for block in column.blocks():
                above, rows = block[:rows], rows - len(block)
                total += np.nansum(above)
                terms += int(np.count_nonzero(np.abs(above) > 0))
            if not np.isclose(total, last, rtol=1e-6, atol=0):
                return False
        sums += bool(terms > 3 and last != 0)
    return bool(sums and sums + gaps > 1)


def subtotal_warnings(table: Table) -> list[Notice]:
    """Totals among the data can't be told from a level named Total, so they are only flagged."""
    for column in islice((column for column in table if column.is_coded), 3):
        levels = tuple(column.levels) if len(column.levels) <= _MOST_LEVELS_SEARCHED else ()
        for level in levels:
            # A spreadsheet labels the sum of a group "North Total".
            group, _, last_word = level.rpartition(" ")
            is_sum = _TOTAL.fullmatch(level) or (_TOTAL.fullmatch(last_word) and group in levels)
            if is_sum or _SUBTOTAL.match(level):
                detail = (
                    f"{quoted(column.name)} has {quoted(level)} among the data. If such rows add "
                    "up other rows, remove them from the file: they would distort a model."
                )
                return [Notice(code="subtotal_rows", detail=detail, column=column.name)]
    return []
