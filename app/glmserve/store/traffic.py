"""The totals of the rows that each model has predicted, by day."""

import zlib
from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from glmserve.arrays import Floats
from glmserve.store.database import Database
from glmserve.store.schema import as_key, models, promotions, traffic


class ModelDay(NamedTuple):
    model_id: str
    day: date


def _packed(totals: Floats) -> bytes:
    return zlib.compress(totals.astype("<f8").tobytes(), 1)


def _unpacked(stored: bytes) -> Floats:
    return np.frombuffer(zlib.decompress(stored), "<f8")


class TrafficStore:
    """A vector of totals starts with its number of rows."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, news: Mapping[ModelDay, Floats]) -> None:
        """All or nothing. Those of a model that has been deleted are dropped."""
        ids = models.c.id.in_({key.model_id for key in news})
        # Other processes, and a deletion, wait for these locks. One order rules out a deadlock.
        locking = sa.select(models.c.id).where(ids).order_by(models.c.id)
        with self._database.write() as connection:
            present = set(connection.scalars(locking.with_for_update(key_share=True)))
            for (model_id, day), totals in news.items():
                if model_id not in present:
                    continue
                own = (traffic.c.model_id == model_id) & (traffic.c.day == day)
                stored = connection.scalar(sa.select(traffic.c.totals).where(own))
                totals = totals if stored is None else totals + _unpacked(stored)
                row = {"model_id": model_id, "day": day, "rows": int(totals[0])}
                change = traffic.insert() if stored is None else traffic.update().where(own)
                connection.execute(change.values(**row, totals=_packed(totals)))

    def by_day(self, model_id: str, since: date, until: date) -> dict[date, Floats]:
        """Oldest first."""
        query = sa.select(traffic.c.day, traffic.c.totals).order_by(traffic.c.day)
        query = query.where(traffic.c.model_id == model_id, traffic.c.day.between(since, until))
        with self._database.read() as connection:
            return {day: _unpacked(totals) for day, totals in connection.execute(query)}

    def rows_by_version(self, name: str, since: date, until: date) -> dict[int, int]:
        """Newest first."""
        query = (
            sa.select(models.c.version, sa.func.sum(traffic.c.rows))
            .join_from(traffic, models)
            .where(models.c.name == as_key(name), traffic.c.day.between(since, until))
            .group_by(models.c.version)
            .order_by(models.c.version.desc())
        )
        with self._database.read() as connection:
            return {version: int(rows) for version, rows in connection.execute(query)}

    def busiest_live(self, since: date, most: int) -> dict[str, str]:
        """The names whose live versions have had the most rows, with those versions' ids."""
        latest = sa.select(sa.func.max(promotions.c.sequence)).group_by(promotions.c.name)
        query = (
            sa.select(promotions.c.name, traffic.c.model_id)
            .join_from(traffic, promotions, traffic.c.model_id == promotions.c.model_id)
            .where(traffic.c.day >= since, promotions.c.sequence.in_(latest))
            .group_by(promotions.c.name, traffic.c.model_id)
            .order_by(sa.func.sum(traffic.c.rows).desc(), promotions.c.name)
            .limit(most)
        )
        with self._database.read() as connection:
            return dict(connection.execute(query).all())

    def forget_before(self, day: date) -> None:
        with self._database.read() as connection:
            if not connection.scalar(sa.select(sa.exists().where(traffic.c.day < day))):
                return
        with self._database.write() as connection:
            connection.execute(traffic.delete().where(traffic.c.day < day))
