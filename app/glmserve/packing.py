"""The narrowest type that holds a column's values without loss."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from glmserve.arrays import Floats

_INTEGERS = ("int8", "int16", "int32")
_FIRST_LOOK = 64


class Packing(NamedTuple):
    """A number is an integer divided by 10**decimals, or a float. Level codes are integers."""

    dtype: str
    decimals: int = 0
    has_gaps: bool = False
    """Whether the integers hold gaps, as their lowest value."""

    def pack(self, values: NDArray[Any]) -> NDArray[Any]:
        if self.decimals:
            values = np.rint(values * 10.0**self.decimals)
        if self.has_gaps:
            values = np.fmax(values, np.iinfo(self.dtype).min)
        return np.ascontiguousarray(values, self.dtype)

    def unpack(self, stored: NDArray[Any], dtype: str) -> NDArray[Any]:
        values = stored / 10.0**self.decimals if self.decimals else stored.astype(dtype, copy=False)
        if self.has_gaps:
            np.putmask(values, stored == np.iinfo(self.dtype).min, np.nan)
        return values


def integer_packing(largest: float, decimals: int = 0, has_gaps: bool = False) -> Packing | None:
    fitting = (dtype for dtype in _INTEGERS if largest <= np.iinfo(dtype).max)
    return next((Packing(dtype, decimals, has_gaps) for dtype in fitting), None)


@np.errstate(all="ignore")
def number_packing(blocks: Iterable[Floats], most_decimals: int) -> Packing:
    decimals, largest, has_gaps, are_single = 0, 0.0, False, True
    for block in blocks:
        # The first few rule out most choices, at little cost.
        for values in (block[:_FIRST_LOOK], block):
            if (gaps := np.isnan(values)).any():
                values, has_gaps = values[~gaps], True
            are_single = are_single and bool((values.astype(np.float32) == values).all())
            while decimals <= most_decimals and not _have_decimals(values, decimals):
                decimals += 1
            if decimals > most_decimals and not are_single:
                return Packing("float64")
        largest = max(largest, -values.min(initial=0), values.max(initial=0))
    found = integer_packing(np.rint(largest * 10.0**decimals), decimals, has_gaps)
    if found and decimals <= most_decimals:
        return found
    return Packing("float32" if are_single else "float64")


def _have_decimals(values: Floats, decimals: int) -> bool:
    scale = 10.0**decimals
    rounded = np.rint(values * scale) / scale if decimals else np.rint(values)
    return bool((rounded == values).all())
