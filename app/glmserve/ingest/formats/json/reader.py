"""Records as columns. A missing key is a gap, and an inner object's keys are columns too."""

from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import chain, islice, repeat
from typing import Any

import pyarrow as pa

from glmserve.errors import InvalidInput, TooLarge
from glmserve.ingest.cells import Cells
from glmserve.ingest.formats import loose
from glmserve.ingest.formats.base import (
    LAYOUT_OPTIONS,
    FileReader,
    FileToRead,
    WantedColumns,
    check_table_size,
    nested_column,
    no_rows,
)
from glmserve.ingest.formats.json.documents import SEND_RECORDS, records_in
from glmserve.ingest.formats.json.scanner import Scanner
from glmserve.ingest.names import column_names, tidy_name
from glmserve.ingest.spool import Series
from glmserve.ingest.text_column import TextColumn
from glmserve.ingest.values import cell_place
from glmserve.json_types import ColumnType
from glmserve.model.cells import Mark
from glmserve.schemas.dataset import Reading
from glmserve.table import Column

# With any comments above it, which are then refused as such.
JSON_OPENING = (
    rb'(?:\xef\xbb\xbf)?\s*+(?:(?:```|//)[^\n]*+\s*+)*+(?:(?:\[\s*)?\{\s*["}]|\[\s*\[|\[\s*\]\s*\Z)'
)
_ROWS_A_BLOCK = 10_000
_FEW_ROWS, _MOST_RUNS = 200, 6


class _Block:
    """Some records, by column."""

    def __init__(self, records: list[Any], first: int, file: FileToRead) -> None:
        self.first, self.rows, self._limits = first, len(records), file.limits
        self.parts: dict[str, loose.Part] = {}
        self.lists: dict[str, int] = {}
        """For each column that holds a list, the first row that does."""
        self.objects: dict[str, int] = {}
        if set(map(type, records)) != {dict}:
            row = first + [type(record) is dict for record in records].index(False) + 1
            raise InvalidInput("not_a_table", f"Value {row:,} is not an object. {SEND_RECORDS}")
        self._add(records, "", 1)

    def _add(self, records: Sequence[dict[str, Any]], prefix: str, depth: int) -> None:
        if depth > self._limits.max_json_depth:
            detail = f"Objects may lie {depth - 1} deep in one another (max_json_depth)."
            raise TooLarge("json_too_deep", detail)
        keys = dict.fromkeys(chain.from_iterable(records))
        check_table_size(self.first + self.rows, len(self.parts) + len(keys), self._limits)
        for key in keys:
            name = prefix + tidy_name(key)
            name.encode()  # Fails on half a surrogate pair, as a cell would.
            cells = list(map(dict.get, records, repeat(key)))
            if (part := loose.packed(cells)) is cells:
                part = loose.packed(cells := self._single_values(name, cells, depth))
            self.parts[name] = (
                loose.packed(self._merged(name, cells)) if name in self.parts else part
            )

    def _single_values(self, name: str, cells: list[Any], depth: int) -> list[Any]:
        """The cells without their objects, which become columns, and their lists."""
        kinds = list(map(type, cells))
        if dict in kinds:
            self.objects[name] = self.first + kinds.index(dict) + 1
            self._add([cell if type(cell) is dict else {} for cell in cells], f"{name}.", depth + 1)
        if list in kinds:
            self.lists[name] = self.first + kinds.index(list) + 1
        return [None if type(cell) in (dict, list) else cell for cell in cells]

    def _merged(self, name: str, cells: list[Any]) -> list[Any]:
        """Records may spell one key in two ways, but no record may have both."""
        pairs = list(zip(loose.listed_cells(self.parts[name]), cells, strict=True))
        if any(None not in pair for pair in pairs):
            column_names([name, name])
        return [other if one is None else one for one, other in pairs]

    def part(self, name: str) -> loose.Part:
        return self.parts[name] if name in self.parts else pa.nulls(self.rows)


class JsonReader(FileReader):
    title = "a JSON file"
    unused_options = ("separator", "sheet", *LAYOUT_OPTIONS)

    def __init__(self, file: FileToRead) -> None:
        super().__init__(file)
        self.reading = Reading(format="json", encoding=file.encoding)
        self._first: _Block | None = None
        self._columns: dict[str, Series[loose.Part]] = {}
        """Those of an upload."""
        self._keys = self._keys_to_predict() if file.expected else self._read_upload()
        if not self._keys:
            raise no_rows()
        self.names = column_names(self._keys)

    def _keys_to_predict(self) -> list[str]:
        keys: dict[str, Any] = {}
        with closing(self._blocks()) as blocks:
            for block in blocks:
                keys |= dict.fromkeys(block.parts)
                self._first = self._first or block
                check_table_size(self._first.rows, len(keys), self.file.limits)
                if keys.keys() >= set(self.file.expected):
                    break
        return list(keys)

    def _read_upload(self) -> list[str]:
        """Its keys, without those of lists and those that only hold other keys."""
        columns, sizes = self._columns, list[int]()
        lists, objects, filled = set[str](), set[str](), set[str]()
        for block in self._blocks():
            self._first = self._first or block
            new = [key for key in block.parts if key not in columns]
            check_table_size(block.first + block.rows, len(columns) + len(new), self.file.limits)
            for key in new:
                columns[key] = Series(self.file.spool)
                for rows in sizes:
                    columns[key].append(pa.nulls(rows), rows)
            for key, column in columns.items():
                column.append(part := block.part(key), loose.size_of(part))
            sizes.append(block.rows)
            lists.update(block.lists)
            objects.update(block.objects)
            filled.update(key for key, part in block.parts.items() if not loose.is_empty(part))
        self.warnings += [nested_column(key) for key in columns if key in lists]
        left_out = lists | (objects - filled)
        return [key for key in columns if key not in left_out]

    def whole(self, types: Mapping[str, ColumnType]) -> list[Column | TextColumn]:
        return loose.whole_columns(self, [self._columns.pop(key) for key in self._keys], types)

    def known_mark(self, labels: Collection[int] = ()) -> Mark | None:
        assert self._first
        parts = (self._first.part(key) for at, key in enumerate(self._keys) if at not in labels)
        return super().known_mark() or loose.proven_mark(parts)

    def blocks(self, wanted: WantedColumns) -> Iterator[list[Column | Cells]]:
        keys = [self._keys[at] for at in wanted.positions]
        for block in self._blocks():
            for key in keys if self.file.expected else ():
                if row := block.lists.get(key) or block.objects.get(key):
                    place = cell_place(row, key)
                    fault = "a value is a number, a text or null, not a list or an object."
                    raise InvalidInput("invalid_value", f"{place}: {fault}")
            yield loose.wanted_columns(self, [block.part(key) for key in keys], wanted)

    def _blocks(self) -> Generator[_Block]:
        done = 0
        with self.file.path.open("rb") as file, _refusing_surrogates():
            for records in self._runs(Scanner(file, self.file.limits)):
                yield _Block(records, done, self.file)
                done += len(records)

    def _runs(self, scanner: Scanner) -> Iterator[list[Any]]:
        runs = scanner.runs()
        first = list(islice(runs, 2))
        if scanner.is_list or sum(map(len, first)) != 1:
            yield from _joined(chain(first, runs))
            return
        records = records_in(first[0][0], self.file.expected)
        for start in range(0, len(records), _ROWS_A_BLOCK):
            yield records[start : start + _ROWS_A_BLOCK]


def _joined(runs: Iterator[list[Any]]) -> Iterator[list[Any]]:
    """A block costs something for each column, and a run of wide records has very few."""
    for records in runs:
        for _ in range(_MOST_RUNS - 1):
            if len(records) < _FEW_ROWS:
                records += next(runs, [])
        yield records


@contextmanager
def _refusing_surrogates() -> Iterator[None]:
    try:
        yield
    except UnicodeEncodeError:
        detail = "A text has half of a surrogate pair, such as \\ud83d alone. Remove it."
        raise InvalidInput("invalid_json", detail) from None
