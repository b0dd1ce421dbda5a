"""The bins of each kind of column: how they are chosen, filled and named. Gaps are the last."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import TypeAlias
from zlib import crc32

import numpy as np

from glmserve.arrays import Floats, Ints
from glmserve.features.bands import band_labels, band_starts, spelled_value
from glmserve.features.rows import GAP_LABEL
from glmserve.model.cells import UNSEEN, spelled
from glmserve.schemas.drift import Distribution

# A number that has been through single precision must stay in its band.
_ROUNDING = 1e-6
_ROWS_A_BAND = 5
_SPREAD_YEARS, _DAYS_A_YEAR = 8, 365
_FEW_LEVELS, _MOST_COMMON, _MOST_GROUPS = 30, 20, 10
_ROWS_TO_BE_NAMED, _ROWS_A_BIN, _COMMON_SHARE = 5, 20, 0.01
_WORD_GROUPS, _WORDS_READ = 8, 8


class NumberPartition:
    """Below the training range, the bands, and above it."""

    def __init__(self, distribution: Distribution) -> None:
        self._distribution = distribution
        starts, high = distribution.starts, distribution.high
        cuts = [
            start - min(abs(start) * _ROUNDING, start / 2 - before / 2)
            for before, start in pairwise([-math.inf, *starts])
        ]
        top = [] if high is None else [math.nextafter(high + abs(high) * _ROUNDING, math.inf)]
        # NaN sorts last.
        self._cuts = np.array([-math.inf, *cuts, *top, math.nan, math.nan])

    @staticmethod
    def chosen(name: str, values: Floats) -> Distribution:
        known = values[np.isfinite(values)]
        known.sort()
        if not len(known):
            return Distribution(name=name, kind="number")
        starts, is_exact = band_starts(known, ascends=True)
        # Between two neighbouring values, a band may be far narrower than its one row suggests.
        kept: list[float] = []
        behind, bounds = -_ROWS_A_BAND, [*known.searchsorted(starts).tolist(), len(known)]
        for start, (below, end) in zip(starts, pairwise(bounds), strict=True):
            if below - behind >= _ROWS_A_BAND or end - below >= _ROWS_A_BAND:
                kept.append(start)
                behind = below
        return Distribution(
            name=name,
            kind="number",
            starts=kept,
            high=known.item(-1) if len(known) - behind >= _ROWS_A_BAND else None,
            is_exact=is_exact and len(kept) == len(starts),
        )

    @staticmethod
    def chosen_for_date(name: str, values: Floats) -> Distribution:
        """Time passes, so the last band has no end, and holds at least the last year.

        It is the only one unless the dates are spread over so many years, as birthdays are, that
        a few months change little.
        """
        starts = NumberPartition.chosen(name, values).starts
        if starts:
            early, late, last = np.nanquantile(values, [0.1, 0.9, 1])
            is_spread = late - early >= _SPREAD_YEARS * _DAYS_A_YEAR
            starts[1:] = [day for day in starts[1:] if is_spread and day <= last - _DAYS_A_YEAR]
        return Distribution(name=name, kind="date", starts=starts)

    def count(self, values: Floats) -> Ints:
        below = np.sort(values).searchsorted(self._cuts)
        below[-1] = len(values)
        return below[1:] - below[:-1]

    def labels(self) -> list[str]:
        own = self._distribution
        if not own.starts:
            return ["any value", GAP_LABEL]
        starts = [spelled_value(start, own.kind) for start in own.starts]
        first = f"{'before' if own.kind == 'date' else 'under'} {starts[0]}"
        bands = band_labels(starts, own.is_exact)
        if own.high is None:
            return [first, *bands[:-1], f"from {starts[-1]}", GAP_LABEL]
        high = spelled_value(own.high, own.kind)
        bands[-1] = high if high == starts[-1] else f"{starts[-1]} to {high}"
        return [first, *bands, f"over {high}", GAP_LABEL]


class LevelPartition:
    """The common levels, groups of the others, and those that no training row had.

    The groups show a move among thousands of rare levels, and name none of them.
    """

    def __init__(self, distribution: Distribution, levels: Sequence[str | float]) -> None:
        self._distribution, self._levels = distribution, levels
        common, groups = distribution.common, distribution.groups
        self._size = len(common) + groups + 2
        self._bins = len(common) + np.arange(len(levels) + 2) % max(groups, 1)
        self._bins[common] = np.arange(len(common))
        # UNSEEN picks the last entry.
        self._bins[-2:] = self._size - 1, self._size - 2

    @staticmethod
    def chosen(name: str, rows_by_level: Ints, counted_rows: int) -> Distribution:
        """`counted_rows` of all the training rows will fill the bins."""
        total = max(int(rows_by_level.sum()), 1)
        order = np.argsort(-rows_by_level, kind="stable")
        if len(order) <= _FEW_LEVELS:
            common = order[rows_by_level[order] >= _ROWS_TO_BE_NAMED]
        else:
            # Of many small levels, the largest are so by luck, and would seem to shrink.
            order = order[:_MOST_COMMON]
            common = order[rows_by_level[order] >= max(_ROWS_A_BIN, _COMMON_SHARE * total)]
        rest = counted_rows * (1 - rows_by_level[common].sum() / total)
        groups = min(
            max(int(rest / _ROWS_A_BIN), 1), _MOST_GROUPS, len(rows_by_level) - len(common)
        )
        return Distribution(name=name, kind="levels", common=common.tolist(), groups=groups)

    def count(self, positions: Floats) -> Ints:
        # fmin replaces NaN.
        entries = np.fmin(positions, len(self._levels)).astype(np.intp)
        return np.bincount(self._bins[entries], minlength=self._size)

    def labels(self) -> list[str]:
        groups = self._distribution.groups
        named = [spelled(self._levels[position], ".") for position in self._distribution.common]
        others = [f"(other levels, {group + 1} of {groups})" for group in range(groups)]
        return [*named, *(["(other levels)"] if groups == 1 else others), "(unseen)", GAP_LABEL]


def positions_among(codes: Floats, values: Floats) -> Floats:
    """Numbers that serve as a category, in the form that a batch gives a category."""
    places = codes.searchsorted(values).clip(max=len(codes) - 1)
    return np.where(codes[places] == values, places, np.where(np.isnan(values), np.nan, UNSEEN))


class TextPartition:
    """Short, middling and long texts, each in groups by the least hash of their first words.

    Texts that share words tend to share a group, so the groups follow the vocabulary, and
    keep none of it.
    """

    def __init__(self, distribution: Distribution) -> None:
        self._starts, self._groups = np.array(distribution.starts), distribution.groups

    @staticmethod
    def chosen(name: str, values: Floats, texts: Sequence[list[str]]) -> Distribution:
        lengths = np.sort(_lengths(texts)[~np.isnan(values)])
        thirds = lengths[[len(lengths) // 3, 2 * len(lengths) // 3]] if len(lengths) else lengths
        starts = np.union1d([1], thirds[thirds > lengths.min(initial=2**31)]).tolist()
        return Distribution(name=name, kind="text", starts=starts, groups=_WORD_GROUPS)

    def count(self, values: Floats, texts: Sequence[list[str]]) -> Ints:
        least = [min(map(crc32, map(str.encode, words[:_WORDS_READ]))) for words in texts]
        bands, gap = self._starts[1:].searchsorted(_lengths(texts), "right"), self._gap_bin
        bins = bands * self._groups + np.array(least) % self._groups
        return np.bincount(np.where(np.isnan(values), gap, bins), minlength=gap + 1)

    @property
    def _gap_bin(self) -> int:
        return len(self._starts) * self._groups

    def labels(self) -> list[str]:
        bands = band_labels([f"{start:.0f}" for start in self._starts], is_exact=False)
        groups = range(1, self._groups + 1)
        return [*(f"{band} words, group {group}" for band in bands for group in groups), GAP_LABEL]


def _lengths(texts: Sequence[list[str]]) -> Ints:
    """In words. A text of n words is listed with its n − 1 pairs."""
    return (np.fromiter(map(len, texts), np.intp, len(texts)) + 1) // 2


Partition: TypeAlias = NumberPartition | LevelPartition | TextPartition
