import numpy as np
import pytest

from glmserve.evaluation.fingerprint import PlaceCheck, fingerprint_of, in_trained_groups, overlap
from glmserve.evaluation.row_hashes import row_hashes
from glmserve.schemas.fingerprint import Fingerprint
from glmserve.table import Column, Table


def numbers(**columns):
    return Table(Column(name, "number", np.array(x, float)) for name, x in columns.items())


def labels(name, cells):
    levels = sorted(set(cells) - {None})
    codes = [-1 if cell is None else levels.index(cell) for cell in cells]
    return Column(name, "category", np.array(codes, np.int32), tuple(levels))


def stored(table, rows, others=(), group=None):
    made = fingerprint_of(table, rows, ["a", "b"], ["y"], others, group)
    return Fingerprint.model_validate_json(made.model_dump_json())


def hashed(column):
    return row_hashes([column], np.zeros(len(column.values), np.uint64)).tolist()


def test_a_value_hashes_alike_however_a_format_holds_it():
    written = labels("x", ["007", "TRUE", "no", "NA", None, "0.1", "123456789"])
    typed = numbers(x=[7, 1, -0.0, np.nan, np.nan, np.float32(0.1), 123456789])["x"]
    assert hashed(written) == hashed(typed)
    assert (
        hashed(labels("x", ["Ulm"])) == hashed(labels("x", ["ULM"])) != hashed(labels("x", ["Elm"]))
    )
    assert len(set(hashed(numbers(x=[123456788, 123456789])["x"]))) == 2


def test_the_hashes_that_stored_models_hold_stay_the_same():
    columns = [labels("a", ["Ulm"]), *numbers(b=[0.1]), Column("c", "date", np.array([19000.5]))]
    assert row_hashes(columns, np.zeros(1, np.uint64)).tolist() == [12896495949018724763]


def test_training_rows_are_found_shuffled_among_new_ones_and_with_corrected_targets():
    random = np.random.default_rng(0)
    a, b, y = random.normal(size=(3, 60_000))
    train = random.permutation(40_000)[:30_000]
    fingerprint = stored(numbers(a=a[:40_000], b=b[:40_000], y=y[:40_000]), train)
    assert [(one.columns, len(one.steps)) for one in fingerprint.hashes] == [(["a", "b"], 120_000)]
    order = random.permutation(60_000)
    later = numbers(extra=y, y=y[order] + 1, B=b[order].astype(np.float32), a=a[order])
    assert np.array_equal(overlap(fingerprint, later).trained, np.isin(order, train))


def coarse(seed, rows=2_000, kinds=4):
    a, b, y = np.random.default_rng(seed).integers(0, [[kinds], [kinds], [2]], (3, rows))
    return numbers(a=a, b=b, y=y, id=np.arange(rows) + 10_000 * seed)


def joined(*tables):
    return numbers(**{n: np.concatenate([t[n].values for t in tables]) for n in tables[0].columns})


TRAIN = np.random.default_rng(9).permutation(2_000)[:1_600]


def test_another_column_tells_equal_rows_apart():
    both = joined(coarse(2), coarse(1))
    found = overlap(stored(coarse(1), TRAIN, ["id"]), both)
    assert np.array_equal(np.flatnonzero(found.trained), np.sort(TRAIN) + 2_000)


@pytest.mark.parametrize("kinds", [4, 30, 100])
def test_rows_that_are_often_equal_are_known_by_place_or_else_by_count(kinds):
    old, new = coarse(1, kinds=kinds), coarse(2, 500, kinds)
    fingerprint = stored(old, TRAIN)
    appended = overlap(fingerprint, joined(old, new))
    assert np.array_equal(np.flatnonzero(appended.trained), np.sort(TRAIN))
    assert overlap(fingerprint, joined(new, old)).trained.sum() == len(TRAIN)
    assert overlap(fingerprint, new).is_chance


def test_a_file_that_holds_each_row_twice_is_still_recognised():
    a, b, y = np.random.default_rng(0).normal(size=(3, 300))
    once = numbers(a=a, b=b, y=y)
    found = overlap(stored(joined(once, once), np.arange(600)), once.take(slice(100)))
    assert found.trained.all() and not found.is_chance


def test_new_rows_of_trained_groups_are_known():
    old = numbers(a=[1, 2, 3], b=[1, 2, 3], y=[1, 2, 3], shop=[5, 6, 7])
    fingerprint = stored(old, np.arange(2), group="shop")
    found = in_trained_groups(fingerprint, Table([labels("shop", ["6", "7", "8", "05"])]))
    assert found.tolist() == [True, False, False, True]


@pytest.fixture
def cut_short(monkeypatch):
    """A table, its training rows, and a fingerprint with room for a tenth of them."""
    monkeypatch.setattr("glmserve.evaluation.fingerprint.MOST_HASHES", 3_000)
    a, b, y = np.random.default_rng(0).normal(size=(3, 60_000))
    table, train = numbers(a=a, b=b, y=y), np.random.default_rng(1).permutation(40_003)[:30_000]
    return table, train, stored(table.take(slice(40_003)), train)


def test_of_many_rows_few_hashes_are_kept_and_their_own_table_is_known_exactly(cut_short):
    table, train, fingerprint = cut_short
    assert len(fingerprint.model_dump_json()) < 24_000
    found = overlap(fingerprint, table)
    assert np.array_equal(np.flatnonzero(found.suspects), np.sort(train))
    assert found.count_among(np.arange(60_000)) == 30_000


def test_in_another_table_they_are_estimated_and_none_passes_for_new(cut_short):
    table, train, fingerprint = cut_short
    order = np.random.default_rng(2).permutation(60_000)
    found, is_trained = overlap(fingerprint, table.take(order)), np.isin(order, train)
    assert found.count_among(np.arange(60_000)) == pytest.approx(30_000, rel=0.05)
    assert found.suspects[is_trained].all() and is_trained[found.trained].all()
    assert (~found.suspects).sum() == pytest.approx(3_000, rel=0.1)
    assert not overlap(fingerprint, table.take(slice(40_003, None))).suspects.any()


@pytest.mark.parametrize("is_own", [True, False])
def test_a_sample_of_rows_that_are_alike_is_known_by_its_places(is_own):
    table = joined(coarse(1 if is_own else 3), coarse(2))
    check, rows = PlaceCheck(stored(coarse(1), TRAIN)), np.arange(1, 4_000, 7)
    for first in range(0, 4_000, 300):
        check.add(table.take(slice(first, first + 300)))
    found = overlap(check.for_sample(table.take(rows), rows), table.take(rows))
    assert np.array_equal(found.trained, np.isin(rows, TRAIN) & is_own)
