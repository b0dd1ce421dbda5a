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


def under_lines(axes: Axes, rows: RowShares) -> None:
    """Call it after drawing. It makes room under the lines, and keeps their span across."""
    from matplotlib.collections import PolyCollection

    if not any(rows.shares):
        return
    (start, end), (low, high) = axes.get_xlim(), axes.get_ylim()
    if rows.edges:
        centres, width = (np.array(rows.edges[:-1]) + rows.edges[1:]) / 2, np.diff(rows.edges)[0]
    else:
        centres, span = np.array(rows.values), end - start
        width = np.clip(np.diff(centres).min(initial=span), span / 150, span / 14)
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
