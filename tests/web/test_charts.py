"""What the charts draw, read back from Matplotlib's own artists."""

import json
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure

from glmserve.model.inputs import Input
from glmserve.schemas.fit import CvCurve
from glmserve.schemas.prediction import Effect, EffectAxis
from glmserve.schemas.report import ConfusionMatrix
from glmserve.schemas.sketch import RowShares
from glmserve.web.charts import effects, evaluation, marks, training
from glmserve.web.charts.chart import REGULAR
from glmserve.web.charts.extract import read_steps
from glmserve.web.charts.labels import short_names, width_of
from glmserve.web.charts.row_shares import at_points
from glmserve.web.charts.studio import render
from glmserve.web.wording import factor, number, percent, score, span, value_range


def drawn(chart, *arguments):
    axes = Figure(layout="constrained").add_subplot()
    chart(axes, *arguments)
    return axes


def legend_of(axes):
    return [text.get_text() for text in axes.figure.legends[0].texts]


def test_any_name_stays_text():
    names = ["<b>x", "$x$", r"$\broken{$", "_hidden", "면적", "bell\x07\nline", "a&b]]>"]
    svg = render(REGULAR, marks.named_lines, np.arange(2), np.eye(2, 7), names, 7)
    texts = [node.text for node in ElementTree.fromstring(svg).iterfind(".//{*}text")]
    assert texts[-7:] == [*names[:5], "bell  line", names[6]]


def test_a_long_wide_history_keeps_its_ends_and_its_strongest_weights():
    final = np.zeros(60)
    final[[3, 7, 59]] = 0.1, 2, -3
    history = {key: list(range(10_001)) for key in ("step", "loss", "objective", "intercept")}
    history["feature_names"] = [f"x{at}" for at in range(60)]
    history["weights"] = [[0] * 60] + [final.tolist()] * 10_000
    facts = SimpleNamespace(solver="gradient_descent", terms=None, intercept=0)
    sizes = SimpleNamespace(size=lambda term: float(term == "x3"), label=str)
    steps = read_steps(json.dumps(history).encode(), facts, sizes)
    axes = drawn(training.weights, SimpleNamespace(steps=steps, facts=facts))
    assert legend_of(axes)[:3] == ["x3", "x59", "x7"]
    assert axes.get_title("right") == "The 48 strongest of 60"
    steps = axes.lines[0].get_xdata()
    assert (steps[0], steps[1], steps[-1]) == (0, 1, 10_000)
    assert len(steps) <= 400


def test_cross_validation_marks_both_lambdas():
    curve = CvCurve(
        metric="mse",
        lambdas=[10, 1, 0.1],
        mean=[None, 2.1, 2],
        standard_error=[None, 0.2, 0.2],
        best_lambda=0.1,
        best_score=2,
        lambda_1se=1,
    )
    axes = drawn(training.cross_validation, SimpleNamespace(cv=curve))
    assert [line.get_xdata()[0] for line in axes.lines[-2:]] == [0.1, 1]
    assert legend_of(axes) == ["Best λ = 0.1", "1-SE λ = 1"]


def test_a_confusion_matrix_has_actual_classes_down_the_side():
    axes = drawn(
        evaluation.confusion_matrix, ConfusionMatrix(labels=["a", "b"], counts=[[5, 1], [0, 3]])
    )
    assert {text.get_position(): text.get_text() for text in axes.texts}[1, 0] == "1"
    assert axes.get_ylabel() == "Actual class"
    assert axes.yaxis_inverted()


def test_a_pair_has_its_first_column_across():
    across = EffectAxis(column="a", kind="number", points=[0.0, 1.0, 2.0])
    down = EffectAxis(
        column="day", part="weekday", kind="levels", points=[0, 6], labels=["Mon", "Sun"]
    )
    axes = drawn(
        effects.interaction, [Effect(axes=[across, down], values=[[1, 2], [3, 4], [5, 6]])], "y"
    )
    assert axes.collections[0].get_array().tolist() == [[1, 3, 5], [2, 4, 6]]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["Mon", "Sun"]


def test_a_pair_with_few_levels_has_a_line_for_each():
    flag = EffectAxis(column="open", kind="levels", points=[0.0, 1.0])
    along = EffectAxis(column="x", kind="number", points=[0.0, 1.0, 5.0])
    pair = Effect(axes=[along, flag], values=[[1, 2], [3, 4], [5, 7]])
    axes = drawn(effects.pair_lines, [pair], "y", False)
    assert [line.get_xydata().tolist() for line in axes.lines[:2]] == [
        [[0, 1], [1, 3], [5, 5]],
        [[0, 2], [1, 4], [5, 7]],
    ]
    assert legend_of(axes) == ["open = 0", "open = 1"]


def test_a_learned_pair_shows_what_it_adds_for_the_levels_that_it_moves_most():
    stores = EffectAxis(column="store", kind="levels", points=list(range(20)), left_off=5)
    along = EffectAxis(column="x", kind="number", points=[0.0, 1.0])
    added = np.outer(range(20), [-1, 1])
    pair = Effect(axes=[stores, along], values=(added + 100).tolist(), interaction=added.tolist())
    axes = drawn(effects.interaction, [pair], "y", False, True)
    assert axes.collections[0].get_array().tolist() == added[6:].tolist()
    assert [label.get_text() for label in axes.get_yticklabels()] == [*map(str, range(6, 20))]
    assert axes.get_title("right") == "The 14 strongest of 25"


@pytest.mark.parametrize("reach", [0.01, 0.5, 1.5, 2.5, 6])
def test_many_levels_show_both_ends_and_factors_stand_at_their_logarithms(reach):
    axis = EffectAxis(column="store", kind="levels", points=list(range(40)))
    curve = Effect(axes=[axis], values=np.linspace(-reach, reach / 3, 40).tolist())
    axes = drawn(effects.effect, [curve], "log of sales", [], True)
    names = [int(label.get_text()) for label in axes.get_yticklabels()]
    assert names == [39, 38, 37, 36, 35, 34, 5, 4, 3, 2, 1, 0]
    factors = [float(label.get_text().removeprefix("×")) for label in axes.get_xticklabels()]
    assert len(factors) >= 2 and axes.get_xlabel() == "Factor on sales"
    np.testing.assert_allclose(np.exp(axes.get_xticks()), factors, rtol=1e-4)


@pytest.mark.parametrize(
    ("value", "written"),
    [
        (1234567.8, "1,234,568"),
        (-0.012345, "−0.01235"),
        (-0.0, "0"),
        (None, "–"),
        (999.99, "1,000"),
    ],
)
def test_numbers(value, written):
    assert number(value) == written


def test_a_near_miss_is_not_written_as_all():
    assert [percent(share) for share in (0.996, 0.99999, 1, 0.5)] == [
        "99.6%",
        "99.9%",
        "100%",
        "50%",
    ]


def test_rounding_hides_no_value():
    assert span(1000.1, 1000.4) == "1,000.1 to 1,000.4"
    assert [score(0.99996), score(1.0), factor(1.0000234)] == ["0.99996", "1", "1.0000234"]
    for low, high, written in [
        (2007, 2009, "2007 to 2009"),
        (1e6, 1e6 + 0.25, "1000000 to 1000000.2"),
    ]:
        assert value_range(Input(name="x", type="number", minimum=low, maximum=high)) == written
    axis = EffectAxis(column="x", kind="number", points=[1e6, 1e6 + 0.25])
    svg = render(REGULAR, effects.effect, [Effect(axes=[axis], values=[0, 1])], "y", [], False)
    ticks = [node.text for node in ElementTree.fromstring(svg).iterfind(".//{*}text")]
    assert len(set(ticks)) == len(ticks)


@pytest.mark.parametrize(
    ("names", "parts"),
    [
        (
            [f"Department of {one} and other public works" for one in ("roads", "rails")],
            ["ro", "ra"],
        ),
        (
            [f"서울특별시 아주 긴 이름의 {one} 행정 구역 사무소" for one in ("강남", "종로")],
            ["강남", "종로"],
        ),
        (
            [
                "a" * 30 + one + "z" * 30
                for one in ("1xx", "2" + "x" * 30 + "3", "2" + "x" * 30 + "4")
            ],
            [],
        ),
        (["line\nbreak", "line break"], []),
    ],
)
def test_long_names_stay_apart(names, parts):
    labels = short_names(names, 16)
    assert len(set(labels)) == len(names) and max(map(width_of, labels)) <= 18
    assert all(part in label for part, label in zip(parts, labels, strict=False))


def test_a_curve_lies_over_its_histogram():
    axis = EffectAxis(column="x", kind="number", points=[0.0, 30.0])
    rows = RowShares(column="x", edges=[0, 10, 20, 30], shares=[0.6, 0, 0.3])
    axes = drawn(effects.effect, [Effect(axes=[axis], values=[-1, 1])], "y", [], False, rows)
    first, last = (path.get_extents() for path in axes.collections[0].get_paths())
    assert (first.intervalx.mean(), last.intervalx.mean()) == (5, 25)
    assert first.height == pytest.approx(2 * last.height)
    assert axes.transLimits.transform((0, -1))[1] > first.height * 0.9


def test_each_level_has_its_own_share_of_the_rows():
    axis = EffectAxis(column="town", kind="levels", points=["ash", "oak"])
    rows = at_points(RowShares(column="town", shares=[0.7, 0.2, 0.1]), axis, ["ash", "elm", "oak"])
    axes = drawn(effects.effect, [Effect(axes=[axis], values=[-1, 1])], "y", [], False, rows)
    sides = (axes, axes.child_axes[0])
    names, shares = ([label.get_text() for label in one.get_yticklabels()] for one in sides)
    assert dict(zip(names, shares, strict=True)) == {"oak": "10%", "ash": "70%"}
