"""Brings together the rows that lie close in some order, however many rows there are."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glmserve.ingest.spool import Series, Spool
from glmserve.settings import MIB

PARTITION_BYTES = 4 * MIB
_BYTES_A_ROW = 24
"""Beside its text."""
_SAMPLES_A_PARTITION = 8
_LONGEST_CUT = 200
_MOST_AT_ONCE = 64


def text_sample(texts: Iterable[pa.Array]) -> pa.Array:
    """Spaced evenly among their bytes, for `cuts_of`."""
    step, done, samples = PARTITION_BYTES // _SAMPLES_A_PARTITION, 0, []
    for text in texts:
        ends = done + np.cumsum(pc.binary_length(text).to_numpy() + _BYTES_A_ROW)
        places = ends.searchsorted(np.arange(done + -done % step, ends[-1], step), "right")
        samples.append(pc.utf8_slice_codeunits(text.take(places), 0, _LONGEST_CUT))
        done = int(ends[-1])
    return pa.concat_arrays(samples)


def cuts_of(sample: pa.Array) -> pa.Array:
    return sample.sort()[_SAMPLES_A_PARTITION::_SAMPLES_A_PARTITION].unique()


def partitioned(
    spool: Spool,
    batches: Iterable[pa.RecordBatch],
    key: Callable[[pa.RecordBatch], pa.Array],
    cuts: pa.Array,
) -> Iterator[pa.RecordBatch]:
    """The rows whose key is below the first cut, then those below the second, and so on.

    A partition without rows is left out.
    """
    if not len(cuts):
        if batches := list(batches):
            yield pa.concat_batches(batches)
        return
    # With many cuts, a few are made first, so that no batch falls into crumbs.
    step, own = len(cuts) // _MOST_AT_ONCE + 1, spool.apart()
    first_cuts = cuts[step - 1 :: step]
    parts = [Series[pa.RecordBatch](own) for _ in range(len(first_cuts) + 1)]
    for batch in _joined(batches):
        places = pc.search_sorted(first_cuts, key(batch), side="right").to_numpy().astype(np.uint8)
        order, ends = np.argsort(places, kind="stable"), np.cumsum(np.bincount(places))
        for part, rows in zip(parts, np.split(order, ends[:-1]), strict=False):
            if len(rows):
                part.append(taken := batch.take(rows), taken.nbytes)
    for at, part in enumerate(parts):
        yield from partitioned(spool, part, key, cuts[at * step : (at + 1) * step - 1])


def _joined(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    group, size = [], 0
    for batch in batches:
        group.append(batch)
        if (size := size + batch.nbytes) >= PARTITION_BYTES:
            yield pa.concat_batches(group)
            group, size = [], 0
    if group:
        yield pa.concat_batches(group)
