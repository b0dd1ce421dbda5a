"""What separates a text file's cells."""

import re
from collections.abc import Sequence

from glmserve.errors import InvalidInput, TooLarge
from glmserve.ingest.formats.csv.lines import Line, split_rows
from glmserve.ingest.formats.outline.rows import usual_width
from glmserve.ingest.values import cell_kind
from glmserve.settings import Limits
from glmserve.wording import quoted

# In order of preference: where a tab and a comma both fit, the comma is part of the values.
_CANDIDATES = "\t;|,"
_NAMED = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "bar": "|", "space": " "}
_DECLARATION = re.compile(r'"?sep=([^"\w\r\n])"?[,;\s]*', re.IGNORECASE)
_ALIGNED = re.compile(r"[^\t]*?(?:\S  ++|[.][0-9]++ )-?[0-9]")


def named_separator(option: str) -> str:
    separator = _NAMED.get(option.lower(), option)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise InvalidInput(
            "invalid_option",
            f"The separator {quoted(option)} can't be used. Give one ASCII character, "
            "or comma, semicolon, tab, bar or space.",
            field="separator",
        )
    return separator


def declared_separator(line: Line) -> str | None:
    """From the `sep=;` line that Excel understands."""
    found = _DECLARATION.fullmatch(line.text)
    return found[1] if found and found[1].isascii() else None


def find_separator(lines: Sequence[Line], limits: Limits) -> str:
    present = [mark for mark in _CANDIDATES if any(mark in line.text for line in lines)]
    if present == [","] and _is_one_column(lines):
        return ";"
    if "," in present and any(_has_decimal_commas(lines, mark) for mark in present[:-1]):
        present.pop()
    if present[:1] == ["\t"] and _is_aligned_before_tab(lines, limits):
        return " "
    if len(present) == 1:
        return present[0]
    if not present:
        return " " if _is_spaced_table(lines, limits) else ","
    return max(present, key=lambda separator: _fitness(lines, separator, limits))


def _fitness(lines: Sequence[Line], separator: str, limits: Limits) -> tuple[bool, float, int]:
    """Whether it splits, the share of lines split evenly, and how few cells stay uncut."""
    rows = [row for row in split_rows(lines, separator, limits) if row.filled]
    width = usual_width(rows)
    even = [row for row in rows if row.extent <= width <= len(row.cells) + (row is rows[0])]
    if width == 1 or not even:
        return False, separator == ",", 0
    # Splitting inside quotes leaves halves of them in the cells.
    whole = [row for row in even if not any(cell.count('"') % 2 for cell in row.trimmed[:3])]
    share = (len(even) + len(whole) / 2) / len(rows)
    cells = (cell for row in rows[:5] for cell in row.trimmed[:50])
    uncut = sum(
        cell_kind(cell) == "word" and not set(cell).isdisjoint(_CANDIDATES) for cell in cells
    )
    return True, share, -uncut


def _has_decimal_commas(lines: Sequence[Line], separator: str) -> bool:
    """Whether it is in as many lines as commas are, and leaves most of those inside numbers."""
    if sum((separator in line.text) - ("," in line.text) for line in lines) < 0:
        return False
    cells = (cell for line in lines[:30] for cell in line.text.split(separator, 50)[:50])
    kinds = [cell_kind(cell.strip().strip('"')) for cell in cells if "," in cell]
    return 2 * kinds.count("number") > len(kinds)


def _is_aligned_before_tab(lines: Sequence[Line], limits: Limits) -> bool:
    """Runs of spaces between numbers make columns too, if every line then has as many."""
    if 2 * sum(bool(_ALIGNED.match(line.text)) for line in lines) <= len(lines):
        return False
    rows = [row for row in split_rows(lines, " ", limits) if row.filled]
    width = usual_width(rows)
    return len(rows[0].cells) == width and 2 * sum(len(r.cells) == width for r in rows) > len(rows)


def _is_one_column(lines: Sequence[Line]) -> bool:
    """One name over numbers such as 2,5, as a spreadsheet with decimal commas saves them."""
    name, *cells = (line.text.strip() for line in lines)
    return "," not in name and all(cell_kind(cell) in ("number", "gap") for cell in cells)


def _is_spaced_table(lines: Sequence[Line], limits: Limits) -> bool:
    """Spaces separate only where nothing else does, evenly, and mostly between numbers."""
    try:
        rows = [row for row in split_rows(lines, " ", limits) if row.filled]
    except TooLarge:
        return False
    if len(rows) < 2 or len(rows[0].cells) < 2:
        return False
    width, last = len(rows[-1].cells), rows[-1].trimmed[:50]
    even = all(len(row.cells) == width for row in rows[1:]) and width - len(rows[0].cells) in (0, 1)
    numbers = sum(cell_kind(cell) == "number" for cell in last)
    return even and 2 * numbers >= len(last) and cell_kind(" ".join(last)) != "date"
