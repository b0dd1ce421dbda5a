"""The rows above a table's data, as the options and the rows themselves settle them."""

from collections.abc import Sequence
from dataclasses import dataclass

from glmserve.ingest.formats.base import FileToRead
from glmserve.ingest.formats.outline.header import Top
from glmserve.ingest.formats.outline.rows import Row
from glmserve.json_types import Notice
from glmserve.schemas.dataset import ReadOptions
from glmserve.wording import quoted

SAMPLE_ROWS = 200
"""How many filled rows show where a table starts."""


@dataclass(frozen=True)
class Head:
    titles: list[int]
    """The numbers of their lines."""
    names: Sequence[Row]
    """Empty if the table has no header."""
    units: Row | None
    size: int
    """The filled rows before the first of the data."""

    @classmethod
    def of(cls, top: Top, first: int, has_names: bool, file: FileToRead) -> "Head":
        rows, options = top.rows, file.options
        # In a file to predict no warning can be given, so odd words are refused, not dropped.
        known_only = bool(file.expected)
        titles = [row.number for row in rows[:first]]
        if not has_names:
            return cls(titles, [], None, first)
        labels = options.label_rows
        if labels is None:
            labels = 0 if options.units_row else top.count_labels(first, known_only)
        names = rows[first : first + 1 + labels]
        size, units = first + len(names), None
        if size < len(rows) and options.units_row is not False:
            units = (
                rows[size] if options.units_row or top.is_units(rows[size], known_only) else None
            )
        return cls(titles, names, units, size + bool(units))

    @property
    def header_row(self) -> int:
        return self.names[0].number if self.names else 0

    @property
    def label_rows(self) -> int:
        return len(self.names[1:])

    def warnings(self, options: ReadOptions, line: str, separator: str) -> list[Notice]:
        """`line` is what the format calls a row."""
        details, lines = {}, f"{line.capitalize()}s"
        if self.titles:
            first, last = self.titles[0], self.titles[-1]
            what = f"{lines} {first} to {last} were left out as titles"
            if first == last:
                what = f"{line.capitalize()} {first} was left out as a title"
            details["title_rows"] = f"{what}. Set header_row to choose the {line} of names."
        if not self.names and options.header_row is None:
            details["no_header"] = (
                "The first row looks like data, so the columns are named column_1, column_2 and "
                f"so on. If it holds names, set header_row to its {line}."
            )
        if self.label_rows and options.label_rows is None:
            details["label_rows"] = (
                f"{lines} {self.header_row} to {self.names[-1].last_number} were read as one "
                "header. Set label_rows to the number of its rows below the first, or to 0."
            )
        if self.units and options.units_row is None:
            details["units_row"] = (
                f"{line.capitalize()} {self.units.number} "
                f"({quoted(separator.join(self.units.trimmed))}) was left out as a row of units. "
                "Set units_row=false to keep it."
            )
        return [Notice(code=code, detail=detail) for code, detail in details.items()]


def table_start(top: Top, file: FileToRead) -> tuple[int, bool]:
    """As `Top.find`, but a row that has all the expected names is taken for the header."""
    if file.options.header_row is not None:
        return 0, file.options.header_row > 0
    expected = set(file.expected)
    for at, row in enumerate(top.rows if expected else []):
        if expected.issubset(row.trimmed) and (at == 0 or len(row.cells) >= top.width - 1):
            return at, True
    return top.find()
