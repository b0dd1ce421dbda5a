"""Uploaded and built-in datasets. A built-in's name works wherever an id does."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import orjson
from anyio import to_thread

from glmserve.errors import Conflict
from glmserve.heavy.work import HeavyWork, in_thread
from glmserve.ingest.builtins import BUILT_IN_NAMES, load_built_in
from glmserve.ingest.corrections import corrected
from glmserve.ingest.following import StoredDataset, follow
from glmserve.ingest.reader import read_table
from glmserve.ingest.values import iso_dates
from glmserve.json_types import Page
from glmserve.profile.report import profile
from glmserve.schemas.contents import Rows
from glmserve.schemas.dataset import Dataset, ReadOptions
from glmserve.schemas.filters import DatasetFilter
from glmserve.schemas.precedent import Precedent
from glmserve.schemas.profile import Profile
from glmserve.services.transit import LIGHT_BYTES, SavedBody
from glmserve.settings import MIB, Settings
from glmserve.store.documents import to_json
from glmserve.store.schema import new_id
from glmserve.store.searching import has_words
from glmserve.store.store import Store
from glmserve.table import GAP_CODE, Column, Table

MAX_PAGE_CELLS = 1_000_000
MAX_PAGE_BYTES = 64 * MIB
_KEPT_PROFILES = 4
_LONGEST_NUMBER_OR_DATE = 28


@dataclass
class StoredProfile:
    json: bytes

    @cached_property
    def parsed(self) -> Profile:
        return Profile.model_validate_json(self.json)


class Datasets:
    def __init__(self, store: Store, heavy: HeavyWork, settings: Settings) -> None:
        self._stored = store.datasets
        self._heavy = heavy
        self._settings = settings
        self._profiles: dict[tuple[str, str | None], StoredProfile] = {}

    async def create(
        self, file: SavedBody, name: str, options: ReadOptions, precedent: Precedent | None = None
    ) -> tuple[str, bytes]:
        """The id of the new dataset, and its JSON."""
        return await self._add(self.read_upload, file, name, options, precedent)

    async def read_again(self, dataset_id: str, options: ReadOptions) -> tuple[str, bytes]:
        """A new dataset from the same file. The old one stays, as its models were trained on it."""
        _refuse_built_in(dataset_id, "read again")
        return await self._add(self.read_original, dataset_id, options)

    async def _add(self, read: Callable[..., bytes], *arguments: object) -> tuple[str, bytes]:
        dataset_id = new_id("ds")
        try:
            return dataset_id, await self._heavy.run(read, dataset_id, *arguments)
        except BaseException:
            await in_thread(partial(self._stored.discard, dataset_id))
            raise

    def read_upload(
        self,
        dataset_id: str,
        file: SavedBody,
        name: str,
        options: ReadOptions,
        precedent: Precedent | None = None,
    ) -> bytes:
        with file.as_file(self._settings) as path:
            with self._stored.about_to_add(path):
                table, facts = read_table(path, options, self._settings, precedent)
            return to_json(self._stored.add(dataset_id, table, facts, name, path))

    def read_original(self, dataset_id: str, earlier_id: str, options: ReadOptions) -> bytes:
        earlier = self._stored.get(earlier_id)
        with self._stored.original(earlier_id) as path:
            table, facts = read_table(path, options, self._settings)
            facts = corrected(earlier, self._stored.table(earlier_id), facts, table)
            return to_json(self._stored.add(dataset_id, table, facts, earlier.name, path))

    def get(self, dataset_id: str) -> Dataset:
        if dataset_id not in BUILT_IN_NAMES:
            return self._stored.get(dataset_id)
        _, facts = load_built_in(dataset_id)
        return Dataset(**dict(facts), id=dataset_id, name=dataset_id, created_at=None)

    def page(self, offset: int, limit: int, wanted: DatasetFilter) -> Page[Dataset]:
        """The uploads, in the wanted order, and then the built-ins."""
        uploads = self._stored.page(offset, limit, wanted)
        found = [name for name in BUILT_IN_NAMES if has_words(wanted.search, name)]
        names = found[max(0, offset - uploads.total) :]
        built_ins = [self.get(name) for name in names[: limit - len(uploads.items)]]
        return Page(
            items=uploads.items + built_ins,
            total=uploads.total + len(found),
            offset=offset,
            limit=limit,
        )

    async def is_light_page(self, offset: int, limit: int, wanted: DatasetFilter) -> bool:
        size = await to_thread.run_sync(self._stored.page_bytes, offset, limit, wanted)
        return size <= LIGHT_BYTES

    def table(self, dataset_id: str) -> Table:
        if dataset_id in BUILT_IN_NAMES:
            return load_built_in(dataset_id)[0]
        return self._stored.table(dataset_id)

    def table_like(self, dataset_id: str, precedent: Precedent | None) -> Table:
        """As a job whose spec has this precedent gets it."""
        if precedent is None:
            return self.table(dataset_id)
        if dataset_id in BUILT_IN_NAMES:
            dataset = StoredDataset.built_in(dataset_id)
        else:
            table, reading = self.table(dataset_id), self._stored.reading(dataset_id)
            dataset = StoredDataset(table, reading, partial(self._stored.original, dataset_id))
        return follow(dataset, precedent, self._settings).table

    def rows(self, dataset_id: str, offset: int, limit: int) -> Rows:
        table = self.table(dataset_id)
        limit = min(limit, max(1, MAX_PAGE_CELLS // len(table.columns)))
        page = table.take(slice(offset, offset + limit))
        if (fitting := _rows_that_fit(page)) < page.n_rows:
            limit, page = fitting, page.take(slice(fitting))
        cells = [_cells(column) for column in page]
        rows = [dict(zip(table.columns, row, strict=True)) for row in zip(*cells, strict=True)]
        return Rows(rows=rows, total=table.n_rows, offset=offset, limit=limit)

    async def profile(self, dataset_id: str, target: str | None = None) -> StoredProfile:
        is_built_in = dataset_id in BUILT_IN_NAMES
        if not is_built_in:  # The cache must never answer for a deleted dataset.
            await to_thread.run_sync(self._stored.require, dataset_id)
        key = dataset_id, target
        self._profiles[key] = found = self._profiles.pop(key, None) or StoredProfile(
            await self._heavy.run(self.make_profile, *key, light=is_built_in)
        )
        if len(self._profiles) > _KEPT_PROFILES:
            del self._profiles[next(iter(self._profiles))]
        return found

    def make_profile(self, dataset_id: str, target: str | None) -> bytes:
        target = self.get(dataset_id).default_target if target is None else target
        return to_json(profile(self.table(dataset_id), dataset_id, target, self._settings))

    def delete(self, dataset_id: str) -> None:
        _refuse_built_in(dataset_id, "deleted")
        self._stored.delete(dataset_id)


def _refuse_built_in(dataset_id: str, action: str) -> None:
    if dataset_id in BUILT_IN_NAMES:
        raise Conflict("built_in_dataset", f"'{dataset_id}' is built in, so it can't be {action}.")


def _rows_that_fit(page: Table) -> int:
    """As JSON, where a long text or name that is stored once is written for every row."""
    sizes = np.zeros(page.n_rows, np.int64)
    for column in page:
        sizes += len(orjson.dumps(column.name)) + 2
        if column.is_coded:
            codes, places = np.unique(column.values, return_inverse=True)
            texts = (None if code == GAP_CODE else column.levels[code] for code in codes.tolist())
            sizes += np.array([len(orjson.dumps(text)) for text in texts], np.int64)[places]
        else:
            sizes += _LONGEST_NUMBER_OR_DATE
    return max(1, int(np.searchsorted((sizes + 2).cumsum(), MAX_PAGE_BYTES, "right")))


def _cells(column: Column) -> list[int | float | str | None]:
    if column.type == "date":
        return [text or None for text in iso_dates(column.values)]
    values = column.values.tolist()
    if column.is_coded:
        return [None if code == GAP_CODE else column.levels[code] for code in values]
    return [None if math.isnan(value) else _whole_as_integer(value) for value in values]


def _whole_as_integer(value: float) -> int | float:
    return int(value) if value.is_integer() and abs(value) < 2**53 else value
