import pickle
import random

from glmserve.services.model_cache import ModelCache
from glmserve.settings import Settings
from glmserve.store.models import ModelStore

CONSTANT = {
    "target": "y",
    "family": "gaussian",
    "inputs": [],
    "outputs": [{"intercept": 1.0, "terms": []}],
}


def test_deleted_models_leave_the_cache_and_the_others_stay(make_client):
    client = make_client()
    services = client.app.state.services
    cache = ModelCache(services.store.models, services.settings)

    def new_model():
        return client.post("/api/v1/models", json=CONSTANT).raise_for_status().json()["id"]

    kept = cache.get(new_model())
    for _ in range(20):
        model = cache.get(new_model())
        client.delete(f"/api/v1/models/{model.id}").raise_for_status()
    assert len(cache) == 2
    assert cache.get(kept.id) is kept


def test_models_that_just_overfill_the_cache_mostly_stay_loaded(make_client, caplog):
    client = make_client()
    ids = [client.post("/api/v1/models", json=CONSTANT).json()["id"] for _ in range(21)]
    services = client.app.state.services
    size = services.predictions.model(ids[0]).size
    cache = ModelCache(services.store.models, Settings(model_cache_bytes=20 * size))
    random.seed(0)
    loads = 0
    for model_id in ids * 20:
        loads += cache.peek(model_id) is None
        cache.get(model_id)
    assert len(cache) == 20
    assert loads < len(ids) * 20 / 3
    assert caplog.text.count("GLMSERVE_MODEL_CACHE_BYTES") == 1


def test_a_promotion_while_a_model_loads_is_not_missed(make_client, monkeypatch):
    client = make_client()
    for _ in range(2):
        client.post("/api/v1/models?name=rent", json=CONSTANT)
    services = client.app.state.services
    cache, document = ModelCache(services.store.models, services.settings), ModelStore.document

    def promote_meanwhile(*arguments):
        services.names.promote("rent", 2)
        cache.refresh()
        return document(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(ModelStore, "document", promote_meanwhile)
        assert cache.get("rent").version == 1
    assert cache.get("rent").version == 2


def test_a_model_is_loaded_only_where_it_is_needed(make_client):
    client = make_client()
    model_id = client.post("/api/v1/models", json=CONSTANT).json()["id"]
    services = client.app.state.services
    kept = ModelCache(services.store.models, services.settings).get(model_id)
    assert pickle.loads(pickle.dumps(kept)).scorer.base == [1.0]
    assert not kept.is_loaded
    assert kept.load().scorer.base == [1.0]
