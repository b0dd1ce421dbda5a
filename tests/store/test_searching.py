"""Searching, filtering and sorting the lists."""

from dataclasses import replace

from glmserve.schemas.filters import DatasetFilter, JobFilter, ModelFilter, NameFilter
from glmserve.schemas.registry import ModelOutline
from glmserve.schemas.spec import Spec
from glmserve.store.documents import to_json
from glmserve.store.models import insert_model
from glmserve.store.schema import new_id
from tests.store.samples import add_dataset, documents


def add_model(store, target, name=None, dataset=None, family="gaussian", test=None):
    outline = ModelOutline(target=target, family=family, dataset=dataset, test=test)
    model = replace(documents(name), dataset_id=dataset, outline=to_json(outline))
    with store.database.write() as connection:
        insert_model(connection, model_id := new_id("m"), model)
    return model_id


def targets(store, **wanted):
    page = store.models.page(0, 50, ModelFilter(**wanted))
    assert page.total == len(page.items)
    return [model.target for model in page.items]


def test_a_search_is_plain_text_in_any_case(store):
    names = ["100% sure", "a_b", "axb", "back\\slash/", "Größe", "가격", "nul\0", "it's"]
    for name in names:
        add_dataset(store, name)
        add_model(store, name)
    searches = ["%", "A_B", "axb", "\\slash/", "GRÖSSE", "\u1100\u1161", "nul\0", "'"]
    for name, search in zip(names, searches, strict=True):
        found = store.datasets.page(0, 50, DatasetFilter(search=search)).items
        assert [dataset.name for dataset in found] == targets(store, search=search) == [name]


def test_each_word_is_found_in_a_model_or_its_dataset(store):
    homes = add_dataset(store, "Homes.csv").id
    first = add_model(store, "price", "quote", homes)
    add_model(store, "sold", "quote", homes, "binomial")
    add_model(store, "price 7", dataset="hitters")
    assert targets(store, search="homes PRICE") == ["price"]
    assert targets(store, search="quote@2") == targets(store, family="binomial") == ["sold"]
    assert targets(store, search="hitt") == targets(store, search="7") == ["price 7"]
    assert targets(store, search=first[:9]) == targets(store, live=True) == ["price"]
    store.names.promote("quote", 2)
    assert targets(store, live=False) == ["price 7", "price"]


def test_models_are_sorted_by_their_own_familys_score(store):
    add_model(store, "b", test={"r2": 0.5})
    add_model(store, "C")
    add_model(store, "d", "A", family="binomial", test={"roc_auc": 0.9, "accuracy": 0.1})
    add_model(store, "e", test={"r2": -2})
    assert targets(store, sort="score") == ["d", "b", "e", "C"]
    assert targets(store, sort="name") == ["d", "b", "C", "e"]
    assert targets(store, sort="oldest") == targets(store)[::-1] == ["b", "C", "d", "e"]


def test_jobs_and_names_are_found_and_sorted(store):
    def jobs(**wanted):
        return [job.spec.target for job in store.jobs.page(0, 9, JobFilter(**wanted)).items]

    def names(**wanted):
        return [named.name for named in store.names.page(0, 9, NameFilter(**wanted)).items]

    for target, name in [("b", "x_y"), ("a", "xzy"), ("c", "x_y")]:
        spec = Spec(dataset="iris", target=target, name=name)
        job = store.jobs.add(spec, built_in=True, idempotency_key=None, max_queued=9)
        add_model(store, target, name)
        if target == "a":
            store.jobs.cancel(job.id)
    assert jobs(search="iris X_Y") == jobs(status="queued") == ["c", "b"]
    assert (jobs(sort="target"), jobs(sort="duration")) == (["a", "b", "c"], ["a", "c", "b"])
    assert (names(search="X_"), names(sort="newest")) == (["x_y"], ["x_y", "xzy"])
    add_model(store, "d", "xzy")
    assert names(sort="newest") == ["xzy", "x_y"]
