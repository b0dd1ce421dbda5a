"""Targets, roles and features."""

from dataclasses import replace

import numpy as np
import pytest

from glmserve.errors import InvalidInput
from glmserve.schemas.spec import Spec
from glmserve.table import Column, Table
from glmserve.training.plan import make_plan
from tests.training.plans import fold_rows, plan, refusal, table, warning_codes

ALL_ROWS = {"test_size": 0}


@pytest.mark.parametrize(
    ("y", "family", "classes", "warnings"),
    [
        (np.arange(60) ** 2, "gaussian", None, []),
        ([0.5, 1.5, 4.0] * 20, "gaussian", None, []),
        ([100, 250, 900] * 20, "gaussian", None, []),
        ([1, 2, 3] * 20, "gaussian", None, ["target_may_be_classes"]),
        ([7, 2.5] * 30, "binomial", [2.5, 7], []),
        (["b", "a"] * 30, "binomial", ["a", "b"], []),
        (["b", "None", "a"] * 20, "multinomial", ["None", "a", "b"], []),
        (["+", "-"] * 30, "binomial", ["+", "-"], []),
        (["b", "a", "N/A", "?", None] * 12, "binomial", ["a", "b"], ["rows_dropped"]),
    ],
)
def test_the_family_follows_the_target(y, family, classes, warnings):
    made = plan(table(y=y))
    assert (made.family.name, made.spec.family, made.classes) == (family, family, classes)
    assert warning_codes(made) == warnings


def test_class_codes_keep_their_numbers():
    made = plan(table(y=[30, 10, 20] * 20), family="multinomial")
    assert [(label, type(label)) for label in made.classes] == [(10, int), (20, int), (30, int)]
    assert made.y[:3].tolist() == [2, 0, 1]


@pytest.mark.parametrize(
    ("common", "rare", "asked", "positive"),
    [
        ("Yes", "No", None, "Yes"),
        ("TRUE", "FALSE", None, "TRUE"),
        ("Y", "N", None, "Y"),
        (1, 0, None, 1),
        ("stayed", "left", None, "left"),
        (2, 4, None, 4),
        ("Positive", "Negative", None, "Positive"),
        ("Positiv", "Negativ", None, "Positiv"),
        ("x", "no", None, "x"),
        ("Fraudulent", "Not fraud", None, "Fraudulent"),
        ("smoker", "non-smoker", None, "smoker"),
        ("south", "north", None, "north"),
        ("Yes", "No", False, "No"),
        ("stayed", "left", "STAYED", "stayed"),
        (1, 0, "0", 0),
    ],
)
def test_the_positive_class(common, rare, asked, positive):
    y = [common, common, rare] * 20
    made = plan(table(y=y), positive_class=asked)
    assert made.positive_class == made.spec.positive_class == positive
    assert made.y.tolist() == [value == positive for value in y]


@pytest.mark.parametrize(
    ("options", "allowed", "refused"),
    [
        ({"family": "poisson"}, 0, -1),
        ({"family": "tweedie"}, 0, -0.5),
        ({"family": "gamma"}, 1e-9, 0),
        ({"target_transform": {"function": "sqrt"}}, 0, -2),
        ({"target_transform": {"function": "log"}}, 1e-9, 0),
        ({"target_transform": {"function": "log1p"}}, -0.5, -1),
    ],
)
def test_each_family_and_transform_has_its_range(options, allowed, refused):
    assert plan(table(y=[*range(2, 41), allowed]), **options).y[-1] == allowed
    assert (
        f"'y' has {refused} in row 40"
        in refusal(table(y=[*range(2, 41), refused]), **options).detail
    )


def test_a_target_of_one_value_and_blanks_is_refused_for_its_blanks():
    assert "empty in 20 rows" in refusal(table(y=[1, 1, None] * 20)).detail


@pytest.mark.parametrize(
    ("y", "options", "code"),
    [
        ([3] * 60, {}, "constant_target"),
        (["a", "NA"] * 30, {}, "constant_target"),
        ([None] * 60, {}, "too_few_rows"),
        ([f"name {row}" for row in range(60)], {}, "too_many_classes"),
        (np.arange(505) % 101, {"family": "multinomial"}, "too_many_classes"),
        ([1, 2, 3] * 20, {"family": "binomial"}, "too_many_classes"),
        (["a", "b"] * 30, {"family": "poisson"}, "wrong_column_type"),
        (Column("y", "date", np.arange(60.0)), {}, "wrong_column_type"),
        (["a", "b"] * 30, {"positive_class": "c"}, "unknown_class"),
        (range(60), {"target": None}, "target_required"),
    ],
)
def test_a_target_that_cannot_be_learned_is_refused(y, options, code):
    error = refusal(table(y=y), **options)
    assert error.code == code and "'y'" in error.detail


def test_rows_of_no_weight_are_dropped():
    made = plan(table(w=[0, 1, 2.5] * 20), weight_column="w")
    assert sorted([*made.train, *made.test]) == [row for row in range(60) if row % 3]
    assert made.weights[:3].tolist() == [0, 1, 2.5]
    assert "20 rows with a weight of 0" in made.warnings[0].detail


def test_balanced_classes_weigh_the_same_in_the_training_rows():
    y, w = np.array(list("aaaabbc") * 10), np.arange(70) % 3 + 1.0
    made = plan(
        table(y=y, w=w), weight_column="w", class_weight="balanced", split={"shuffle": False}
    )
    totals = [made.weights[made.train][y[made.train] == label].sum() for label in "abc"]
    assert totals == pytest.approx([w[made.train].sum() / 3] * 3)


def test_the_offset_includes_the_log_of_the_exposure():
    offset, exposure = np.linspace(-1, 1, 60), np.linspace(1, 9, 60)
    data = table(y=range(60), o=offset, e=exposure)
    made = plan(data, family="poisson", offset_column="o", exposure_column="e")
    assert made.offset == pytest.approx(offset + np.log(exposure))
    assert {column.name: column.reason for column in made.excluded} == {
        "o": "used as offset_column",
        "e": "used as exposure_column",
    }


@pytest.mark.parametrize(
    ("field", "value", "shown"),
    [
        ("weight_column", -1, "-1"),
        ("exposure_column", 0, "0"),
        ("weight_column", None, "a gap"),
        ("offset_column", None, "a gap"),
    ],
)
def test_a_bad_value_in_a_role_is_located(field, value, shown):
    data = table(y=range(60), r=[1] * 6 + [value] + [2] * 53)
    detail = refusal(data, family="poisson", **{field: "r"}).detail
    assert field in detail and f"'r' has {shown} in row 7" in detail


def test_drop_rows_looks_only_at_the_columns_in_use():
    data = table(
        x=[None, *np.linspace(3, 4, 59)],
        town=["a", None] + ["a", "b"] * 29,
        w=[1, 1, None] + [1] * 57,
        excluded=[None, 1, 2] * 20,
        empty=[None] * 60,
        comment=[f"remark {row}" if row % 2 else None for row in range(60)],
    )
    features = {"on_missing": "drop_rows", "exclude": ["excluded"]}
    made = plan(data, features=features, weight_column="w", split=ALL_ROWS)
    assert made.train.tolist() == list(range(3, 60))
    assert made.features == ["x", "z", "town"]


def test_include_and_keep_override_automatic_exclusions():
    data = table(n=range(1, 61), same=[4] * 60)
    assert plan(data).features == ["x", "z"]
    assert plan(data, features={"keep": ["n"]}).features == ["x", "z", "n"]
    made = plan(data, features={"include": ["same", "n"]})
    assert made.features == ["n", "same"]
    assert [column.name for column in made.excluded] == ["x", "z"]


def test_a_table_with_no_usable_column_says_why():
    error = refusal(table(x=range(60), z=[1] * 60))
    assert error.code == "no_features"
    assert "row counter" in error.detail and "constant" in error.detail


def mixed_table():
    random = np.random.default_rng(3)
    return table(
        y=random.choice(["p", "q"], 80),
        n=range(80),
        late=[0] * 64 + [1] * 16,
        town=random.choice(list("abc"), 80),
        people=random.permutation(80) * 1_000 + 17,
        w=random.integers(1, 4, 80),
    )


def learned(made):
    return (
        made.spec,
        sorted(made.features),
        sorted((column.name, column.reason) for column in made.excluded),
        made.train.tolist(),
        made.y[made.train].tolist(),
        made.weights[made.train].tolist(),
        made.folds[0].segment.tolist(),
    )


def test_nothing_learned_depends_on_test_rows_units_or_column_order():
    options = {"split": {"shuffle": False}, "weight_column": "w", "class_weight": "balanced"}
    data = mixed_table()
    expected = learned(plan(data, **options))
    assert expected[1] == ["people", "town", "x", "z"]

    other_test_rows = data.take(np.array([*range(64), *[0] * 16]))
    scaled = [replace(data[name], source=data[name].values / 1e3) for name in ("x", "people")]
    other_units = Table([*data, *scaled])
    for changed in (other_test_rows, other_units, Table(reversed(list(data)))):
        assert learned(plan(changed, **options)) == expected


@pytest.mark.parametrize(
    "options", [{"class_weight": "balanced"}, {"target": "people", "family": "tweedie"}]
)
def test_the_resolved_spec_gives_the_same_plan(options):
    first = plan(mixed_table(), weight_column="w", **options)
    again = make_plan(mixed_table(), Spec.model_validate_json(first.spec.model_dump_json()))
    assert learned(again) == learned(first)
    assert first.spec.tweedie_power == (1.5 if first.family.name == "tweedie" else None)


def random_case(random):
    """A small, awkward table, and a spec that mixes the options that shape rows and folds."""

    def pick(*choices):
        return choices[random.integers(len(choices))]

    def values():
        pool = pick(
            [0, 1], [1, 2, 3], [0] * 9 + [1], [*"aaaabbc"], range(1, 30), [1, 2, 2, 5, None]
        )
        return [pick(*pool) for _ in range(n)]

    n = pick(2, 3, 5, 12, 20, 40)
    data = table(**{name: values() for name in "xyzab"})
    split = pick(
        {},
        ALL_ROWS,
        {"test_size": 0.7},
        {"shuffle": False},
        {"stratify": False},
        {"test_column": {"column": "a", "value": 1}},
    )
    both, refit = {"group_column": "x", "time_column": "b"}, pick({}, {}, {"refit": True})
    return data, {
        "family": pick("auto", "auto", "poisson", "multinomial"),
        "split": split | pick({}, {"group_column": "b"}, {"time_column": "b"}, both) | refit,
        "cv": pick({}, {"folds": 2}, {"folds": 3}, {"fold_column": "b"}),
        "penalty": {"kind": pick("none", "lasso")},
        "features": {"on_missing": pick("impute", "drop_rows")},
        "weight_column": pick(None, None, "z"),
    }


def assert_sound(made):
    assert not set(made.train) & set(made.test)
    assert np.isfinite(made.y[np.concatenate([made.train, made.test])]).all()
    assert len(set(made.y[made.train])) >= max(2, len(made.classes or []))
    for train, validation in fold_rows(made) if made.folds else []:
        assert len(validation) and len(train) and not set(train) & set(validation)
        if made.classes:
            needed = 2 if made.spec.split.time_column else len(made.classes)
            assert len(set(made.y[train])) >= needed
        elif made.family.name == "poisson":
            assert made.y[train].any()


def test_any_table_and_spec_give_a_sound_plan_or_a_refusal():
    random, n_plans = np.random.default_rng(0), 0
    for _ in range(4_000):
        data, options = random_case(random)
        try:
            made = plan(data, **options)
        except InvalidInput:
            continue
        n_plans += 1
        assert_sound(made)
        if made.refit:
            assert_sound(made.refit)
    assert n_plans > 500
