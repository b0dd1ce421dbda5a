from concurrent.futures import ThreadPoolExecutor

import pytest

from glmserve.errors import Conflict, NotFound
from glmserve.model.predictor import Predictor
from glmserve.schemas.filters import ModelFilter
from glmserve.store.store import Store
from tests.store.samples import predictor


def add_versions(store, count):
    return [store.models.add_imported(predictor(n), "price").id for n in range(count)]


def test_documents_are_kept_as_json_and_go_with_their_model(store):
    model = store.models.add_imported(predictor(0.1), None)
    assert (model.imported, model.version) == (True, None)
    stored = store.models.document(model.id, "predictor")
    assert Predictor.model_validate_json(stored) == predictor(0.1)
    assert store.models.document(model.id, "history") is None

    store.models.delete(model.id)
    with pytest.raises(NotFound):
        store.models.document(model.id, "predictor")
    with store.database.read() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM documents").scalar() == 0


def test_lists_are_paged_newest_first(store):
    ids = add_versions(store, 3)
    store.models.add_imported(predictor(), None)
    page = store.models.page(1, 5, ModelFilter(name="price"))
    assert ([model.id for model in page.items], page.total) == ([ids[1], ids[0]], 3)
    assert store.models.page(10**30, 5).total == 4
    assert [named.name for named in store.names.page(0, 5).items] == ["price"]


def test_only_the_first_version_is_live_without_a_promotion(store):
    ids = add_versions(store, 3)
    assert store.models.summary("price").id == ids[0]
    assert store.models.summary("price@3").id == ids[2]
    assert (
        store.names.promote("price", 3).live_model_id == store.models.summary("price").id == ids[2]
    )
    with pytest.raises(NotFound):
        store.names.promote("price", 4)


def test_rollbacks_undo_promotions_in_turn(store):
    add_versions(store, 3)
    for version in (3, 3, 2):
        store.names.promote("price", version)
    assert [store.names.rollback("price").live_version for _ in range(2)] == [3, 1]
    with pytest.raises(Conflict, match="no earlier"):
        store.names.rollback("price")


def test_a_rollback_passes_over_deleted_versions(store):
    add_versions(store, 3)
    for version in (2, 3, 2):
        store.names.promote("price", version)
    store.models.delete("price@3")
    assert store.names.get("price").previous_version == 1
    assert store.names.rollback("price").live_version == 1


def test_the_live_version_goes_last_and_its_number_is_never_reused(store):
    ids = add_versions(store, 2)
    with pytest.raises(Conflict, match="Promote another"):
        store.models.delete(ids[0])
    with pytest.raises(Conflict, match="Promote another"):
        store.models.delete(ids[0], force=True)
    store.models.delete(ids[1])
    with pytest.raises(Conflict, match="set force"):
        store.models.delete("price")
    store.models.delete("price", force=True)
    assert store.names.page(0, 5).total == 0
    add_versions(store, 1)
    assert store.names.get("price").live_version == 3


def test_a_name_cannot_shadow_an_id(store):
    model = store.models.add_imported(predictor(), None)
    store.models.add_imported(predictor(), model.id)
    assert store.models.summary(model.id).id == model.id


def test_versions_added_at_once_get_distinct_numbers(store):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: add_versions(store, 2), range(6)))
    named = store.names.get("price")
    assert [model.version for model in named.versions] == list(range(12, 0, -1))
    assert (named.live_version, named.previous_version) == (1, None)


def test_the_revision_shows_what_another_connection_changed(store, settings):
    add_versions(store, 2)
    seen = [store.models.revision()]
    with Store(settings) as other:
        other.models.add_imported(predictor(), None)
        assert store.models.revision() == seen[0]
        for change in (
            lambda: other.names.promote("price", 2),
            lambda: other.names.rollback("price"),
            lambda: other.models.delete("price@2"),
        ):
            change()
            seen.append(store.models.revision())
    assert len(set(seen)) == 4
