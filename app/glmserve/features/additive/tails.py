"""Where a column's ordinary values end. A long tail is ordinary; a mistyped value is not."""

import numpy as np

from glmserve.arrays import Floats

# In units of a tail's usual leap: one that chance gives in one table of twenty.
_RARE_LEAP = 3.0
# The reach lies at least this share of the bulk's width beyond the ordinary values.
_LEAST_REACH = 0.15
# A value right on a limit must be inside it in any unit.
_JUST_OVER = 1 + 1e-9


class Tails:
    """Each attribute is a low and a high limit.

    A value is stray if it is further from the bulk than the bulk is wide, and so much further from
    the median than the value before it that the tail's own shape doesn't explain the leap.
    """

    def __init__(self, ordered: Floats, share: float, least_leap: float) -> None:
        """`share` of the ascending values, at each end, lie beyond the bulk."""
        self._count, self._least_leap = (
            max(int(share * len(ordered)), len(ordered) >= 20),
            least_leap,
        )
        self.bulk = ordered[[self._count, -1 - self._count]]
        if self.bulk[0] == self.bulk[1]:
            self.bulk = ordered[[0, -1]]
        low, high = ordered[[(len(ordered) - 1) // 2, len(ordered) // 2]]
        below, above = ordered.searchsorted(low), len(ordered) - ordered.searchsorted(high, "right")
        wanted = 10 * (self._count + 1)
        lower = self._end(-ordered[:wanted][::-1], -low, int(below))
        ends = np.transpose([np.negative(lower), self._end(ordered[-wanted:], high, int(above))])
        self.ordinary: Floats = ends[0]
        self.reach: Floats = ends[1]
        """How far the values of another such table may well go."""

    def _end(self, ordered: Floats, centre: float, beyond: int) -> tuple[float, float]:
        """From the last of the values, of which so many in all are beyond their centre."""
        width = self.bulk[1] - self.bulk[0]
        distances = ordered[np.searchsorted(ordered, centre, "right") :] - centre
        outer, last, usual = self._count + 1, ordered[-1], 0.0
        if (inner := min(10 * outer, beyond // 2)) > outer:
            # Under a power law, the largest distance's log exceeds the next by this on average.
            usual = np.log(distances[-outer] / distances[-inner]) / np.log(inner / outer)
        # Where most rows have one value, the first other one is no leap.
        if len(tail := distances[-outer:]) > 1:
            least = max(self._least_leap, np.exp(_RARE_LEAP * usual)) * _JUST_OVER
            strays = (tail[1:] > least * tail[:-1]) & (tail[1:] - tail[0] > width * _JUST_OVER)
            last = ordered[np.argmax(strays) - len(tail)] if strays.any() else last
        return last, last + max((last - centre) * np.expm1(usual), _LEAST_REACH * width)
