"""How a model's file was read, so that the files that follow it are read the same way."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple, Self

from pydantic import Field

from glmserve.json_types import ColumnType, Strict, ValueFormat
from glmserve.schemas.dataset import ReadOptions, StatedOptions


class KnownColumn(NamedTuple):
    type: ColumnType | None
    format: ValueFormat


class ColumnRun(Strict):
    """Neighbouring columns that were read alike."""

    names: list[str]
    type: ColumnType | None
    """Null leaves it to the file."""
    format: ValueFormat = Field(default_factory=ValueFormat)


class Precedent(Strict):
    options: StatedOptions = Field(default_factory=ReadOptions)
    """The reading options that were given."""
    columns: list[ColumnRun]
    """What was stated or detected for each column, in the file's order."""
    unused: list[str] = Field([], exclude_if=lambda names: not names)
    """The columns that the model did without. Words in place of their numbers are not refused."""

    @classmethod
    def of(
        cls,
        options: ReadOptions,
        columns: Iterable[tuple[str, KnownColumn]],
        unused: Iterable[str] = (),
    ) -> Self:
        runs = [
            ColumnRun(names=[name for name, _ in run], type=known.type, format=known.format)
            for known, run in groupby(columns, key=lambda column: column[1])
        ]
        return cls(options=options, columns=runs, unused=list(unused))

    def by_name(self) -> dict[str, KnownColumn]:
        return {
            name: KnownColumn(run.type, run.format) for run in self.columns for name in run.names
        }
