"""What the readers of tables that people lay out have in common."""

from dataclasses import replace

from glmserve.ingest.formats.base import FileReader
from glmserve.ingest.formats.outline.footer import ends_in_sums, subtotal_warnings
from glmserve.ingest.spool import SpooledValues
from glmserve.json_types import Notice
from glmserve.table import Column, Table

_TOTALS_LEFT_OUT = "The last row was left out as a row of totals. Set totals_row=false to keep it."


def _without_last_row(column: Column) -> Column:
    if isinstance(column.source, SpooledValues):
        return replace(column, source=column.source.first(len(column) - 1))
    return column.take(slice(-1))


class OutlinedReader(FileReader):
    header: list[str]
    """As the file has it, trimmed; "" where a column has no name."""

    def trimmed(self, table: Table) -> Table:
        named = zip(table, self.header, strict=True)
        table = Table(column for column, name in named if name or column.count_gaps() < len(column))
        self.reading.empty_columns = len(self.names) - len(table.columns)
        if self.file.options.totals_row is None:
            if not self.reading.totals_row and ends_in_sums(table):
                table, self.reading.totals_row = Table(map(_without_last_row, table)), True
            if self.reading.totals_row:
                self.warnings.append(Notice(code="totals_row", detail=_TOTALS_LEFT_OUT))
        self.warnings += subtotal_warnings(table)
        return table

    def warn_of_rows(self, empty: int, headers: int) -> None:
        for code, what, count in (
            ("empty_rows", "Empty rows", empty),
            ("repeated_header", "Repeats of the header", headers),
        ):
            if count:
                detail = f"{what} among the data were left out: {count:,}."
                self.warnings.append(Notice(code=code, detail=detail))
