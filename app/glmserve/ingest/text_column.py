"""An upload's column of text, of any length."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from glmserve.arrays import Bools, Ints
from glmserve.ingest.cells import Spellings, cell_too_long, encoded, has_longer
from glmserve.ingest.spool import Series, Spool, SpooledValues, spooled
from glmserve.settings import MIB
from glmserve.table import blocks_of
from glmserve.wording import listed, quoted

MOST_SPELLINGS = 250_000
"""A column with more different cells is judged by some that stand for the rest."""
_MOST_SPELLING_BYTES = 16 * MIB
_SAMPLE_ROWS = 30_000
_OPENING_SPELLINGS = 20
_LONGEST_SAMPLED = 256
_LISTED = 8
_PIECE_ROWS, _PIECE_BYTES = 1 << 17, 2 * MIB


class TextPiece(NamedTuple):
    """Some rows."""

    written: pa.Array
    """Their distinct cells, in the order of their first rows."""
    codes: Ints

    def counts(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.written))


class TextColumn(Series[TextPiece]):
    def __init__(self, spool: Spool, name: str, longest: int) -> None:
        super().__init__(spool)
        self.name, self.rows, self._longest = name, 0, longest
        self._is_too_long = False
        self.are_labels = False
        """Whether the file says that they are, whatever they look like."""

    def add(self, text: pa.Array | pa.ChunkedArray) -> None:
        for first in range(0, len(text), _PIECE_ROWS):
            written, codes = encoded(text.slice(first, _PIECE_ROWS))
            self._is_too_long |= has_longer(written, self._longest)
            codes = codes.astype(np.min_scalar_type(-len(written)))
            self.append(TextPiece(written, codes), written.nbytes + codes.nbytes)
        self.rows += len(text)

    def check_length(self) -> None:
        if self._is_too_long:
            raise cell_too_long(f"Column {quoted(self.name)}", self._longest)

    def has_line_break(self) -> bool:
        return any(
            pc.any(pc.match_substring(piece.written, end)).as_py()
            for piece in self
            for end in "\n\r"
        )

    def pieces(self) -> Iterator[TextPiece]:
        """Small ones are joined: a wide file's blocks have few rows."""
        group: list[TextPiece] = []
        rows = size = 0
        for piece in self:
            group.append(piece)
            rows, size = rows + len(piece.codes), size + piece.written.nbytes
            if rows >= _PIECE_ROWS or size >= _PIECE_BYTES:
                yield _joined(group)
                group, rows, size = [], 0, 0
        if group:
            yield _joined(group)

    def cells(self) -> "ColumnCells":
        """All of its spellings if they fit in memory, and else a sample."""
        known, counts = None, np.zeros(0, np.intp)
        codes = SpooledValues(self.spool, "int32")
        for piece in self.pieces():
            known, own = _joined([piece], known)
            if len(known) > MOST_SPELLINGS or _text_bytes(known) > _MOST_SPELLING_BYTES:
                return self._sample(known[:_OPENING_SPELLINGS])
            before, counts = counts, np.bincount(own, minlength=len(known))
            counts[: len(before)] += before
            codes.append(own)
        return ColumnCells.of(self, known, counts, codes.finished())

    def sampled_rows(self) -> Ints:
        count = min(_SAMPLE_ROWS, self.rows)
        return np.unique(np.random.default_rng(0).integers(self.rows, size=count))

    def _sample(self, opening: pa.Array) -> "ColumnCells":
        rows, first, texts = self.sampled_rows(), 0, [shortened(opening)]
        for written, codes in self:
            low, high = rows.searchsorted([first, first + len(codes)])
            texts.append(shortened(written.take(codes[rows[low:high] - first])))
            first += len(codes)
        sample = TextPiece(*encoded(pa.concat_arrays(texts)))
        codes = sample.codes[len(opening) :]
        return ColumnCells.of(
            self, sample.written, sample.counts(), codes, np.ones(len(sample.written), bool)
        )


@dataclass(frozen=True)
class ColumnCells(Spellings):
    text: TextColumn
    rows: Ints
    """How many each spelling stands for."""
    codes: Ints | SpooledValues
    """The rows' positions in `spellings`: of a sample of the rows, unless it `is_whole`."""
    stand_ins: Bools | None
    """The spellings that stand for others too. None if it has all, and all the rows."""

    @classmethod
    def of(
        cls,
        text: TextColumn,
        written: pa.Array,
        rows: Ints,
        codes: Ints | SpooledValues,
        stand_ins: Bools | None = None,
    ) -> "ColumnCells":
        spellings = pc.utf8_trim_whitespace(written)
        return cls(text.name, written, spellings, text, rows, codes, stand_ins)

    @property
    def is_whole(self) -> bool:
        return self.stand_ins is None

    def listed(self, among: Bools) -> str:
        """For a message, which says how many they are only if that is known."""
        texts = self.spellings.filter(among).to_pylist()
        if self.stand_ins is not None and self.stand_ins[among].any():
            return f"{listed(texts[:_LISTED])} and more"
        return listed(texts, _LISTED)

    def counts(self) -> Ints:
        return self.rows.copy()

    def code_blocks(self) -> Iterator[Ints]:
        return blocks_of(self.codes)

    def for_each_row(self, values: NDArray[Any]) -> NDArray[Any] | SpooledValues:
        """From a value for each spelling of a whole column."""
        blocks = (values[codes] for codes in self.code_blocks())
        return spooled(self.text.spool, blocks, values.dtype.name)

    def read_by(self, read: Callable[[pa.Array], NDArray[Any]]) -> NDArray[Any] | SpooledValues:
        """Each row's number, from a way to read any trimmed spellings."""
        pieces = self.text.pieces()
        blocks = (read(pc.utf8_trim_whitespace(written))[codes] for written, codes in pieces)
        return spooled(self.text.spool, blocks)


def shortened(written: pa.Array) -> pa.Array:
    """Trimmed, and cut off far beyond the length of any number or date."""
    return pc.utf8_slice_codeunits(pc.utf8_trim_whitespace(written), 0, _LONGEST_SAMPLED)


def utf8_bytes(texts: pa.Array) -> tuple[Ints, NDArray[np.uint8]]:
    """Where each text starts and the last ends, and their bytes, end to end."""
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)
    return bounds - bounds[0], np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]]


def _text_bytes(texts: pa.Array) -> int:
    return len(utf8_bytes(texts)[1]) if texts.nbytes > _MOST_SPELLING_BYTES else 0


def _joined(pieces: list[TextPiece], known: pa.Array | None = None) -> TextPiece:
    """The `known` spellings keep their positions."""
    if known is None and len(pieces) == 1:
        return pieces[0]
    texts = [piece.written for piece in pieces]
    written, places = encoded(pa.concat_arrays(texts if known is None else [known, *texts]))
    first, codes = 0 if known is None else len(known), []
    for piece in pieces:
        codes.append(places[first:][piece.codes])
        first += len(piece.written)
    return TextPiece(written, np.concatenate(codes))
