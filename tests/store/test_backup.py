from unittest.mock import Mock

import pytest

from glmserve.errors import Conflict, GlmserveError, NotFound, Unavailable
from glmserve.services.backup import back_up, restore
from glmserve.settings import Settings
from glmserve.store.failures import file_failure
from glmserve.store.files import DatasetFiles
from glmserve.store.store import Store
from tests.store.samples import TABLE, add_dataset, add_job, assert_same_table, predictor


def fill(store):
    add_job(store, add_dataset(store).id, key="once")
    for intercept in range(3):
        store.models.add_imported(predictor(intercept), "price")
    store.names.promote("price", 3)


def assert_holds_the_same(copy, source):
    for kind in ("datasets", "jobs", "models", "names"):
        assert getattr(copy, kind).page(0, 9) == getattr(source, kind).page(0, 9)
    assert_same_table(copy.datasets.table(copy.datasets.page(0, 1).items[0].id), TABLE)
    assert copy.jobs.with_key("once") == source.jobs.with_key("once") is not None
    copy.names.promote("price", 2)
    assert [copy.names.rollback("price").live_version for _ in range(2)] == [3, 1]


def test_a_backup_is_a_data_folder(store, settings, tmp_path):
    fill(store)
    back_up(settings, tmp_path / "backup")
    with Store(Settings(data_dir=tmp_path / "backup")) as copy:
        assert_holds_the_same(copy, store)
    with pytest.raises(Conflict, match="isn't empty"):
        back_up(settings, tmp_path / "backup")


def test_a_data_folder_is_restored_into_an_empty_store_only(store, settings, tmp_path):
    with Store(Settings(data_dir=tmp_path / "backup")) as backup:
        fill(backup)
        restore(settings, tmp_path / "backup")
        assert_holds_the_same(store, backup)
    with pytest.raises(Conflict, match="already holds data"):
        restore(settings, tmp_path / "backup")


def test_restoring_leaves_the_backup_untouched(store, settings, tmp_path):
    fill(store)
    backup = tmp_path / "backup"
    back_up(settings, backup)
    before = {path: path.stat().st_mtime_ns for path in [backup, *backup.rglob("*")]}
    restore(Settings(data_dir=tmp_path / "restored"), backup)
    assert {path: path.stat().st_mtime_ns for path in [backup, *backup.rglob("*")]} == before


def test_a_dataset_deleted_during_a_backup_is_left_out_whole(
    store, settings, tmp_path, monkeypatch
):
    doomed = [add_dataset(store).id, add_dataset(store).id]
    kept = add_dataset(store).id
    copy_from = DatasetFiles.copy_from

    def delete_meanwhile(*arguments):
        copy_from(*arguments)
        while doomed:
            store.datasets.delete(doomed.pop())

    monkeypatch.setattr(DatasetFiles, "copy_from", delete_meanwhile)
    back_up(settings, tmp_path / "backup")
    assert {path.stem for path in (tmp_path / "backup/tables").iterdir()} == {kept}
    with Store(Settings(data_dir=tmp_path / "backup")) as copy:
        assert [dataset.id for dataset in copy.datasets.page(0, 9).items] == [kept]


def test_a_lost_file_is_named_and_all_else_is_backed_up_and_restored(store, settings, tmp_path):
    lost = add_dataset(store, "houses").id
    store.files.remove(lost)
    fill(store)
    named = rf"missing.*{lost}.original \(of 'houses'\), {lost}.table"
    with pytest.raises(GlmserveError, match=named):
        back_up(settings, tmp_path / "backup")
    with pytest.raises(GlmserveError, match=named):
        restore(Settings(data_dir=tmp_path / "restored"), tmp_path / "backup")
    with Store(Settings(data_dir=tmp_path / "restored")) as copy:
        assert_holds_the_same(copy, store)


def test_a_backup_that_cannot_read_a_file_fails_and_leaves_nothing(
    store, settings, tmp_path, monkeypatch
):
    add_dataset(store)
    monkeypatch.setattr(DatasetFiles, "copy_from", Mock(side_effect=file_failure(OSError())))
    with pytest.raises(Unavailable, match="can't be reached"):
        back_up(settings, tmp_path / "backups/today")
    assert list((tmp_path / "backups").iterdir()) == []


def test_a_folder_without_data_is_not_backed_up(tmp_path):
    with pytest.raises(NotFound, match="no glmserve data"):
        back_up(Settings(data_dir=tmp_path / "mistyped"), tmp_path / "backup")
