"""Predictions for JSON rows and for files, under every protocol."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from anyio import to_thread

from glmserve.drift.counting import RowCounter
from glmserve.drift.tally import RowTally
from glmserve.ingest.batches import carried, read_batches
from glmserve.ingest.formats.base import no_rows
from glmserve.ingest.reader import open_file
from glmserve.ingest.records import carried_cells
from glmserve.json_types import Notice
from glmserve.model.cells import level_key
from glmserve.prediction.answers import Answerer, Scored
from glmserve.prediction.arrow_answer import write_arrow
from glmserve.prediction.batch import Batch
from glmserve.prediction.csv_answer import write_csv
from glmserve.prediction.json_answer import json_answer, row_fields, write_json
from glmserve.schemas.dataset import ReadOptions
from glmserve.schemas.prediction import AnswerFormat, Cell, PredictOptions
from glmserve.services.model_cache import ModelCache, ReadyModel
from glmserve.services.pulse import Pulse
from glmserve.services.traffic import Traffic
from glmserve.services.transit import SavedBody, SpooledAnswer, check_answer_size
from glmserve.settings import Settings
from glmserve.store.database import database_unavailable
from glmserve.store.store import Store
from glmserve.table import Table

# The block of a wider model is large, and is read by Python, which can't score meanwhile.
_MOST_INPUTS_READ_AHEAD = 10_000

Expect = Callable[[int], None]
"""Is told how many more rows are about to be answered."""


class _CountingAnswerer(Answerer):
    """Its rows count only once the whole request has succeeded."""

    def __init__(
        self, model: ReadyModel, options: PredictOptions, counter: RowCounter | None
    ) -> None:
        super().__init__(model.scorer, model.ranges, options)
        self._counter, self._rows = counter, RowTally()

    def answer(self, batch: Batch, ids: Sequence[Cell] | None = None) -> Scored:
        scored = super().answer(batch, ids)
        if self._counter:
            # A file's batches share one buffer.
            self._rows.add(
                Batch(batch.values.copy(), batch.positions, texts=batch.texts), scored.eta
            )
            self._rows.keep_many(self._counter)
        return scored

    def predicted(self) -> RowTally | None:
        if self._counter is None:
            return None
        self._rows.keep_few(self._counter)
        return self._rows


class Predictions:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self._cache = ModelCache(store.models, settings)
        # SQLite is asked at each prediction, which takes microseconds.
        is_remote = not store.database.is_sqlite
        self.pulse = Pulse(store.database, self._cache.refresh) if is_remote else None
        self.traffic = Traffic(store.traffic, settings)

    def model(self, reference: str) -> ReadyModel:
        return self._cache.get(reference).load()

    def model_at_hand(self, reference: str) -> ReadyModel | None:
        """None if that would mean a wait, so the event loop may ask. It may not be loaded."""
        return self._cache.peek(reference) if (self.pulse or self._cache).is_current() else None

    async def wait_for_model(self, reference: str) -> ReadyModel:
        if self.pulse:
            await self.pulse.catch_up()
            if model := self._cache.peek(reference):
                return model
            await self.check_database()
        return await to_thread.run_sync(self._cache.get, reference)

    async def check_database(self) -> None:
        """Raises `Unavailable` unless it answers. This needs no thread, and so never queues."""
        if self.pulse is None:
            return self._store.ping()
        await self.pulse.catch_up()
        if not self.pulse.is_up:
            raise database_unavailable()
        return None

    def for_few_rows(self, model: ReadyModel, rows: list[Any], options: PredictOptions) -> bytes:
        """The JSON answer, from a single batch."""
        counter, model = _counter(model, options), _suited(model, options, lambda: _keys(rows))
        answerer = Answerer(model.scorer, model.ranges, options)
        batch, scored = _answer_rows(model, answerer, rows, 0)
        answer = json_answer(answerer, scored, model.id)
        if counter:
            self.traffic.add(model.id, counter, batch, scored.eta)
        return answer

    def count(self, model: ReadyModel, predicted: RowTally | None) -> None:
        """In the serving process, for an answer of any other method."""
        if predicted and model.counter:
            self.traffic.absorb(model.id, model.counter, predicted)

    def for_rows(
        self, model: ReadyModel, rows: list[Any], options: PredictOptions, format: AnswerFormat
    ) -> SpooledAnswer:
        counter, model = _counter(model, options), _suited(model, options, lambda: _keys(rows))

        def answers(answerer: Answerer, expect: Expect) -> Generator[Scored]:
            expect(len(rows))
            yield from _in_turn(model, answerer, rows)

        return self._spool(model, counter, options, format, answers)

    def for_file(
        self,
        model: ReadyModel,
        file: SavedBody,
        reading: ReadOptions,
        options: PredictOptions,
        format: AnswerFormat,
    ) -> SpooledAnswer:
        model.load()
        with file.as_file(self._settings) as path:

            def columns() -> list[str]:
                asked = list(model.scorer.layout.line)
                with open_file(path, reading, self._settings, asked) as opened:
                    return list(opened.names)

            counter, model = _counter(model, options), _suited(model, options, columns)
            answers = partial(self._answer_file, path, reading)
            return self._spool(model, counter, options, format, answers)

    def as_fields(
        self, model: ReadyModel, rows: Iterable[Any], options: PredictOptions
    ) -> tuple[dict[str, list[Any]], list[Notice], RowTally | None]:
        """The JSON answer's fields that have one entry a row, its warnings, and what to `count`."""
        rows, counter = iter(rows), _counter(model, options)
        first = list(islice(rows, 1))
        model, rows = _suited(model, options, lambda: _keys(first)), chain(first, rows)
        answerer = _CountingAnswerer(model, options, counter)
        fields: defaultdict[str, list[Any]] = defaultdict(list)
        size = 0
        for scored in _in_turn(model, answerer, rows):
            for name, entries in row_fields(model.scorer, scored).items():
                fields[name] += entries
            if scored.chosen is not None:  # A long label is stored once, and written for each row.
                size += sum(map(len, map(str, fields["predictions"][-len(scored.chosen) :])))
                check_answer_size(size, self._settings)
        return fields, answerer.notices(), answerer.predicted()

    def _spool(
        self,
        model: ReadyModel,
        counter: RowCounter | None,
        options: PredictOptions,
        format: AnswerFormat,
        answers: Callable[[Answerer, Expect], Generator[Scored]],
    ) -> SpooledAnswer:
        answerer = _CountingAnswerer(model, options, counter)
        spooled, row_bytes = (
            SpooledAnswer(self._settings),
            answerer.least_row_bytes(format != "json"),
        )
        batches = answers(answerer, lambda rows: spooled.check(rows * row_bytes))

        def within_limit() -> Iterator[Scored]:
            for scored in batches:
                yield scored
                spooled.check()

        with spooled.writing(), closing(batches):
            if format == "json":
                write_json(answerer, within_limit(), model.id, spooled.new_file)
            elif format == "csv":
                write_csv(answerer, within_limit(), spooled.new_file())
            else:
                write_arrow(answerer, within_limit(), model.id, format, spooled.new_file())
        spooled.warnings, spooled.predicted = answerer.notices(), answerer.predicted()
        return spooled

    def _answer_file(
        self, path: Path, reading: ReadOptions, answerer: Answerer, expect: Expect
    ) -> Generator[Scored]:
        layout, id_column = answerer.scorer.layout, answerer.options.id_column
        carry = [] if id_column is None else [id_column]
        done = 0
        tables = read_batches(path, layout.inputs, reading, self._settings, carry)
        for table in tables if len(layout.inputs) > _MOST_INPUTS_READ_AHEAD else _ahead(tables):
            expect(table.n_rows)
            ids: list[Cell] | None = None
            longest_id = 0
            if id_column is not None:
                column = table[carried(id_column)]
                spellings = (*column.levels, None)  # The gap code picks the last entry.
                ids = [spellings[code] for code in column.values.tolist()]
                longest_id = max(map(len, column.levels), default=0)
            start, size = 0, answerer.batch_rows(longest_id)
            for batch in layout.batches(table, size, first_position=done):
                stop = start + len(batch.positions)
                yield answerer.answer(batch, ids and ids[start:stop])
                start = stop
            done += table.n_rows
            table = batch = None  # type: ignore[assignment]  # Freed before the next is read.
        if not done:
            raise no_rows()


def _counter(model: ReadyModel, options: PredictOptions) -> RowCounter | None:
    """Drift is followed by name, however a request refers to the model."""
    return model.counter if model.name and not options.trial else None


def _suited(
    model: ReadyModel, options: PredictOptions, columns: Callable[[], list[str]]
) -> ReadyModel:
    """A share's interval follows its total, if the rows have that column."""
    own = model.scorer.predictor.by_total
    if own and options.interval and level_key(own.total.name) in map(level_key, columns()):
        return model.reading_totals
    return model


def _keys(rows: list[Any]) -> list[str]:
    return list(rows[0]) if rows and type(rows[0]) is dict else []


def _ahead(tables: Iterator[Table]) -> Iterator[Table]:
    """Parses the next block while this one is scored and written."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, tables, None)
        while (table := coming.result()) is not None:
            coming = reader.submit(next, tables, None)
            yield table


def _in_turn(model: ReadyModel, answerer: Answerer, rows: Iterable[Any]) -> Generator[Scored]:
    waiting, done, size = iter(rows), 0, answerer.batch_rows()
    while batch := list(islice(waiting, size)):
        yield _answer_rows(model, answerer, batch, done)[1]
        done += len(batch)


def _answer_rows(
    model: ReadyModel, answerer: Answerer, rows: list[Any], start: int
) -> tuple[Batch, Scored]:
    batch, id_column = model.reader.read(rows, start), answerer.options.id_column
    ids = None if id_column is None else carried_cells(rows, id_column, start)
    return batch, answerer.answer(batch, ids)
