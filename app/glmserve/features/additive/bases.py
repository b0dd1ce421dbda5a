"""The margins of a number or of some levels, with their priors. None of this sees the target."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from glmserve import spill
from glmserve.additive.margins import Component, Margin, SlotMoments
from glmserve.arrays import Floats, Ints
from glmserve.features.additive.rulers import Keys, Knots, Ruler
from glmserve.features.additive.tails import Tails
from glmserve.features.rows import Coding

_ONE = np.ones(1)
# The share of the rows, at each end, beyond which a tamed line is level.
_TAIL, _LEAST_LEAP = 0.01, 2.0
# Sizes have so many different values, the largest so many times the middle one.
_FEWEST_SIZES, _WIDE_RATIO = 10, 3.1
_KNOT_RATIO, _MOST_FILLED = 2.1, 5
# A line that is damped more than this spans over 11 standard deviations.
_LONG_LINE = 0.3
_MOMENT_ROWS, _MOST_DISTINCT = 200_000, 500_000
_FEW_LEVELS, _ROWS_A_PAIR_LEVEL = 8, 5


class Ruled(NamedTuple):
    ruler: Ruler
    margin: Margin


def _runs(ordered: Floats) -> tuple[Floats, Ints]:
    """The distinct values, and their counts."""
    starts = np.flatnonzero(np.append(len(ordered) > 0, ordered[1:] != ordered[:-1]))
    return ordered[starts], np.diff(starts, append=len(ordered))


def _places_of(values: Floats, wanted: Floats) -> Ints:
    if not len(wanted):
        return np.empty(0, np.int64)
    return np.flatnonzero(spill.each(lambda own: np.isin(own, wanted), values))


class Distribution:
    """A number's values. Strays count as its outermost ordinary ones."""

    def __init__(self, values: Floats) -> None:
        self.values = values
        ordered = np.sort(values)
        ordered = ordered[: np.searchsorted(ordered, np.inf)]
        self.rows = len(ordered)
        self.count = min(self.rows, 1) + int(np.count_nonzero(ordered[1:] != ordered[:-1]))
        if self.count < 2:
            self.lone_strays = np.empty(0, np.int64)
            return
        self.tails = Tails(ordered, _TAIL, _LEAST_LEAP)
        low, high = self.tails.ordinary
        below, inside, above = np.split(
            ordered, [ordered.searchsorted(low), ordered.searchsorted(high, "right")]
        )
        # Of very many values, evenly spaced ranks place the knots as well.
        stride = self.count // _MOST_DISTINCT + 1
        self.distinct, counts = _runs(inside if stride == 1 else np.append(inside[::stride], high))
        self.counts = counts * stride
        strays, counts = _runs(np.concatenate([below, above]))
        self.lone_strays = _places_of(values, strays[counts == 1])
        """The rows whose value looks mistyped. One that recurs may be a code."""

    def knots(self, pieces: int, towards_ends: float) -> Floats:
        """At quantiles, more densely at the ends. No value counts for more than one piece."""
        if len(self.distinct) <= pieces + 1:
            return np.asarray(self.distinct)
        counts, even = np.minimum(self.counts, self.rows / pieces), np.linspace(0, 1, pieces + 1)
        shares = even + towards_ends * ((1 - np.cos(np.pi * even)) / 2 - even)
        places = np.searchsorted((np.cumsum(counts) - counts / 2) / counts.sum(), shares)
        return np.asarray(self.distinct[np.unique(places.clip(max=len(counts) - 1))])

    @cached_property
    def log_floor(self) -> float | None:
        """If it spans orders of magnitude, as sizes do: the least value that has a logarithm."""
        positive = self.distinct > 0
        if self.distinct[0] < 0 or positive.sum() < _FEWEST_SIZES:
            return None
        sizes = self.distinct[positive]
        is_wide = sizes[-1] > _WIDE_RATIO * sizes[len(sizes) // 2]
        return float(sizes[0] / (1 if positive.all() else 2)) if is_wide else None

    def filled(self, knots: Floats) -> Floats:
        """With more knots in a long tail, where a straight piece would be far from a logarithm."""
        if self.log_floor is None:
            return knots
        low, high = knots[len(knots) // 2 : -1], knots[len(knots) // 2 + 1 :]
        parts = np.log(high / np.maximum(low, self.log_floor)) / np.log(_KNOT_RATIO)
        more = (
            np.geomspace(a, b, min(int(count), _MOST_FILLED) + 2)[1:-1]
            for a, b, count in zip(low, high, parts, strict=True)
            if count >= 1 and a > 0
        )
        return np.unique(np.concatenate([knots, *more]))


class _MarginDraft:
    """A margin's functions, gathered component by component."""

    def __init__(self, ruler: Ruler, positions: Floats, known: int) -> None:
        self.ruler, self.positions, self.known = ruler, positions, known
        self.moments = SlotMoments(positions[:: len(positions) // _MOMENT_ROWS + 1], ruler.slots)
        self.functions: list[Floats] = []
        self.components: list[Component] = []

    def standardised(self, functions: Floats) -> Floats:
        return self.moments.standardised(np.atleast_2d(functions), self.known)

    def walk(self, is_cyclic: bool = False) -> Floats:
        """The root of a random walk's covariance: a step between each two knots."""
        steps = 1 - np.tri(self.known - 1, self.known)
        return steps - np.linspace(0, 1, self.known) if is_cyclic else steps

    def gap(self) -> Floats:
        share = self.moments.means[-1]
        return np.eye(1, self.ruler.slots, self.ruler.slots - 1)[: int(share > 0)] - float(share)

    def add(self, functions: Floats, **shapes: Floats) -> None:
        first = sum(map(len, self.functions))
        if len(functions):
            self.functions.append(functions)
            self.components += [Component(kind, first, shape) for kind, shape in shapes.items()]

    def add_curves(self, root: Floats) -> None:
        functions, shares = self.moments.diagonalised(self.standardised(root))
        self.add(functions, rough=shares, smooth=np.square(shares) / np.square(shares).sum())

    def finish(self, lower: Floats | None = None, upper: Floats | None = None) -> Ruled | None:
        if not self.functions:
            return None
        functions, positions = np.vstack(self.functions), self.positions
        parts = (positions[at] for at in spill.blocks(len(positions)))
        interpolates = any((own != np.floor(own)).any() for own in parts)
        squares = self.moments.squares(functions)
        margin = Margin(
            positions,
            self.ruler.slots,
            interpolates,
            functions,
            self.components,
            lower,
            upper,
            squares,
        )
        return Ruled(self.ruler, margin)


def _on_knots(ruler: Knots, values: Floats) -> _MarginDraft:
    return _MarginDraft(ruler, ruler.positions(values), len(ruler.knots))


def curve(column: str, number: Distribution, pieces: int, direction: int = 0) -> Ruled | None:
    """A line, the same line level beyond the bulk, curves that bend them, and the gap's effect.

    With a `direction`, 1 or -1, the curves are steps which, like the lines, only go that way.
    """
    inner = number.filled(number.knots(pieces, 0.5))
    knots = np.unique([*inner, *number.tails.reach] if len(inner) > 2 else inner)
    draft, sign = _on_knots(Knots(column, None, knots), number.values), direction or 1
    line = sign * draft.standardised(knots - knots[0])
    if len(inner) == 2:
        draft.add(line, tamed_line=_ONE, line=_ONE / 10)
    else:
        # A line with long tails must not start out able to move its outer rows a long way.
        # Nor may other columns' lines vouch for it, since a few rows decide it.
        damping = min(1, 36 / float(np.ptp(line[0, 1:-2])) ** 2)
        draft.add(line, **{"line" if damping > _LONG_LINE else "long_line": _ONE * damping / 10})
        draft.add(
            sign * draft.standardised(knots.clip(*number.tails.bulk) - knots[0]), tamed_line=_ONE
        )
        if number.log_floor:
            logs = np.log(np.maximum(knots, number.log_floor))
            draft.add(sign * draft.standardised(logs), log_line=_ONE)
        if direction:
            steps = sign * draft.standardised(draft.walk()[1:-1])
            draft.add(steps, rough=np.ones(len(steps)))
        else:
            draft.add_curves(draft.walk()[1:-1])
    held = sum(map(len, draft.functions))
    draft.add(draft.gap(), gap=_ONE)
    if not direction:
        return draft.finish()
    lower = np.append(np.zeros(held), np.full(len(draft.gap()), -np.inf))
    return draft.finish(lower, np.full(len(lower), np.inf))


def bounded_line(column: str, values: Floats, lower: float, upper: float) -> Ruled | None:
    """A plain line whose slope has limits. A gap counts as the mean."""
    knots = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
    draft = _on_knots(Knots(column, None, knots, is_open=True), values)
    draft.add(line := draft.standardised(knots - knots[0]), line=_ONE)
    slope = np.diff(line[0, :2]) / np.diff(knots)
    return draft.finish(lower / slope, upper / slope)


def pair_curve(column: str, number: Distribution, pieces: int) -> Ruled | None:
    knots = number.knots(pieces, 0.25)
    draft = _on_knots(Knots(column, None, knots), number.values)
    line, walk = draft.standardised(knots - knots[0]), draft.standardised(draft.walk())
    functions, shares = draft.moments.diagonalised(np.vstack([walk, 0.7 * line, 2 * draft.gap()]))
    draft.add(functions, pair=shares)
    return draft.finish()


def cycle(ruler: Knots, values: Floats, for_pairs: bool) -> Ruled | None:
    """Curves that end where they begin."""
    draft = _on_knots(ruler, values)
    if for_pairs:
        functions, shares = draft.moments.diagonalised(draft.standardised(draft.walk(True)))
        draft.add(functions, pair=shares)
    else:
        draft.add_curves(draft.walk(True))
    return draft.finish()


def swings(column: str, number: Distribution, pieces: int) -> Ruled:
    """Independent heights at even steps. Beyond the training range they die away."""
    low, high = number.distinct[[0, -1]]
    ruler = Knots(column, None, low + (high - low) / pieces * np.arange(-1, pieces + 2))
    component = Component(f"swings of {pieces}", 1, np.broadcast_to(1.0, pieces + 1))
    margin = Margin(ruler.positions(number.values), ruler.slots, True, None, [component])
    return Ruled(ruler, margin)


def _on_keys(coding: Coding, kept: Ints) -> tuple[Keys, Floats, Floats]:
    """The ruler of some of a coding's keys, each row's slot, and 1 for each slot that has rows."""
    keys = coding.keys
    ruler = Keys(coding.column, coding.part, [keys[key] for key in kept.tolist()])
    slots = np.full(len(keys) + 1, len(kept))
    slots[kept], slots[-1] = np.arange(len(kept)), len(kept) + 1
    used = np.bincount(slots[: len(coding.counts)], minlength=ruler.slots) > 0
    return ruler, spill.kept(spill.take(slots.astype(np.float32), coding.codes)), used.astype(float)


def levels(coding: Coding, kind: str, least_count: float = 0) -> Ruled | None:
    """Independent effects, which is credibility weighting. An unseen level gets their centre."""
    kept = np.flatnonzero(coding.counts[: len(coding.keys)] >= least_count)
    ruler, positions, used = _on_keys(coding, kept)
    if used.sum() < 2:
        return None
    if len(coding.keys) == len(kept) == 2:
        draft = _MarginDraft(ruler, positions, 2)
        draft.add(draft.standardised(np.arange(2.0)), tamed_line=_ONE, line=_ONE / 10)
        draft.add(draft.gap(), gap=_ONE)
        return draft.finish()
    return Ruled(ruler, Margin(positions, ruler.slots, False, None, [Component(kind, 0, used)]))


def pair_levels(coding: Coding, most: int, least_count: float = 0) -> Ruled | None:
    """The commonest levels. The others share a slot."""
    counts = coding.counts[: len(coding.keys)]
    common = np.argsort(-counts, kind="stable")[:most]
    common = common[counts[common] >= max(least_count, _ROWS_A_PAIR_LEVEL)]
    ruler, positions, used = _on_keys(coding, np.sort(common))
    if used.sum() < 2:
        return None
    if used.sum() > _FEW_LEVELS:
        return Ruled(
            ruler, Margin(positions, ruler.slots, False, None, [Component("pair", 0, used)])
        )
    draft = _MarginDraft(ruler, positions, ruler.slots)
    functions, shares = draft.moments.diagonalised(np.diag(used)[used > 0])
    draft.add(functions, pair=shares)
    return draft.finish()
