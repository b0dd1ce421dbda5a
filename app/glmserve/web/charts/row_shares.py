"""Where the training rows lie, shown with a column's effect."""

from collections.abc import Sequence

import numpy as np

from glmserve.schemas.prediction import EffectAxis
from glmserve.schemas.sketch import RowShares
from glmserve.web.charts import colours
from glmserve.web.charts.marks import Axes

_HEIGHT = 0.22


def at_points(rows: RowShares, axis: EffectAxis, levels: Sequence[str]) -> RowShares:
    """Only the shares of the axis's points, in their order. `levels` are a category's."""
    keys: Sequence[object] = levels or rows.values
    wanted: set[object] = set(axis.points)
    found = {key: share for key, share in zip(keys, rows.shares, strict=False) if key in wanted}
    shares = [found.get(point, 0.0) for point in axis.points]
    return rows.model_copy(update={"shares": shares, "values": []})


def under_lines(axes: Axes, axis: EffectAxis, rows: RowShares) -> None:
    """Call it after drawing. It makes room under the lines, and keeps their span across."""
    from matplotlib.collections import PolyCollection

    if not any(rows.shares):
        return
    (start, end), (low, high) = axes.get_xlim(), axes.get_ylim()
    # No tick is put beside the histogram, where it would seem to measure that.
    ticks = zip(axes.get_yticks(), axes.get_yticklabels(), strict=True)
    kept = {tick: label.get_text() for tick, label in ticks if low <= tick <= high}
    axes.set_yticks(list(kept), list(kept.values()))
    if rows.edges:
        centres, width = (np.array(rows.edges[:-1]) + rows.edges[1:]) / 2, np.diff(rows.edges)[0]
    else:
        centres, span = np.array(rows.values), end - start
        width = np.clip(np.diff(centres).min(initial=span), span / 150, span / 14)
        if axis.kind == "number" and not axis.part and not (centres % 1).any():
            axes.locator_params(axis="x", integer=True)
    heights = _HEIGHT * np.array(rows.shares) / max(rows.shares)
    bars = [
        [(left, 0), (left, height), (left + 0.9 * width, height), (left + 0.9 * width, 0)]
        for left, height in zip(centres - 0.45 * width, heights, strict=True)
        if height
    ]
    across = axes.get_xaxis_transform()
    drawn = PolyCollection(bars, transform=across, facecolors=colours.DATA, linewidths=0, zorder=1)
    axes.add_collection(drawn, autolim=False)
    axes.set(xlim=(start, end), ylim=(low - (high - low) * _HEIGHT, high))
