"""Uploads, and the datasets that other requests need."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

from glmserve.client.connection import Api
from glmserve.client.feedback import warn_of
from glmserve.client.sources import Rows, opened, request_body
from glmserve.errors import GlmserveError, InvalidInput, NotFound


class Dataset(dict[str, Any]):
    """A stored dataset's document. It can be passed wherever labelled rows are asked for."""

    text_columns: frozenset[str] = frozenset()
    """Those that its frame held as text. The server reads "1" as it reads 1."""

    @property
    def id(self) -> str:
        return str(self["id"])


Data: TypeAlias = Rows | Dataset
"""Text that is no file's path is a dataset's id, or the name of a built-in."""
ReadKeywords: TypeAlias = Mapping[str, Any] | None
"""The options for reading a file, such as `{"date_order": "dmy"}`."""


def upload(api: Api, rows: Rows, name: str | None, read_options: ReadKeywords) -> Dataset:
    with opened(rows) as stream, request_body(stream, api.shows_progress) as body:
        query = {**(read_options or {}), "name": name or stream.name}
        dataset = Dataset(api.call("POST", "datasets", params=query, **body))
    dataset.text_columns = stream.text_columns
    return dataset


@contextmanager
def dataset_for(
    api: Api, data: Data, read_options: ReadKeywords, *, keep: bool, like: str | None = None
) -> Iterator[Dataset]:
    """New rows are uploaded, and removed if what they were for is refused.

    What they leave open is read as in the file of the model that `like` names.
    """
    if isinstance(data, str) and (Path(data).is_dir() or not Path(data).exists()):
        data = _stored(api, data)
    if isinstance(data, Dataset):
        if read_options:
            detail = (
                f"{next(iter(read_options))} is for a file, and {data.id} has been read already."
            )
            raise InvalidInput("already_read", detail)
        yield data
        return
    dataset = upload(api, data, None, {"like": like, **(read_options or {})})
    kept = False
    try:
        warn_of(dataset["warnings"])
        yield dataset
        kept = keep
    finally:
        if not kept:
            with suppress(GlmserveError):
                api.call("DELETE", "datasets", dataset.id)


def _stored(api: Api, reference: str) -> Dataset:
    if Path(reference).name == reference:
        with suppress(NotFound):
            return Dataset(api.get("datasets", reference))
    detail = f"There is no file, dataset or built-in named '{reference}'."
    raise NotFound("dataset_not_found", detail)
