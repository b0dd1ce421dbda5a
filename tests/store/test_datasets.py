import os

import pytest

from glmserve.errors import Conflict, NotFound, Unavailable
from glmserve.store.failures import disk_full
from tests.store.samples import TABLE, add_dataset, add_job, assert_same_table


def test_a_dataset_is_kept_with_its_table_and_original(store, stored_files):
    older, dataset = add_dataset(store), add_dataset(store, name="../x\0'; --")
    assert store.datasets.get(dataset.id) == dataset
    assert store.datasets.page(0, 10).items == [dataset, older]
    assert_same_table(store.datasets.table(dataset.id), TABLE)
    with store.datasets.original(dataset.id) as path:
        assert path.read_bytes() == b"as it came"

    store.datasets.delete(dataset.id)
    assert sorted(stored_files()) == [f"{older.id}.original", f"{older.id}.table"]
    with pytest.raises(NotFound):
        store.datasets.table(dataset.id)


@pytest.mark.parametrize("text", ["nope", "a\0b", "../glmserve.db", "\ud800"])
def test_text_that_is_no_id_finds_nothing(store, text):
    for operation in (
        store.datasets.get,
        store.datasets.table,
        store.datasets.delete,
        store.jobs.get,
        store.jobs.cancel,
        store.models.summary,
        store.models.delete,
        store.names.get,
        store.names.rollback,
    ):
        with pytest.raises(NotFound):
            operation(text)


def test_a_dataset_stays_while_a_job_needs_it(store):
    dataset = add_dataset(store)
    job = add_job(store, dataset.id)
    with pytest.raises(Conflict, match=job.id):
        store.datasets.delete(dataset.id)
    assert_same_table(store.datasets.table(dataset.id), TABLE)

    store.jobs.cancel(job.id)
    store.datasets.delete(dataset.id)
    with pytest.raises(NotFound):
        add_job(store, dataset.id)
    assert store.jobs.page(0, 10).total == 1


def fail(*_):
    raise disk_full()


def test_a_failed_write_leaves_nothing(store, stored_files, monkeypatch):
    monkeypatch.setattr(store.files, "put_file", fail)
    with pytest.raises(Unavailable):
        add_dataset(store)
    assert (store.datasets.page(0, 1).total, stored_files()) == (0, [])


def test_the_sweep_removes_only_the_files_that_were_left_behind(store, stored_files, monkeypatch):
    kept, deleted = add_dataset(store), add_dataset(store)
    store.files.put_table("of_another_database", TABLE)
    with monkeypatch.context() as patch:
        patch.setattr(store.files, "remove", fail)
        store.datasets.delete(deleted.id)
    store.sweep()
    assert len(stored_files()) == 5

    store.datasets.sweep(0)
    assert {name.split(".")[0] for name in stored_files()} == {kept.id, "of_another_database"}


def test_the_sweep_spares_an_upload_in_progress(store):
    for name in ("abandoned", "in_progress"):
        (store.scratch_dir / name).touch()
    os.utime(store.scratch_dir / "abandoned", (0, 0))
    store.sweep()
    assert [path.name for path in store.scratch_dir.iterdir()] == ["in_progress"]
