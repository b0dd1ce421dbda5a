"""Brings a database to this version's schema, one process at a time."""

import fcntl
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa

from glmserve.errors import Conflict, InvalidInput, Unavailable
from glmserve.store.database import Database
from glmserve.store.space import allow_shrinking

if TYPE_CHECKING:
    from alembic.config import Config

_POSTGRES_LOCK = 0x676C6D73  # "glms"
_NOT_ALLOWED = ("42501", "3F000")  # No privilege, and no schema that the role may use.


def _scripts() -> Path:
    """A wheel carries the scripts inside the package; a checkout has them beside it."""
    package = Path(__file__).parent.parent
    packaged = package / "_migrations"
    return packaged if packaged.is_dir() else package.parents[1] / "alembic"


def known_revisions() -> list[str]:
    """Oldest first. Each script's name begins with its own, and Alembic is slow to import."""
    return sorted(script.name[:4] for script in _scripts().glob("versions/*.py"))


def alembic_config() -> "Config":
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(_scripts()).replace("%", "%%"))
    return config


@contextmanager
def _alone(database: Database) -> Iterator[None]:
    if database.file:
        with Path(f"{database.file}.lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
        return
    # Waiting inside a statement would block the holder's CREATE INDEX CONCURRENTLY for good.
    with database.read() as connection:
        connection.execution_options(isolation_level="AUTOCOMMIT")
        while not connection.scalar(sa.select(sa.func.pg_try_advisory_lock(_POSTGRES_LOCK))):
            connection.execute(sa.select(sa.func.pg_sleep(0.1)))
        try:
            yield
        finally:
            connection.execute(sa.select(sa.func.pg_advisory_unlock(_POSTGRES_LOCK)))


def _stored_revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


@contextmanager
def _migrating(database: Database, library: str) -> Iterator[None]:
    """Only an operator sees a failure here, so it names the cause."""
    try:
        with database.with_reserve(), _alone(database):
            logging.getLogger(library).setLevel(logging.WARNING)
            yield
    except (Unavailable, sa.exc.DBAPIError) as error:
        if isinstance(error, Unavailable) and error.code != "database_unavailable":
            raise
        cause = getattr(error.__cause__, "orig", error.__cause__)
        reason = str(cause).partition("\n")[0].rstrip(".")
        if getattr(cause, "sqlstate", None) in _NOT_ALLOWED:
            raise InvalidInput(
                "missing_privilege",
                f"PostgreSQL refused to set up the tables: {reason}. Make the role the owner of "
                "the database, or GRANT CREATE on the database and on its schema public to it.",
            ) from error
        raise Unavailable(
            "database_unavailable", f"The database can't be used: {reason}."
        ) from error


def migrate(database: Database) -> None:
    """Refuses, untouched, a database that a newer version has written."""
    known = known_revisions()
    with _migrating(database, "alembic"):
        with database.read() as connection:
            stored = _stored_revision(connection)
            if stored is not None and stored not in known:
                raise Conflict(
                    "data_too_new",
                    f"The data was written by a newer glmserve (schema {stored}; this version "
                    f"knows up to {known[-1]}). Upgrade glmserve, or restore an older backup.",
                )
            if database.file:
                allow_shrinking(database.file)
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        if stored != known[-1]:
            from alembic import command

            with database.write() as connection:
                (config := alembic_config()).attributes["connection"] = connection
                command.upgrade(config, "head")


def migrate_queue(database: Database) -> None:
    from dbos import DBOS

    with _migrating(database, "dbos"), database.guard():
        DBOS.migrate(database.engine.url.render_as_string(hide_password=False))
