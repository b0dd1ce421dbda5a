import numpy as np
import pytest
from sklearn.model_selection import KFold, RepeatedKFold, RepeatedStratifiedKFold, StratifiedKFold

from tests.training.plans import fold_rows, plan, refusal, table, warning_codes

ALL_ROWS = {"test_size": 0}


def as_lists(pairs):
    return [(train.tolist(), test.tolist()) for train, test in pairs]


@pytest.mark.parametrize("seed", range(25))
def test_equal_scikit_learn_over_the_rows_in_split_order(seed):
    random = np.random.default_rng(seed)
    n, k = int(random.integers(120, 200)), int(random.integers(2, 11))
    labels = random.choice(list("cab"), n, p=[0.5, 0.3, 0.2])
    for data, once, repeated in (
        (table(n), KFold, RepeatedKFold),
        (table(y=labels), StratifiedKFold, RepeatedStratifiedKFold),
    ):
        made = plan(data, cv={"folds": k, "seed": seed, "repeats": 3})
        for splitter, ours in (
            (once(k, shuffle=True, random_state=seed), fold_rows(made)),
            (
                repeated(n_splits=k, n_repeats=3, random_state=seed),
                [pair for repeat in range(3) for pair in fold_rows(made, repeat)],
            ),
        ):
            theirs = splitter.split(made.train, labels[made.train])
            assert as_lists(ours) == as_lists((made.train[a], made.train[b]) for a, b in theirs)


@pytest.mark.parametrize("rare", [1, 2, 3])
@pytest.mark.parametrize(
    "options",
    [{}, {"cv": {"fold_column": "g"}}, {"split": {**ALL_ROWS, "group_column": "g"}}],
    ids=["stratified", "given", "grouped"],
)
def test_every_fold_trains_on_every_class(rare, options):
    y = np.array(["rare"] * rare + ["a", "b"] * 40)[:80]
    groups = np.arange(80) // 5
    made = plan(table(y=y, g=groups), **{"split": ALL_ROWS, **options})
    for train, validation in fold_rows(made):
        assert set(y[train]) == {"a", "b", "rare"}
        assert len(validation) and len(train) + len(validation) == 80
        if "split" in options:
            assert not set(groups[train]) & set(groups[validation])


def test_every_poisson_fold_trains_on_a_count_above_zero():
    made = plan(table(y=[0] * 39 + [3]), family="poisson", split=ALL_ROWS)
    assert [made.y[train].sum() for train, _ in fold_rows(made)] == [3] * 10


def test_each_value_of_a_fold_column_is_a_fold():
    given = np.array(list("pqr") * 20)
    made = plan(table(f=given), cv={"fold_column": "f"})
    assert [set(given[rows]) for _, rows in fold_rows(made)] == [{"p"}, {"q"}, {"r"}]


def test_only_training_rows_need_a_fold():
    data = table(f=[1, 2] * 24 + [None] * 12)
    assert len(fold_rows(plan(data, cv={"fold_column": "f"}, split={"shuffle": False}))) == 2
    assert "a gap in row 49" in refusal(data, cv={"fold_column": "f"}, split=ALL_ROWS).detail


@pytest.mark.parametrize("values", [[1] * 200, range(200)])
def test_a_fold_column_needs_a_sensible_number_of_values(values):
    assert "2 to 100" in refusal(table(f=values), cv={"fold_column": "f"}).detail


def test_a_fold_column_may_not_divide_a_group():
    data = table(f=np.arange(60) % 3, g=np.arange(60) // 4)
    error = refusal(data, cv={"fold_column": "f"}, split={"group_column": "g"})
    assert "divides a group" in error.detail


def test_no_group_is_on_both_sides_of_a_fold():
    groups = np.random.default_rng(0).integers(40, size=300)
    made = plan(table(g=groups), split={"group_column": "g"}, cv={"repeats": 2})
    for repeat in range(2):
        pairs = fold_rows(made, repeat)
        assert sorted(np.concatenate([rows for _, rows in pairs])) == sorted(made.train)
        assert all(not set(groups[a]) & set(groups[b]) for a, b in pairs)
    assert not np.array_equal(made.folds[0].segment, made.folds[1].segment)


def test_few_groups_give_fewer_folds():
    made = plan(table(g=list("abcde") * 12), split={"group_column": "g"})
    assert len(fold_rows(made)) == 4
    assert warning_codes(made) == ["fewer_folds"]


@pytest.mark.parametrize("test_size", [0, 0.2])
@pytest.mark.parametrize("n_times", [6, 40, 10**6])
def test_time_folds_train_on_all_earlier_rows_and_no_others(n_times, test_size):
    times = np.random.default_rng(1).integers(n_times, size=300)
    made = plan(table(t=times), split={"time_column": "t", "test_size": test_size})
    pairs = fold_rows(made)
    assert len(pairs) == min(10, len(set(times[made.train])) - 1)
    for train, validation in pairs:
        assert set(train) == set(made.train[times[made.train] < times[validation].min()])


def test_the_first_time_fold_waits_for_a_second_class():
    y = np.array([0] * 40 + [1, 0] * 30)
    made = plan(table(y=y, t=np.arange(100)), split={"time_column": "t"})
    assert all(set(y[train]) == {0, 1} for train, _ in fold_rows(made))
    assert warning_codes(made) == ["fewer_folds"]


@pytest.mark.parametrize(
    "penalty", [{"kind": "none"}, {"kind": "lasso", "lambda": 1}, {"lambda": 1, "l1_ratio": 0.5}]
)
def test_with_nothing_to_choose_folds_are_made_only_if_the_rows_allow(penalty):
    assert len(fold_rows(plan(table(13), penalty=penalty))) == 10
    assert plan(table(8), penalty=penalty).folds == []


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"penalty": {"lambda": 1}},
        {"penalty": {"kind": "ridge", "lambda": [1, 2]}},
        {"penalty": {"kind": "none"}, "cv": {"folds": 7}},
        {"penalty": {"kind": "none"}, "threshold": {"rule": "f1"}},
    ],
)
def test_too_few_rows_are_refused_when_folds_are_needed(options):
    error = refusal(table(y=[0, 1] * 4), **options)
    assert error.code == "too_few_rows" and "6 training rows" in error.detail
