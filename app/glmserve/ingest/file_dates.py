"""The dates of a file to predict, which may show more than the training file's did."""

from glmserve.arrays import Bools, Floats
from glmserve.ingest.cells import Cells
from glmserve.ingest.decisions.date_order import (
    doubtful_year,
    has_year_first,
    proven_orders,
    refuse_half_converted,
)
from glmserve.ingest.readings.dates import DateReadings
from glmserve.ingest.readings.formatted import read_spellings
from glmserve.json_types import ValueFormat
from glmserve.model.cells import DateOrder
from glmserve.model.inputs import cell_reader


class FileDates:
    """Where training left the order open, a column's own dates settle it, or else the others'."""

    def __init__(self, is_order_given: bool) -> None:
        self._is_order_given = is_order_given
        self._proven: dict[str, set[DateOrder]] = {}
        self._readings: dict[str, DateReadings] = {}

    def learn(self, cells: Cells, format: ValueFormat) -> None:
        """For every date column of a block, before any of them is read."""
        dates = DateReadings.of(cells.spellings, cell_reader("date", format))
        self._readings[cells.name] = dates
        if format.date_order is None:
            orders = proven_orders(dates, has_year_first(dates, cells, None))
            self._proven.setdefault(cells.name, set()).update(orders)

    def read(self, cells: Cells, format: ValueFormat) -> tuple[Floats, Bools]:
        """As `read_spellings` does."""
        dates = self._readings.pop(cells.name)
        values, refused = read_spellings(cells.spellings, cell_reader("date", format), dates)
        if format.date_order is None and (order := self._order(cells, dates, bool(refused.any()))):
            reader = cell_reader("date", format.model_copy(update={"date_order": order}))
            values, refused = read_spellings(cells.spellings, reader, dates)
        if format.version > 1 and not self._is_order_given:
            refuse_half_converted(cells, dates, values)
        return values, refused

    def _order(self, cells: Cells, dates: DateReadings, is_needed: bool) -> DateOrder | None:
        known = self._proven[cells.name] or set().union(*self._proven.values())
        order = min(known) if len(known) == 1 else None
        year_first = has_year_first(dates, cells, order)
        if year_first is None:
            raise doubtful_year(cells.name, dates)
        return "ymd" if year_first else order if is_needed and order != "ymd" else None
