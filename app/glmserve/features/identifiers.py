"""Whether whole numbers name their rows, or measure something."""

import re

import numpy as np
import scipy

from glmserve import spill
from glmserve.arrays import Floats, Ints
from glmserve.table import Column

YEARS = (1500, 2100)
# Measured values tie once for every two steps of 1 between neighbours in order, or more often. So
# many steps without a tie have a chance of 1 in 25,000.
_STEPS_WITHOUT_A_TIE = 25
# A few rows may be copies. Each tie needs this many more steps.
_STEPS_A_TIE = 20
# Random numbers have at least six digits, and so many rows can show that they are uniform.
_LEAST_RANDOM, _FEWEST_RANDOM = 100_000, 50
_BY_CHANCE = 0.01
_BYTES_A_ROW = 200

_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+")
_NAME = re.compile(r"(.* )?(id|uuid|guid)|id .*|index|idx|key|unnamed( \d+)?|row ?names?|.+ n[or]")
# A Reynolds number is a quantity, so these count only if the target doesn't follow the column.
_DOUBTFUL_NAME = re.compile(r".+ (key|num|number)")
# Every name above holds one of these; looking for them first is ten times cheaper.
_NAME_HINT = re.compile("id|index|key|name|no|nr|num")


def may_be_named(name: str) -> bool:
    return bool(_NAME_HINT.search(name.lower()))


def why_identifier(column: Column, rows: Ints, target: Column | None) -> str | None:
    """The target is read on `rows` alone. How the numbers are spaced shows only in all rows."""
    present = ~column.gaps()
    ordered, rows = column.values[present], rows[present[rows]]
    if any((ordered[at] != np.floor(ordered[at])).any() for at in spill.blocks(len(ordered))):
        return None
    ordered.sort()
    ordered, rows = spill.kept(ordered), rows[spill.sample(len(rows), _BYTES_A_ROW)]
    steps = spill.each(np.subtract, ordered[1:], ordered[:-1])
    ties, units = np.count_nonzero(steps == 0), np.count_nonzero(steps == 1)
    if 2 * ties >= len(ordered):
        return None

    def is_unrelated() -> bool:
        return target is not None and _dependence(column, rows, target)[0] > _BY_CHANCE

    words = _WORD_BREAK.sub(" ", column.name).strip().lower()
    if _NAME.fullmatch(words) or (_DOUBTFUL_NAME.fullmatch(words) and is_unrelated()):
        return "its name says so, and most of its values differ"
    if ordered[0] < 0 or (YEARS[0] <= ordered[0] and ordered[-1] <= YEARS[1]):
        return None
    if units >= _STEPS_WITHOUT_A_TIE + _STEPS_A_TIE * ties:
        # A run with few holes may be a grid, a rank or a count of days, and so may any column that
        # explains most of a quantity. Serial numbers often drift with the target a little.
        if 4 * units >= 3 * len(steps):
            return "it numbers the rows, and says nothing of the target" if is_unrelated() else None
        if target is None or _dependence(column, rows, target)[1] < 0.5:
            return "its whole numbers lie too close together to differ by chance"
    elif not ties and _looks_drawn(ordered, steps) and is_unrelated():
        return "its values look drawn at random, and say nothing of the target"
    return None


def _looks_drawn(ordered: Floats, steps: Floats) -> bool:
    """Of one length, and uniform by Kolmogorov's test, but no grid."""
    stride = -(-len(ordered) // spill.rows_that_fit(len(ordered), _BYTES_A_ROW))
    ordered, steps = ordered[::stride], steps[::stride]
    low, high, count = ordered[0], ordered[-1], len(ordered)
    if count < _FEWEST_RANDOM or low < _LEAST_RANDOM or len(f"{low:.0f}") < len(f"{high:.0f}"):
        return False
    distance = np.abs((ordered - low) / (high - low) - np.linspace(0, 1, count)).max()
    is_grid = 2 * np.count_nonzero(steps == np.median(steps)) > count
    return not is_grid and bool(scipy.special.kolmogorov(distance * count**0.5) > _BY_CHANCE)


def mid_ranks(values: Floats) -> Floats:
    """With a mean of 0 and a variance of 1."""
    order = values.argsort()
    ordered, ranks = values[order], np.empty(len(values))
    ranks[order] = ordered.searchsorted(ordered) + ordered.searchsorted(ordered, "right")
    ranks -= len(values)
    return ranks / (np.sqrt(ranks @ ranks / len(ranks)) or 1)


def _dependence(column: Column, rows: Ints, target: Column) -> tuple[float, float]:
    """The p-value of the target's course along the column, by Neyman's smooth tests of 1, 2, 4, …
    cosines; and the share of a quantity's variance that the slower cosines explain."""
    y = target.gather(rows)[np.argsort(column.gather(rows))]
    if len(y) < 8:
        return 0.0, 0.0
    energy = np.cumsum(np.square(scipy.fft.dct(mid_ranks(y), norm="ortho")[1:]))
    counts = 2 ** np.arange(int(np.log2(len(y))))
    chance = scipy.special.chdtrc(counts, energy[counts - 1]).min() * len(counts)
    is_quantity = not target.is_coded and len(np.unique(y)) > 2
    return float(chance), float(energy[len(y) // 8] / len(y)) * is_quantity
