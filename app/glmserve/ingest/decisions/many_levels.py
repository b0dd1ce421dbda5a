"""The levels of a column with many spellings, such as ids or free text, in bounded memory.

Each spelling of each piece is an entry. Entries are brought together by key to find the usual
spelling, then by that spelling to number the levels, and then by piece to give the rows codes.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glmserve.errors import TooLarge
from glmserve.ingest.cells import encoded
from glmserve.ingest.partitions import cuts_of, partitioned, text_sample
from glmserve.ingest.spool import SpooledValues, spooled
from glmserve.ingest.text_column import TextColumn, utf8_bytes
from glmserve.json_types import ValueFormat
from glmserve.model.cells import composed, level_key
from glmserve.model.inputs import cell_reader
from glmserve.stored_values import StoredLevels
from glmserve.table import GAP_CODE, Column
from glmserve.wording import quoted

_MOST_LEVELS = 2**31 - 1


class ManyLevels:
    def __init__(self, text: TextColumn, format: ValueFormat) -> None:
        self._text, self._spool, self._format = text, text.spool, format
        self._bounds = SpooledValues(self._spool, "int64")
        self._bytes = SpooledValues(self._spool, "uint8")
        self._first_entries = [0]
        self._has_byte = np.zeros(256, bool)
        self.merged: tuple[int, str, str] | None = None
        """The first entry that is read as another spelling, its own, and that other."""

    def column(self) -> Column:
        sample, entries = text_sample(self._surveyed()), self._entries()
        if self._may_merge():
            by_key = partitioned(
                self._spool, entries, lambda batch: _keys(batch["text"]), cuts_of(_keys(sample))
            )
            entries = map(self._in_usual_spelling, by_key)
        by_text = partitioned(self._spool, entries, lambda batch: batch["text"], cuts_of(sample))
        cuts = pa.array(self._first_entries[1:-1], pa.int64())
        by_piece = partitioned(self._spool, self._coded(by_text), lambda one: one["entry"], cuts)
        blocks = (
            batch["code"].to_numpy()[np.argsort(batch["entry"].to_numpy())][piece.codes]
            for batch, piece in zip(by_piece, self._text.pieces(), strict=True)
        )
        codes = spooled(self._spool, blocks, "int32")
        levels = StoredLevels(self._bounds.finished(), self._bytes.finished())
        return Column(self._text.name, "text", codes, levels)

    def _surveyed(self) -> Iterator[pa.Array]:
        for written, _ in self._text.pieces():
            self._first_entries.append(self._first_entries[-1] + len(written))
            if not self._may_merge():
                self._has_byte[utf8_bytes(written)[1]] = True
            yield pc.utf8_trim_whitespace(written)

    def _may_merge(self) -> bool:
        """Printable ASCII that has no letter in both cases can't."""
        has = self._has_byte
        return bool(has[:32].any() or has[127:].any() or (has[65:91] & has[97:123]).any())

    def _entries(self) -> Iterator[pa.RecordBatch]:
        is_gap = cell_reader("category", self._format).is_gap
        for first, piece in zip(self._first_entries, self._text.pieces(), strict=False):
            text = pc.utf8_trim_whitespace(piece.written)
            if self._format.missing_tokens:
                text = pc.if_else([is_gap(one) for one in text.to_pylist()], "", text)
            entry, tidy = first + np.arange(len(text)), _unless_plain(text, text, composed)
            yield pa.record_batch({"entry": entry, "text": tidy, "rows": piece.counts()})

    def _in_usual_spelling(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """The most frequent one of each key; of equals, the first when sorted."""
        texts, text_at = encoded(batch["text"])
        keys, key_at = encoded(_keys(texts))
        if len(keys) == len(texts):
            return batch.drop_columns("rows")
        rarity = -np.bincount(text_at, batch["rows"].to_numpy())
        ranked = pa.table({"rarity": rarity, "text": texts})
        order = pc.sort_indices(ranked, [("rarity", "ascending"), ("text", "ascending")]).to_numpy()
        usual = order[np.unique(key_at[order], return_index=True)[1]][key_at][text_at]
        entries, changed = batch["entry"].to_numpy(), np.flatnonzero(usual != text_at)
        at = changed[entries[changed].argmin()]
        merged = int(entries[at]), texts[text_at[at]].as_py(), texts[usual[at]].as_py()
        self.merged = min(merged, self.merged or merged)
        return pa.record_batch({"entry": entries, "text": texts.take(usual)})

    def _coded(self, partitions: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Adds each partition's levels to the column's."""
        self._bounds.append(np.zeros(1))
        for batch in partitions:
            texts, text_at = encoded(batch["text"])
            order = pc.sort_indices(texts).to_numpy()
            blanks, known = int(texts[order[0]].as_py() == ""), len(self._bounds) - 1
            if known + len(texts) > _MOST_LEVELS:
                detail = f"has more than {_MOST_LEVELS:,} different cells. Leave it out."
                raise TooLarge("too_many_levels", f"Column {quoted(self._text.name)} {detail}")
            codes = np.full(len(texts), GAP_CODE, np.int32)
            codes[order[blanks:]] = known + np.arange(len(texts) - blanks)
            bounds, content = utf8_bytes(texts.take(order))
            self._bounds.append(len(self._bytes) + bounds[1 + blanks :].astype(np.int64))
            self._bytes.append(content)
            yield pa.record_batch({"entry": batch["entry"], "code": codes[text_at]})


def _keys(texts: pa.Array) -> pa.Array:
    return _unless_plain(texts, pc.ascii_lower(pc.ascii_trim_whitespace(texts)), level_key)


def _unless_plain(texts: pa.Array, plain: pa.Array, change: Callable[[str], str]) -> pa.Array:
    """`change` of each text. For printable ASCII, Arrow has already found it: that is `plain`."""
    others = pc.invert(pc.ascii_is_printable(texts))
    if not others.true_count:
        return plain
    changed = pa.array(map(change, texts.filter(others).to_pylist()), pa.string())
    return pc.replace_with_mask(plain, others, changed)
