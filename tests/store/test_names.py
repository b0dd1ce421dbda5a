from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Barrier

import pytest

from glmserve.errors import Conflict
from glmserve.store.store import Store
from tests.store.samples import predictor


def add(store, *targets):
    for target in targets:
        store.models.add_imported(predictor().model_copy(update={"target": target}), "car")


def refusal(change, *arguments, **options):
    with pytest.raises(Conflict) as caught:
        change(*arguments, **options)
    return caught.value.code


def test_another_target_needs_force_and_undoing_that_does_not(store):
    add(store, "mpg", "weight")
    assert refusal(store.names.promote, "car", 2) == "incompatible_version"
    assert store.names.get("car").live_version == 1
    assert refusal(store.names.promote, "car", 2, 2, force=True) == "live_version_changed"
    assert store.names.promote("car", 2, force=True).live_version == 2
    assert store.names.rollback("car").live_version == 1


def test_a_rollback_that_is_sent_twice_goes_back_once(store):
    add(store, "mpg", "mpg", "mpg")
    for version in (2, 3):
        store.names.promote("car", version)
    assert refusal(store.names.rollback, "car", version=1) == "previous_version_changed"
    assert store.names.rollback("car", version=2, expected_live_version=3).live_version == 2
    assert refusal(store.names.rollback, "car", expected_live_version=3) == "live_version_changed"
    assert store.names.get("car").live_version == 2


def test_a_deletion_opens_no_way_back_to_another_target(store):
    add(store, "mpg", "weight", "weight", "weight")
    for version in (2, 3, 4):
        store.names.promote("car", version, force=True)
    store.models.delete("car@2")
    assert store.names.rollback("car").live_version == 3
    assert refusal(store.names.rollback, "car") == "no_previous_version"


def test_of_promotions_that_expect_the_same_version_one_wins(store, settings):
    add(store, *["mpg"] * 7)
    start = Barrier(6)

    def promote(own, version):
        start.wait()
        try:
            return own.names.promote("car", version, expected_live_version=1).live_version
        except Conflict:
            return None

    with ExitStack() as stack, ThreadPoolExecutor(6) as pool:
        stores = [stack.enter_context(Store(settings)) for _ in range(6)]
        (winner,) = filter(None, pool.map(promote, stores, range(2, 8)))
    named = store.names.get("car")
    assert (named.live_version, named.previous_version) == (winner, 1)
