"""Which charts a dataset has, and how they are drawn from its profile."""

import re
from collections.abc import Sequence

import numpy as np

from glmserve.schemas.profile import (
    ColumnProfile,
    Correlations,
    Histogram,
    LevelCount,
    Profile,
    TargetProfile,
)
from glmserve.web.charts import marks
from glmserve.web.charts.chart import SMALL, SQUARE, Chart, Charts
from glmserve.web.charts.marks import Axes
from glmserve.web.wording import number

_HEAT_MAP_COLUMNS = 25
_BARS = 20
_LEVELS = 6


def overview_charts(profile: Profile) -> Charts:
    charts: Charts = {}
    target = profile.target.name if profile.target else None
    related = {
        column.name: column.target_correlation
        for column in profile.columns
        if column.target_correlation is not None and column.name != target
    }
    if related:
        strongest = dict(sorted(related.items(), key=lambda pair: -abs(pair[1]))[:_BARS])
        charts["target_correlations"] = Chart(
            "Correlation with the target",
            "Each column by itself. With over two levels, it has no sign.",
            _target_correlations,
            arguments=(strongest, len(related)),
            size=SQUARE,
        )
    if len(profile.correlations.names) > 1:
        charts["correlations"] = Chart(
            "Correlations between columns",
            "Blue columns rise together; orange ones move against each other.",
            _correlations,
            arguments=(_most_related(profile.correlations, related, target), len(profile.columns)),
            size=SQUARE,
        )
    return charts


def target_charts(target: TargetProfile | None) -> Charts:
    if target is None:
        return {}
    if target.classes:
        arguments = (target.classes, len(target.classes))
        chart = Chart("Classes", "Rows in each", _level_counts, arguments=arguments, size=SMALL)
        return {"target_classes": chart}
    return {
        f"target_{shape.name}": Chart(
            "As it is" if shape.name == "none" else f"Under {shape.name}",
            f"Skew {number(shape.skew, 2)}"
            + (", the least" if shape.name == (target.suggested_transform or "none") else ""),
            _histogram,
            arguments=(shape.histogram,),
            size=SMALL,
        )
        for shape in target.transforms
    }


def column_charts(profile: Profile, positions: range) -> Charts:
    """`column_1`, `column_2`, …, because a column's own name can hold anything."""
    return {
        f"column_{at + 1}": Chart(column.name, "", _distribution, arguments=(column,), size=SMALL)
        for at in positions
        if (column := profile.columns[at]).histogram or column.levels
    }


def charts_for(profile: Profile, name: str) -> Charts:
    """The part of the catalogue that would hold `name`. All of it can be 10,000 charts."""
    if numbered := re.fullmatch(r"column_([1-9][0-9]{0,6})", name):
        at = int(numbered[1]) - 1
        if found := column_charts(profile, range(len(profile.columns))[at : at + 1]):
            return found
    first = range(min(2, len(profile.columns)))
    return overview_charts(profile) | target_charts(profile.target) | column_charts(profile, first)


def _most_related(
    table: Correlations, related: dict[str, float], target: str | None
) -> Correlations:
    """As many columns as can be labelled, in the table's order."""
    strength = [2 if name == target else abs(related.get(name, 0)) for name in table.names]
    kept = sorted(sorted(range(len(strength)), key=lambda at: -strength[at])[:_HEAT_MAP_COLUMNS])
    return Correlations(
        names=[table.names[at] for at in kept],
        matrix=[[table.matrix[row][column] for column in kept] for row in kept],
    )


def _distribution(axes: Axes, column: ColumnProfile) -> None:
    if column.histogram:
        _histogram(axes, column.histogram)
        if column.type == "date":
            marks.date_axis(axes, "x")
    elif column.levels:
        _level_counts(axes, column.levels, column.distinct)


def _histogram(axes: Axes, bins: Histogram) -> None:
    marks.histogram(axes, bins.edges, bins.counts)


def _level_counts(axes: Axes, levels: Sequence[LevelCount], distinct: int) -> None:
    shown = sorted(levels, key=lambda level: -level.count)[:_LEVELS]
    marks.bars(axes, [level.level for level in shown], {"": [level.count for level in shown]}, 14)
    axes.locator_params(axis="x", nbins=3, integer=True)
    marks.note_cut(axes, len(shown), distinct, "commonest")


def _correlations(axes: Axes, table: Correlations, total: int) -> None:
    marks.heat_map(axes, np.array(table.matrix, float), table.names, table.names, reach=1)
    if len(table.names) < total:
        marks.note(axes, f"{len(table.names)} of {total:,} columns")


def _target_correlations(axes: Axes, strongest: dict[str, float], total: int) -> None:
    marks.bars(axes, list(strongest), {"": list(strongest.values())})
    axes.set_xlabel("Correlation")
    marks.note_cut(axes, len(strongest), total)
