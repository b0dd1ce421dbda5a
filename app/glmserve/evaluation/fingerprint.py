"""Recognising a model's training rows in another table."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from glmserve import spill
from glmserve.arrays import Bools, Ints
from glmserve.evaluation.row_hashes import Hashes, row_hashes
from glmserve.model.inputs import match_columns
from glmserve.schemas.fingerprint import Fingerprint, RowHashes, RowPlaces
from glmserve.table import Table

# Another row matches by accident about once in 2²⁴ times, and a step of 2³² never occurs.
_SPARE_BITS = 24
# Shares of the training rows that are equal to another one.
_RARE, _COMMON = 0.002, 0.05
_ROWS_OF_A_KIND = 10
# The server stores a fingerprint whole, and each evaluation reads it.
MOST_HASHES = 4_000_000


@dataclass(frozen=True)
class Overlap:
    trained: Bools
    """The rows that are taken to be training rows."""
    chance: float = 0.0
    """The share of new rows that would be equal to a training row."""
    is_chance: bool = False
    """Whether that explains all that are."""
    untold: Bools | None = None
    """The rows of which the fingerprint says nothing. They are as good as drawn at random."""

    def count_among(self, rows: Ints) -> int:
        found = 0 if self.is_chance else int(self.trained[rows].sum())
        if self.untold is None or not found:
            return found
        return round(found / (1 - float(self.untold[rows].mean())))

    @property
    def suspects(self) -> Bools:
        """If no row that can be told was trained on, the table is taken to be new."""
        is_mixed = self.untold is not None and self.trained.any() and not self.is_chance
        return self.trained | self.untold if is_mixed else self.trained  # type: ignore[operator]

    @property
    def is_estimate(self) -> bool:
        return self.chance > _COMMON


def fingerprint_of(
    table: Table,
    rows: Ints,
    inputs: Sequence[str],
    outcome: Sequence[str],
    others: Sequence[str],
    group: str | None = None,
) -> Fingerprint:
    """By as few columns as tell the rows apart.

    If the inputs do, it holds nothing of the target, and knows a row whose target was corrected.
    """
    hashes, columns = np.zeros(table.n_rows, np.uint64), list[str]()
    steps: list[tuple[RowHashes, float, Hashes]] = []
    for more in (inputs, outcome, others):
        columns = [*columns, *more]
        hashes = row_hashes((table[name] for name in more), hashes)
        (kept := hashes[rows]).sort()
        steps.append((_packed(columns, kept, MOST_HASHES), _repeats(kept), hashes))
        del kept
        if steps[-1][1] <= _RARE:
            break
    # Rows that every column leaves equal are copies, which more columns don't help with.
    best = next(at for at, step in enumerate(steps) if step[1] <= steps[-1][1] + _RARE)
    narrow, repeats, hashes = steps[min(best, 1)]
    found = Fingerprint(hashes=[narrow] if best < 2 else [steps[best][0], narrow])
    if repeats > _RARE or not narrow.is_whole:
        trained = np.zeros(table.n_rows, bool)
        trained[rows] = True
        found.places = _places(hashes, trained)
    if group is not None:
        groups = spill.distinct(spill.take(_hashes(table, [group]), rows))
        found.groups = _packed([group], groups, len(groups))
    return found


def overlap(fingerprint: Fingerprint, table: Table) -> Overlap:
    """The table has the model's inputs and target, as the model reads them."""
    stored = next(one for one in fingerprint.hashes if _has(table, one.columns))
    kept, hashes = _unpacked(stored), _hashes(table, stored.columns)
    leading, chance = _leading(hashes, stored.bits), _repeats(kept)
    places, narrow = fingerprint.places, fingerprint.hashes[-1]
    if places and table.n_rows >= places.rows and (chance > _RARE or not stored.is_whole):
        own = hashes if stored is narrow else _hashes(table, narrow.columns)
        if _digest(own[: places.rows]) == places.digest:
            return Overlap(_trained_at(places, np.arange(table.n_rows)))

    copies = _copies_in(kept, leading)
    if not (equal := copies > 0).any():
        return Overlap(equal)
    untold = None if stored.is_whole else leading > kept[-1]
    is_chance = _is_chance(equal if untold is None else equal[~untold], kept, chance)
    if chance <= _COMMON:
        return Overlap(equal, chance, is_chance, untold)
    # Of equal rows, only as many can have been trained on as the model had.
    trained = _occurrences(leading) < copies
    if trained.sum() < len(kept) and is_chance:
        return Overlap(np.zeros_like(trained), chance, is_chance=True)
    return Overlap(trained, chance, untold=untold)


class PlaceCheck:
    """Tells, a block at a time, whether a table begins with the rows of the model's own."""

    def __init__(self, fingerprint: Fingerprint) -> None:
        self._fingerprint, self._columns = fingerprint, fingerprint.hashes[-1].columns
        self._digest = hashlib.sha256()
        self.rows_wanted = fingerprint.places.rows if fingerprint.places else 0

    def add(self, block: Table) -> None:
        if self.rows_wanted:
            hashes = _hashes(block, self._columns)[: self.rows_wanted]
            self._digest.update(_digested(hashes))
            self.rows_wanted -= len(hashes)

    def for_sample(self, sample: Table, rows: Ints) -> Fingerprint:
        """The fingerprint, with the places that the training rows have among these rows."""
        places = self._fingerprint.places
        if not (places and self._digest.hexdigest().startswith(places.digest)):
            return self._fingerprint
        own = _places(_hashes(sample, self._columns), _trained_at(places, rows))
        return self._fingerprint.model_copy(update={"places": own})


def in_trained_groups(fingerprint: Fingerprint, table: Table) -> Bools:
    groups = fingerprint.groups
    if groups is None or not _has(table, groups.columns):
        return np.zeros(table.n_rows, bool)
    return _copies_in(_unpacked(groups), _leading(_hashes(table, groups.columns), groups.bits)) > 0


def _is_chance(equal: Bools, kept: Hashes, chance: float) -> bool:
    """Whether about as many rows equal a training row as training rows equal one another."""
    excess = float(equal.mean()) - chance
    noise = 3 * (chance * (1 - chance) * (1 / len(equal) + 2 / len(kept))) ** 0.5
    if chance <= _COMMON:
        return bool(excess <= noise)
    # A file that holds each row twice has no rare rows either, though new ones would differ.
    is_coarse = chance < 0.99 or len(kept) >= _ROWS_OF_A_KIND * len(np.unique(kept))
    return bool(is_coarse and abs(excess) <= noise + 0.01)


def _has(table: Table, columns: Sequence[str]) -> bool:
    return len(match_columns(list(table.columns), columns)) == len(columns)


def _hashes(table: Table, columns: Sequence[str]) -> Hashes:
    names = match_columns(list(table.columns), columns).values()
    return row_hashes((table[name] for name in names), np.zeros(table.n_rows, np.uint64))


def _leading(hashes: Hashes, bits: int) -> Hashes:
    return hashes >> np.uint64(64 - bits)


def _places(hashes: Hashes, trained: Bools) -> RowPlaces:
    bits = np.packbits(trained).tobytes()
    return RowPlaces(rows=len(hashes), digest=_digest(hashes), trained=bits)


def _trained_at(places: RowPlaces, rows: Ints) -> Bools:
    # Later rows read the zero that is appended.
    held = np.frombuffer(places.trained + b"\0", np.uint8).take(rows >> 3, mode="clip")
    return np.asarray(held >> (7 - (rows & 7)).astype(np.uint8) & 1, bool)


def _packed(columns: list[str], ascending: Hashes, most: int) -> RowHashes:
    bits = (1 + int(np.count_nonzero(ascending[1:] != ascending[:-1]))).bit_length() + _SPARE_BITS

    def steps(at: slice) -> NDArray[np.uint32]:
        before = ascending[at.start - 1] if at.start else np.uint64(0)
        return np.diff(_leading(np.append(before, ascending[at]), bits)).astype("<u4")

    packed = spill.by_blocks(min(len(ascending), most), steps).tobytes()
    return RowHashes(columns=columns, bits=bits, steps=packed, is_whole=len(ascending) <= most)


def _unpacked(stored: RowHashes) -> Hashes:
    return np.frombuffer(stored.steps, "<u4").cumsum(dtype=np.uint64)


def _repeats(ascending: Hashes) -> float:
    """By Good and Turing, this is also the chance that a new row is equal to one of them."""
    ties = np.concatenate([[False], ascending[1:] == ascending[:-1], [False]])
    return float((ties[1:] | ties[:-1]).mean())


def _copies_in(ascending: Hashes, hashes: Hashes) -> Ints:
    order = hashes.argsort()  # Searching in order is several times quicker.
    wanted, copies = hashes[order], np.empty(len(hashes), np.intp)
    copies[order] = ascending.searchsorted(wanted, "right") - ascending.searchsorted(wanted)
    return copies


def _occurrences(hashes: Hashes) -> Ints:
    """How many earlier rows have the same hash."""
    order = hashes.argsort(kind="stable")
    ascending, earlier = hashes[order], np.empty(len(hashes), np.intp)
    earlier[order] = np.arange(len(hashes)) - ascending.searchsorted(ascending)
    return earlier


def _digest(hashes: Hashes) -> str:
    return hashlib.sha256(_digested(hashes)).hexdigest()[:32]


def _digested(hashes: Hashes) -> memoryview:
    return np.ascontiguousarray(hashes, "<u8").data
