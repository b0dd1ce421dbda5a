"""A Cox model's chance of no event, over time."""

import numpy as np

from glmserve.arrays import Floats
from glmserve.web.charts import colours, marks
from glmserve.web.charts.extract import Extract
from glmserve.web.charts.labels import short
from glmserve.web.charts.marks import Axes


def by_risk(axes: Axes, model: Extract) -> None:
    curves, entries = model.report.survival, []
    assert curves
    for group, colour in zip(curves.groups, colours.PALETTE, strict=False):
        observed = np.array(group.observed, float)
        (line,) = axes.plot(curves.times, observed, color=colour, drawstyle="steps-post")
        axes.plot(curves.times, group.predicted, color=colour, linestyle="--", linewidth=1.2)
        entries.append((line, group.label))
    _label(axes, model.facts.spec.target)
    marks.legend(axes, entries)


def of_row(axes: Axes, target: str, times: Floats, hazards: Floats, ratio: float) -> None:
    """`hazards` are the average row's cumulative ones, and `ratio` is the row's prediction."""
    entries = [
        (axes.plot(times, np.exp(-hazards * own), color=colour, drawstyle="steps-post")[0], name)
        for own, colour, name in (
            (1, colours.FAINT, "The average row"),
            (ratio, colours.BLUE, "This row"),
        )
    ]
    _label(axes, target)
    marks.legend(axes, entries[::-1])


def _label(axes: Axes, target: str | None) -> None:
    axes.set(xlabel=short(target, 32), ylabel="Chance of no event yet", ylim=(0, 1.02), xmargin=0)
    axes.set_yticks(np.linspace(0, 1, 5), ["0%", "25%", "50%", "75%", "100%"])
