"""What each column, and each pair of columns, does to the prediction."""

import calendar
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from glmserve.arrays import Ints
from glmserve.json_types import Label
from glmserve.schemas.prediction import Effect, EffectAxis
from glmserve.schemas.sketch import RowShares
from glmserve.web.charts import colours, marks, row_shares
from glmserve.web.charts.labels import short
from glmserve.web.charts.marks import Axes
from glmserve.web.wording import axis_name, percent, point_names

SCALE_WIDTH = 21
_BARS, _CELLS_DOWN = 12, 14
# A day of the year is counted as in a leap year.
_MONTH_STARTS = list(accumulate((calendar.monthrange(2000, m)[1] for m in range(1, 12)), initial=1))


def effect(
    axes: Axes,
    effects: Sequence[Effect],
    scale: str,
    classes: Sequence[Label],
    multiplies: bool,
    rows: RowShares | None = None,
) -> None:
    """One column's effect: a line, or a set of bars, for each class. `rows` are its own."""
    sizes = [np.abs(entry.values).max() for entry in effects]
    effects = [effects[at] for at in sorted(np.argsort(sizes)[::-1][: len(colours.PALETTE)])]
    if effects[0].label is not None and len(classes) <= len(colours.PALETTE):
        # A class that the column doesn't move is drawn too, so that each keeps its colour.
        level = effects[0].model_copy(update={"values": [0.0] * len(effects[0].values)})
        moved = {entry.label: entry for entry in effects}
        effects = [moved.get(name) or level.model_copy(update={"label": name}) for name in classes]
    axis = effects[0].axes[0]
    if is_line(axis):
        _lines(axes, axis, [(entry.values, entry.label) for entry in effects])
        _value_axis(axes, "y", scale, multiplies)
        if rows:
            row_shares.under_lines(axes, axis, rows)
    else:
        shown = _bars(axes, effects)
        if rows:
            marks.side_labels(axes, [percent(rows.shares[at]) for at in shown])
        _value_axis(axes, "x", scale, multiplies)


def line_side(pair: Effect) -> int | None:
    """Which axis has so few points that each can be a line along the other."""
    for side, (own, other) in enumerate((pair.axes, pair.axes[::-1])):
        is_few = len(own.points) <= len(colours.PALETTE) and own.kind != "date"
        is_coarser = not is_line(own) or len(own.points) < len(other.points)
        if is_few and is_coarser and is_line(other):
            return side
    return None


def pair_lines(axes: Axes, effects: Sequence[Effect], scale: str, multiplies: bool) -> None:
    """A pair's joint effect, as a line for each level of one column."""
    entry = _most_moved(axes, effects)
    side = line_side(entry) or 0
    levels, values = entry.axes[side], np.moveaxis(np.array(entry.values), side, 0)
    names = point_names(levels)
    if levels.part is None and not isinstance(levels.points[0], str):
        names = [f"{short(levels.column, 16)} = {name}" for name in names]
    _lines(axes, entry.axes[1 - side], list(zip(values, names, strict=True)))
    _value_axis(axes, "y", scale, multiplies)


def interaction(
    axes: Axes, effects: Sequence[Effect], scale: str, multiplies: bool = False, alone: bool = False
) -> None:
    """A pair's joint effect as colours. If `alone`, without the columns' own effects."""
    entry = _most_moved(axes, effects)
    (across, down), values = entry.axes, np.array(entry.interaction if alone else entry.values).T
    if alone:
        # Names are easier to read down the side, and time runs across.
        if _breadth(down) > _breadth(across):
            across, down, values = down, across, values.T
        if not is_line(down) and len(down.points) > _CELLS_DOWN:
            shown = np.sort(np.argsort(-np.abs(values).mean(axis=1), kind="stable")[:_CELLS_DOWN])
            if entry.label is None:
                marks.note_cut(axes, len(shown), len(down.points) + down.left_off)
            names = np.take(point_names(down), shown).tolist()
            down, values = down.model_copy(update={"labels": names, "points": names}), values[shown]
    reach = np.abs(values).max() or 1.0
    x, y = _positions(axes, across, "x"), _positions(axes, down, "y")
    signed = colours.colour_map(colours.SIGNED)
    cells = axes.pcolormesh(x, y, values, cmap=signed, vmin=-reach, vmax=reach, edgecolors="face")
    _value_axis(marks.colour_bar(axes, cells), "y", scale, multiplies)
    axes.set(xlabel=_title(across, 32), ylabel=_title(down, 28))
    # The outer cells would reach beyond the training range.
    if is_line(across) and len(x) > 1:
        axes.set_xlim(x[0], x[-1])
    if not is_line(down):
        axes.invert_yaxis()
    elif len(y) > 1:
        axes.set_ylim(y[0], y[-1])


def _most_moved(axes: Axes, effects: Sequence[Effect]) -> Effect:
    """Of several classes, only one fits in a chart."""
    entry = max(effects, key=lambda one: float(np.abs(one.interaction or one.values).max()))
    if entry.label is not None:
        marks.note(axes, f"Class {short(entry.label)}")
    return entry


def is_line(axis: EffectAxis) -> bool:
    return axis.kind != "levels" or axis.part == "hour"


def _breadth(axis: EffectAxis) -> tuple[bool, bool, int]:
    """Of two lists of levels, the shorter has more room across."""
    return is_line(axis), axis.kind == "date" or axis.part is not None, -len(axis.points)


def _title(axis: EffectAxis, width: int) -> str:
    return short(axis_name(axis.column, axis.part), width)


def _lines(axes: Axes, axis: EffectAxis, lines: Sequence[tuple[Any, object]]) -> None:
    x, width = _positions(axes, axis, "x"), 1.7 if len(axis.points) < 150 else 1.0
    drawn = [(axes.plot(x, values, linewidth=width)[0], name) for values, name in lines]
    axes.axhline(0, color=colours.FAINT, linewidth=0.8, zorder=1)
    axes.set_xlabel(_title(axis, 32))
    marks.legend(axes, [entry for entry in drawn if entry[1] is not None])


def _bars(axes: Axes, effects: Sequence[Effect]) -> Ints:
    """Gives the places of the levels that it shows."""
    axis, table = effects[0].axes[0], np.array([entry.values for entry in effects])
    names, count = point_names(axis), len(axis.points)
    has_order = axis.part in ("month", "weekday") or (
        axis.part is None and count <= _BARS and not isinstance(axis.points[0], str)
    )
    if has_order:
        shown = np.arange(count)
    elif len(effects) > 1:
        shown = np.sort(np.argsort(-np.abs(table).max(axis=0), kind="stable")[:_BARS])
        marks.note_cut(axes, len(shown), count + axis.left_off)
    else:
        shown = np.argsort(-table[0], kind="stable")
        if count > _BARS:
            shown = np.delete(shown, slice(_BARS // 2, -_BARS // 2))
            marks.note(axes, f"Highest and lowest of {count + axis.left_off:,}")
    series = {str(one.label): own for one, own in zip(effects, table[:, shown], strict=True)}
    marks.bars(axes, [names[at] for at in shown], series, 16)
    return shown


def _value_axis(axes: Axes, which: marks.Direction, scale: str, multiplies: bool) -> None:
    """Call it after drawing."""
    label = f"Change in {short(scale.removesuffix(' of the class'), SCALE_WIDTH)}"
    if multiplies and marks.factor_ticks(axes, which):
        multiplied = scale.removeprefix("log ").removeprefix("of ")
        label = f"Factor on {short(multiplied, SCALE_WIDTH)}"
    axes.set(**{f"{which}label": label})


def _positions(axes: Axes, axis: EffectAxis, which: marks.Direction) -> Any:
    """Where the axis's points lie. Labels the axis too, unless it holds plain numbers."""
    ticks = axes.set_xticks if which == "x" else axes.set_yticks
    if axis.kind == "date":
        marks.date_axis(axes, which)
        return np.array(axis.points, "datetime64[s]")
    if not is_line(axis):
        marks.name_ticks(axes, which, point_names(axis))
        return np.arange(len(axis.points))
    if axis.part == "hour":
        ticks(range(0, 24, 6), [f"{hour}:00" for hour in range(0, 24, 6)])
    elif axis.part == "day_of_year":
        ticks(_MONTH_STARTS[::2], calendar.month_abbr[1::2])
    elif all(float(point).is_integer() for point in axis.points):
        axes.locator_params(axis=which, integer=True)
    return axis.points
