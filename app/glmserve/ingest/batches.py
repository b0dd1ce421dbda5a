"""A file to predict, a block at a time, read by the model's types and not typed afresh."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from glmserve.errors import InvalidInput
from glmserve.ingest.cells import Cells
from glmserve.ingest.conform import InputReader, find_columns
from glmserve.ingest.decisions.numbers import ticked_options
from glmserve.ingest.file_dates import FileDates
from glmserve.ingest.formats.base import WantedColumns
from glmserve.ingest.names import Overrides
from glmserve.ingest.reader import open_file
from glmserve.model.inputs import Input
from glmserve.schemas.dataset import ReadOptions
from glmserve.settings import Limits
from glmserve.table import Column, Table


def read_batches(
    path: Path,
    inputs: Sequence[Input],
    options: ReadOptions,
    limits: Limits,
    carry: Sequence[str] = (),
) -> Iterator[Table]:
    """The inputs, and each `carry` column as written under `carried(name)`, in bounded memory."""
    asked = list(dict.fromkeys([*(input.name for input in inputs), *carry]))
    with open_file(path, options, limits, asked) as file:
        if options.column_type:
            raise InvalidInput(
                "invalid_option",
                "column_type has no effect here: the model's own types are used.",
                field="column_type",
            )
        overrides = Overrides(options, file.names)
        position = dict(zip(asked, find_columns(file.names, asked), strict=True))
        # A model with no inputs still needs the number of rows.
        wanted = WantedColumns(sorted(position.values()) or [0], {position[name] for name in carry})
        wanted.lists.update(position[one.name] for one in inputs if ticked_options(one.levels))
        mark, dates = file.known_mark(wanted.lists), FileDates(options.date_order is not None)
        readers = []
        for input in inputs:
            at, stored = position[input.name], input.format
            format = overrides.added_to(
                file.names[at],
                stored,
                decimal=mark or stored.decimal,
                both_marks=options.decimal == "both" if options.decimal else stored.both_marks,
                date_order=options.date_order or stored.date_order,
                first_year=options.first_year or stored.first_year,
                duration=stored.duration and (options.duration or stored.duration),
            )
            readers.append((at, InputReader(input, format, dates, not options.decimal)))
            wanted.formats[at] = format
            if input.type in ("category", "text"):
                wanted.as_text.add(at)
            elif input.type == "number" and input.name not in carry:
                wanted.numbers[format.decimal].add(at)

        for block in file.blocks(wanted):
            raw = dict(zip(wanted.positions, block, strict=True))
            for at, reader in readers:
                reader.look_at(raw[at])
            columns = [reader.read(raw[at]) for at, reader in readers]
            columns += (
                replace(_written(raw[position[name]]), name=carried(name)) for name in carry
            )
            yield Table(columns or map(_written, block))
            del block, raw, columns


def carried(name: str) -> str:
    """The name of a column's as-written copy. No file's name starts with a space."""
    return f" {name}"


def _written(raw: Column | Cells) -> Column:
    return raw.as_written() if isinstance(raw, Cells) else raw
