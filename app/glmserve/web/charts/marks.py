"""The axes and marks that the charts share."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

from glmserve.arrays import Floats, Ints
from glmserve.web.charts.colours import (
    BLUE,
    CARD,
    FAINT,
    MUTED,
    ORANGE,
    PALETTE,
    SIGNED,
    STRIPE,
    colour_map,
)
from glmserve.web.charts.labels import short_names, tick_labels, width_of

if TYPE_CHECKING:
    import matplotlib.axes
    from matplotlib.artist import Artist
    from matplotlib.axis import Axis
    from matplotlib.cm import ScalarMappable

Axes: TypeAlias = "matplotlib.axes.Axes"
"""Known here by name only, so that the server never loads Matplotlib."""
Direction: TypeAlias = Literal["x", "y"]
Entry: TypeAlias = tuple["Artist", object]
"""A mark, and its name in the legend."""

_POINTS_A_LINE = 400
MOST_LINES = len(PALETTE) + 40
_LARGEST_FACTOR = 1e4


def number_axis(axis: Axis) -> None:
    """Its ticks get as many digits as tell them apart."""
    from matplotlib.ticker import FuncFormatter

    formatter = FuncFormatter(lambda value, _: tick_labels([value])[0])
    formatter.format_ticks = tick_labels  # type: ignore[method-assign]
    axis.set_major_formatter(formatter)


def log_scale(axes: Axes, which: Direction) -> None:
    """Matplotlib's own labels for this scale are formulas, which are turned off."""
    axes.set(**{f"{which}scale": "log"})
    axis = _axis(axes, which)
    number_axis(axis)
    axis.set_minor_formatter("")
    low, high = axis.get_data_interval()
    multiples = (1, 2, 5) if 0 < low <= high < 30 * low else (1,)
    axis.get_major_locator().set_params(subs=multiples, numticks=6)  # type: ignore[call-arg]


def factor_ticks(axes: Axes, which: Direction) -> bool:
    """Labels an axis of logarithms with round factors, unless they are too large to mean much."""
    from matplotlib.ticker import MaxNLocator

    axis = _axis(axes, which)
    low, high = sorted(axis.get_view_interval())
    if max(-low, high) > math.log(_LARGEST_FACTOR):
        return False
    if high - low < 1.5:
        rounder = MaxNLocator(4 if which == "x" else 5, steps=[1, 2, 2.5, 5, 10])
        factors = np.array(rounder.tick_values(math.exp(low), math.exp(high)))
    else:
        base = 2.0 if high - low < 3.5 else 4.0 if high - low < 5.5 else 10.0
        factors = base ** np.arange(-4, 5)
    factors = factors[(factors >= math.exp(low)) & (factors <= math.exp(high))]
    axis.set_ticks(np.log(factors), [f"×{factor:.5g}" for factor in factors])
    return True


def lambda_axis(axes: Axes, lambdas: Sequence[float]) -> None:
    """Call it after drawing. A grid that holds 0 has no place on a log scale."""
    axes.set_xlabel("λ (larger is simpler)")
    if min(lambdas) > 0:
        log_scale(axes, "x")


def thinned(count: int) -> Ints:
    """Positions along a long curve, denser at the start, where a solver moves fastest."""
    if count <= _POINTS_A_LINE:
        return np.arange(count)
    even = np.linspace(0, count - 1, _POINTS_A_LINE // 2)
    early = np.geomspace(1, count - 1, _POINTS_A_LINE // 2)
    return np.unique(np.concatenate([even, early]).round().astype(np.int64))


def legend(axes: Axes, entries: Sequence[Entry]) -> None:
    """Under the chart, where it hides nothing."""
    if not entries:
        return
    labels = short_names([name for _, name in entries], 26)
    room = int(axes.figure.bbox.width / axes.figure.dpi * 10)  # In letters.
    columns = max(1 if room < 40 else 2, min(4, room // (max(map(width_of, labels)) + 3)))
    handles = [artist for artist, _ in entries]
    axes.figure.legend(handles, labels, loc="outside lower center", ncols=columns)


def named_lines(axes: Axes, x: Floats, values: Floats, names: Sequence[str], total: int) -> None:
    """A line for each column of `values`: the first in colour, some more in grey."""
    if (rest := values[:, len(PALETTE) : MOST_LINES]).size:
        axes.plot(x, rest, color=FAINT, linewidth=0.8)
    marker = "o" if len(x) == 1 else ""
    entries = [
        (axes.plot(x, line, color=colour, marker=marker)[0], name)
        for line, name, colour in zip(values.T, names, PALETTE, strict=False)
    ]
    legend(axes, entries)
    note_cut(axes, min(len(names), MOST_LINES), total)


def bars(
    axes: Axes, names: Sequence[object], series: Mapping[str, Sequence[float]], width: int = 22
) -> None:
    """Horizontal bars from the top down. A single series is orange where it is negative."""
    positions, thickness = np.arange(len(names)), 0.75 / len(series)
    entries = []
    for place, (label, values) in enumerate(series.items()):
        by_sign = [ORANGE if value < 0 else BLUE for value in values]
        shift = (place - (len(series) - 1) / 2) * thickness
        colour = by_sign if len(series) == 1 else PALETTE[place]
        entries.append((axes.barh(positions + shift, values, thickness, color=colour)[0], label))
    size = 9.5 if len(names) <= 16 else 7.5
    axes.set_yticks(positions, short_names(names, width), fontsize=size)
    spare = max(0, 5 - len(names)) / 2
    axes.set_ylim(len(names) - 0.4 + spare, -0.6 - spare)
    axes.axvline(0, color=MUTED, linewidth=0.8)
    axes.locator_params(axis="x", nbins=5)
    axes.grid(False, axis="y")
    if len(series) > 1:
        for position in positions[::2]:
            axes.axhspan(position - 0.5, position + 0.5, color=STRIPE, linewidth=0, zorder=0)
        legend(axes, entries)


def side_labels(axes: Axes, texts: Sequence[str]) -> None:
    """A figure at the right of each of the `bars`."""
    side = axes.secondary_yaxis("right")
    side.set_ticks(range(len(texts)), texts, fontsize=8)
    side.spines[:].set_visible(False)


def dots(axes: Axes, x: Sequence[float], y: Sequence[float]) -> Artist:
    size, alpha = (4.5, 0.65) if len(x) < 300 else (3, 0.4)
    return axes.plot(x, y, "o", markersize=size, markeredgewidth=0, alpha=alpha)[0]


def histogram(axes: Axes, edges: Sequence[float], counts: Sequence[float]) -> None:
    widths = np.diff(edges)
    widths[widths == 0] = 1  # A constant's only bin.
    axes.bar(edges[:-1], counts, widths, align="edge", edgecolor=CARD, linewidth=0.5)
    axes.locator_params(axis="y", integer=True)
    axes.grid(False, axis="x")


def cells(
    axes: Axes,
    values: Floats,
    columns: Sequence[object],
    rows: Sequence[object],
    shades: list[str],
    limits: tuple[float, float],
) -> ScalarMappable:
    """A table of colours, first row on top. The cells' centres lie at 0, 1, 2, …"""
    x, y = np.arange(len(columns) + 1) - 0.5, np.arange(len(rows) + 1) - 0.5
    low, high = limits
    mesh = axes.pcolormesh(
        x, y, values, cmap=colour_map(shades), vmin=low, vmax=high, edgecolors="face"
    )
    axes.invert_yaxis()
    name_ticks(axes, "x", columns)
    name_ticks(axes, "y", rows)
    axes.spines[:].set_visible(False)
    return mesh


def heat_map(
    axes: Axes,
    values: Floats,
    columns: Sequence[object],
    rows: Sequence[object],
    reach: float | None = None,
) -> None:
    """For signed values: orange below zero, blue above."""
    reach = reach or float(np.abs(values).max())
    colour_bar(axes, cells(axes, values, columns, rows, SIGNED, (-reach, reach)))


def colour_bar(axes: Axes, colours: ScalarMappable, label: str = "") -> Axes:
    bar = axes.figure.colorbar(colours, ax=axes, label=label, aspect=30, pad=0.02)
    number_axis(bar.ax.yaxis)
    bar.ax.spines[:].set_visible(False)
    if bar.solids:
        # By default it is an embedded bitmap, which the chart's security policy would block.
        bar.solids.set(rasterized=False, edgecolor="face")
    return bar.ax


def name_ticks(axes: Axes, which: Direction, names: Sequence[object]) -> None:
    shown = range(0, len(names), math.ceil(len(names) / 25))
    labels = short_names([names[at] for at in shown], 16)
    _axis(axes, which).set_ticks(shown, labels, fontsize=9 if len(shown) <= 14 else 7.5)
    if which == "x" and len(labels) * max(width_of(label) + 1 for label in labels) > 40:
        axes.tick_params(axis="x", labelrotation=90)


def date_axis(axes: Axes, which: Direction) -> None:
    """For datetimes, or days since 1970."""
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    locator = AutoDateLocator(minticks=2, maxticks=6)  # type: ignore[no-untyped-call]
    axes.set(**{f"{which}margin": 0})
    _axis(axes, which).set_major_locator(locator)
    formatter = ConciseDateFormatter(locator)  # type: ignore[no-untyped-call]
    _axis(axes, which).set_major_formatter(formatter)


def note_cut(axes: Axes, shown: int, total: int, which: str = "strongest") -> None:
    if shown < total:
        note(axes, f"The {shown} {which} of {total:,}")


def note(axes: Axes, text: str) -> None:
    axes.set_title(text, loc="right", fontsize=8.5, color=MUTED)


def blank(axes: Axes, reason: str) -> None:
    axes.set_axis_off()
    axes.text(0.5, 0.5, reason, ha="center", color=MUTED, transform=axes.transAxes)


def _axis(axes: Axes, which: Direction) -> Axis:
    return axes.xaxis if which == "x" else axes.yaxis
