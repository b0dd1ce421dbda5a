"""A hash of each row that doesn't depend on how its file was written.

Stored fingerprints hold these hashes, so they must never change.
"""

import math
import zlib
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from glmserve import spill
from glmserve.arrays import Floats
from glmserve.model.cells import MISSING_TOKENS, SECONDS_A_DAY, level_key
from glmserve.model.cells.text import NO, YES
from glmserve.table import Column

Hashes: TypeAlias = NDArray[np.uint64]

_ANSWERS = {**dict.fromkeys(YES, 1.0), **dict.fromkeys(NO, 0.0)}
_WORD_VALUES = {**_ANSWERS, **dict.fromkeys(MISSING_TOKENS, math.nan)}
_ODD = np.uint64(0x9E3779B97F4A7C15)
_BLOCK = 1 << 15


def row_hashes(columns: Iterable[Column], start: Hashes) -> Hashes:
    """`start` is zeros, or the hashes of the columns before these."""
    hashes = spill.empty(len(start), np.uint64)
    # Block by block, so that a file of hashes is written once.
    sources = [(column, _level_bits(column) if column.is_coded else None) for column in columns]
    for at in range(0, len(hashes), _BLOCK):
        own = hashes[at : at + _BLOCK]
        own[:] = start[at : at + _BLOCK]
        for column, levels in sources:
            values = column.read(slice(at, at + _BLOCK))
            if levels is not None:
                own ^= levels[values]
            else:
                own ^= _number_bits(
                    np.rint(values * SECONDS_A_DAY) if column.type == "date" else values
                )
            for _ in range(2):
                own ^= own >> np.uint64(32)
                own *= _ODD
    return hashes


@np.errstate(over="ignore", invalid="ignore")
def _number_bits(values: Floats) -> Hashes:
    """Fractions in single precision, which is all that some formats keep. Ids keep every digit."""
    rounded = np.where(values == np.rint(values), values, values.astype(np.float32)) + 0.0
    rounded[np.isnan(rounded)] = np.inf
    return rounded.view(np.uint64)


def _level_bits(column: Column) -> Hashes:
    """007 is 7, true is 1 and NA a gap, as another format may have them. The last is the gap's."""
    values, count = chain(map(_level_value, column.levels), [math.nan]), len(column.levels) + 1
    return spill.by_blocks(
        count, lambda at: _number_bits(np.fromiter(values, float, at.stop - at.start))
    )


def _level_value(level: str) -> float:
    key = level_key(level)
    if key in _WORD_VALUES:
        return _WORD_VALUES[key]
    if key[-1].isdigit() and not key[0].isalpha() and len(key) < 16:
        with suppress(ValueError):
            return float(key)
    text = key.encode(errors="replace")
    return float(zlib.crc32(text) << 20 | zlib.adler32(text) % 0xFFFFD)
