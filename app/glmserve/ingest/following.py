"""A stored dataset, read as the file before it was.

What the dataset's own options state comes first, then what its cells prove, then the precedent.
"""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

from glmserve.ingest.builtins import load_built_in
from glmserve.ingest.conform import conform
from glmserve.ingest.reader import read_table, with_layout_of
from glmserve.json_types import Notice, ValueFormat
from glmserve.model.compatibility import reading_change
from glmserve.model.inputs import Input, match_columns
from glmserve.schemas.dataset import Reading, ReadOptions
from glmserve.schemas.precedent import KnownColumn, Precedent
from glmserve.settings import Limits
from glmserve.table import Column, Table
from glmserve.wording import listed, quoted

_PLAIN = ValueFormat()
_MOST_CHANGES = 20


@dataclass(frozen=True)
class StoredDataset:
    table: Table
    reading: Reading
    original: Callable[[], AbstractContextManager[Path]] | None
    """Opens the file as it was uploaded. A built-in has none."""

    @classmethod
    def built_in(cls, name: str) -> "StoredDataset":
        table, facts = load_built_in(name)
        return cls(table, facts.reading, None)


@dataclass(frozen=True)
class Followed:
    table: Table
    options: ReadOptions
    warnings: list[Notice]

    def precedent(self, unused: Iterable[str] = ()) -> Precedent:
        """For the file after this one."""
        known = ((one.name, KnownColumn(one.type, one.format or _PLAIN)) for one in self.table)
        return Precedent.of(self.options, known, unused)


def follow(dataset: StoredDataset, precedent: Precedent | None, limits: Limits) -> Followed:
    """The known columns get the precedent's names and order. Any others come after them."""
    table, options, warnings = dataset.table, dataset.reading.stated(), []
    if precedent is None:
        return Followed(table, options, [])
    known = precedent.by_name()
    names = match_columns(list(table.columns), known)
    differing = [own for name, own in names.items() if not _agrees(table[own], known[name])]
    if dataset.original is None:
        wanted = ((own, known[name].type) for name, own in names.items() if own in differing)
        table = conform(table, [Input(name=own, type=type) for own, type in wanted if type])
    elif differing or with_layout_of(precedent.options, options) != options:
        with dataset.original() as path:
            table, facts = read_table(path, options, limits, precedent)
        names = match_columns(list(table.columns), known)
        warnings = [one for one in facts.warnings if one.code in ("stray_text", "earlier_layout")]
        options = facts.reading.stated()

    taken = set(names.values())
    columns = [replace(table[own], name=name) for name, own in names.items()]
    others = [column for column in table if column.name not in taken]
    options = _carried(precedent, options, Table(columns))
    return Followed(Table(columns + others), options, warnings + _changes(columns, known))


def _agrees(column: Column, known: KnownColumn) -> bool:
    """Whether reading it again would give what is stored."""
    own, wanted = column.format or _PLAIN, known.format
    if known.type is None:
        return True
    if column.type != known.type or not set(wanted.missing_tokens) <= set(own.missing_tokens):
        return False
    if own.version == wanted.version == 1:
        return own.decimal == wanted.decimal and wanted.date_order in (None, own.date_order)
    idle = {"missing_tokens": own.missing_tokens, "had_offsets": own.had_offsets}
    return own == wanted or own == wanted.model_copy(update=idle)


def _carried(precedent: Precedent, options: ReadOptions, table: Table) -> ReadOptions:
    """What was once stated stays so, until another file says otherwise."""
    earlier = precedent.options
    held = {f"{column.name}:{column.type}" for column in table}
    types = [*(entry for entry in earlier.column_type if entry in held), *options.column_type]
    fields = {
        field: getattr(options, field) or getattr(earlier, field)
        for field in ("encoding", "decimal", "date_order", "first_year")
    }
    return options.model_copy(update={**fields, "column_type": list(dict.fromkeys(types))})


def _changes(columns: list[Column], known: dict[str, KnownColumn]) -> list[Notice]:
    notices = []
    for column in columns:
        name, (type, format) = column.name, known[column.name]
        if type is None or (column.type, column.format) == (type, format):
            continue
        now = Input(name=name, type=column.type, format=column.format or _PLAIN)
        if change := reading_change(Input(name=name, type=type, format=format), now):
            detail = f"Unlike the spec's earlier file, this one has {quoted(name)} {change}."
            notices.append(Notice(code="reading_changed", detail=detail, column=name))
    if len(rest := notices[_MOST_CHANGES:]):
        detail = f"So are {listed([notice.column for notice in rest])} read differently."
        notices[_MOST_CHANGES:] = [Notice(code="reading_changed", detail=detail)]
    return notices
