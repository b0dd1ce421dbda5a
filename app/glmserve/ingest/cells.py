"""A column of text, held as its distinct spellings so that each is read once."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glmserve.arrays import Bools, Floats, Ints
from glmserve.errors import TooLarge
from glmserve.json_types import ColumnType, ValueFormat
from glmserve.table import GAP_CODE, Column
from glmserve.wording import quoted


def cell_too_long(place: str, limit: int) -> TooLarge:
    return TooLarge(
        "cell_too_long",
        f"{place} has a cell of more than {limit:,} characters (max_cell_length). "
        "Shorten it, or look for a quote that is never closed.",
    )


def encoded(text: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, Ints]:
    """The distinct cells in the order of their first rows, and each row's position among them.

    A null is an empty cell.
    """
    if isinstance(text, pa.ChunkedArray):
        text = text.chunk(0) if text.num_chunks == 1 else text.combine_chunks()
    if pa.types.is_dictionary(text.type):  # Its dictionary may hold cells that no row has.
        used = text.indices.dictionary_encode(null_encoding="encode")
        written, places = encoded(text.dictionary.take(used.dictionary))
        return written, places[used.indices.to_numpy()]
    found = (text.fill_null("") if text.null_count else text).dictionary_encode()
    return found.dictionary, found.indices.to_numpy()


def has_longer(written: pa.Array, longest: int) -> bool:
    return bool(written.nbytes > longest and pc.max(pc.utf8_length(written)).as_py() > longest)


def sorted_levels(levels: Sequence[str]) -> tuple[tuple[str, ...], Ints]:
    """The distinct ones in order, and each entry's code; "" is a gap."""
    ordered = sorted(set(levels) - {""})
    position = {level: code for code, level in enumerate(ordered)} | {"": GAP_CODE}
    return tuple(ordered), np.array([position[level] for level in levels], dtype=np.int32)


@dataclass(frozen=True)
class Spellings(ABC):
    name: str
    written: pa.Array
    """The distinct cells, as the file has them."""
    spellings: pa.Array
    """The same, trimmed."""

    @abstractmethod
    def counts(self) -> Ints:
        """The rows of each."""

    @abstractmethod
    def code_blocks(self) -> Iterator[Ints]:
        """Each row's position in `spellings`, in the file's order."""

    def example(self, among: Bools) -> str:
        return str(self.spellings[int(among.argmax())].as_py())

    def steps(self, among: Bools, values: Floats) -> Iterator[Floats]:
        """How the spellings' values change from each row of these spellings to the next."""
        last = values[:0]
        for codes in self.code_blocks():
            run = np.concatenate([last, values[codes[among[codes]]]])
            last = run[-1:]
            yield np.diff(run)


@dataclass(frozen=True)
class Cells(Spellings):
    """A block of rows to predict."""

    codes: Ints
    """For each row, its position in `spellings`."""

    @classmethod
    def of(cls, name: str, text: pa.Array | pa.ChunkedArray, longest: int) -> "Cells":
        written, codes = encoded(text)
        if has_longer(written, longest):
            raise cell_too_long(f"Column {quoted(name)}", longest)
        return cls(name, written, pc.utf8_trim_whitespace(written), codes)

    def counts(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.spellings))

    def code_blocks(self) -> Iterator[Ints]:
        yield self.codes

    def part(self, rows: slice) -> "Cells":
        """With only the spellings that these rows have."""
        found = pa.array(self.codes[rows]).dictionary_encode()
        used, codes = found.dictionary, found.indices.to_numpy()
        return Cells(self.name, self.written.take(used), self.spellings.take(used), codes)

    def as_written(self) -> Column:
        """Sorted in Arrow, since a column of ids has a level for every row."""
        order = pc.sort_indices(self.written).to_numpy()
        levels = self.written.take(order).to_pylist()
        blanks = levels[:2].count("")
        recode = np.empty(len(order), dtype=np.int32)
        recode[order] = np.maximum(np.arange(len(order)) - blanks, GAP_CODE)
        return Column(self.name, "text", recode[self.codes], tuple(levels[blanks:]))

    def coded(
        self, levels: Sequence[str], type: ColumnType, format: ValueFormat | None = None
    ) -> Column:
        """The column in which each spelling stands for its entry in `levels`; "" is a gap."""
        ordered, recode = sorted_levels(levels)
        return Column(self.name, type, recode[self.codes], ordered, format)


def has_infinity(column: Column | Cells) -> bool:
    """Arrow takes "inf" for a number. Such a column goes through text, where it is none."""
    return isinstance(column, Column) and any(np.isinf(one).any() for one in column.blocks())
