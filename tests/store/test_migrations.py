import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from alembic import command
from alembic.script import ScriptDirectory

from glmserve.errors import Conflict, InvalidInput, Unavailable
from glmserve.settings import MIB, Settings
from glmserve.store.migrations import alembic_config, known_revisions
from glmserve.store.store import Store
from tests.operations.keep_data import KEPT
from tests.store.samples import add_dataset, add_job, large_predictor, predictor


def test_the_migrations_build_the_schema_that_the_code_uses(store):
    config = alembic_config()
    with store.database.read() as connection:
        config.attributes["connection"] = connection
        command.check(config)


def test_the_scripts_are_named_by_their_revisions_in_order():
    scripts = ScriptDirectory.from_config(alembic_config()).walk_revisions()
    assert known_revisions() == [script.revision for script in scripts][::-1]


def test_several_may_open_a_new_database_at_once(settings):
    def revision(_):
        with Store(settings) as store:
            store.queue.open()
            return store.models.revision()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(revision, range(4))) == [0] * 4


def test_data_from_a_newer_version_is_refused(store, settings):
    with store.database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Conflict, match=r"newer glmserve \(schema 9999"):
        Store(settings)


@pytest.mark.parametrize(
    "wrong",
    [
        {"database_url": "mysql://me:hunter2@127.0.0.1/db"},
        {"database_url": "postgresql://me:hunter2@127.0.0.1:port/db"},
        {"tables_url": "ftp://me:hunter2@127.0.0.1/tables"},
    ],
)
def test_a_wrong_address_is_refused_without_showing_it(tmp_path, wrong):
    with pytest.raises(InvalidInput, match=next(iter(wrong)).upper()) as refusal:
        Store(Settings(data_dir=tmp_path, **wrong))
    assert "hunter2" not in refusal.value.detail


def test_a_file_in_place_of_the_data_folder_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(Unavailable, match="data folder"):
        Store(Settings(data_dir=tmp_path / "file"))


def test_a_damaged_database_is_refused_and_left_alone(tmp_path):
    (tmp_path / "glmserve.db").write_text("not a database " * 100)
    with pytest.raises(Unavailable, match="Restore a backup"):
        Store(Settings(data_dir=tmp_path))
    assert (tmp_path / "glmserve.db").read_text() == "not a database " * 100


def test_an_old_sqlite_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(InvalidInput, match=r"needs 3\.35"):
        Store(Settings(data_dir=tmp_path))


@pytest.mark.parametrize("start", ["new", "0.1.0"])
def test_the_database_shrinks_when_models_are_deleted(tmp_path, start):
    def size():
        return sum(path.stat().st_size for path in tmp_path.glob("glmserve.db*"))

    if start != "new":
        shutil.copytree(KEPT / start / "data", tmp_path, dirs_exist_ok=True)
    with Store(Settings(data_dir=tmp_path)) as store:
        before = size()
        large = [store.models.add_imported(large_predictor(3 * MIB), None) for _ in range(4)]
        kept = store.models.add_imported(predictor(), None)
        assert size() > before + 12 * MIB
        for model in large:
            store.models.delete(model.id)
        assert size() < before + MIB
        assert store.models.document(kept.id, "predictor")


@pytest.mark.cluster
def test_a_database_in_sql_ascii_keeps_any_text(postgres, tmp_path):
    url = postgres.new_database("ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0")
    with Store(Settings(data_dir=tmp_path, database_url=url)) as store:
        dataset = add_dataset(store, "가격")
        assert store.datasets.get(dataset.id).name == "가격"
        assert store.jobs.get(add_job(store).id).status == "queued"


@pytest.mark.cluster
def test_a_role_is_told_which_grants_it_lacks(postgres, tmp_path):
    url = postgres.new_database()
    name = url.rpartition("/")[2]
    settings = Settings(data_dir=tmp_path, database_url=url.replace("glmserve@", f"{name}@"))
    with psycopg.connect(url, autocommit=True) as owner:
        with pytest.raises(Unavailable, match=f'role "{name}" does not exist'):
            Store(settings)
        owner.execute(f"CREATE ROLE {name} LOGIN")
        for place, grant in [("schema", "SCHEMA public"), ("database", f"DATABASE {name}")]:
            refused = pytest.raises(InvalidInput, match=f"denied for {place}.*GRANT CREATE")
            with refused, Store(settings) as store:
                store.queue.open()
            owner.execute(f"GRANT CREATE ON {grant} TO {name}")
    with Store(settings) as store:
        add_job(store)
