"""Whole numbers that have more digits than a float holds."""

import pyarrow as pa
import pyarrow.compute as pc

from glmserve.ingest.partitions import cuts_of, partitioned, text_sample
from glmserve.ingest.text_column import TextColumn


def has_integers_of_one_float(text: TextColumn) -> bool:
    """Whether two of its different integers would become the same number."""
    cuts = cuts_of(_floats(text_sample(piece.written for piece in text.pieces())))
    batches = (
        pa.record_batch({"text": piece.written, "float": _floats(piece.written)})
        for piece in text.pieces()
    )
    return any(
        len(batch["float"].unique()) < len(batch["text"].unique())
        for batch in partitioned(text.spool, batches, lambda batch: batch["float"], cuts)
    )


def _floats(texts: pa.Array) -> pa.Array:
    """A gap is infinite, which no integer is."""
    return pc.if_else(pc.equal(texts, ""), "inf", texts).cast(pa.float64())
