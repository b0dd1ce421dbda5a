"""`glmserve.Client`."""

import io
import os
from collections.abc import Hashable
from datetime import date
from pathlib import Path
from typing import Any, Literal, Protocol, Self, TypeAlias

from glmserve.client.connection import Api, Document, given
from glmserve.client.datasets import Data, Dataset, ReadKeywords, dataset_for, upload
from glmserve.client.jobs import followed, submitted, trained
from glmserve.client.models import Endpoint, Model
from glmserve.client.servers import LocalServer, RemoteServer
from glmserve.client.sources import File, Rows, opened, request_body
from glmserve.errors import InvalidInput
from glmserve.wording import column_name

Kind: TypeAlias = Literal["datasets", "jobs", "models", "names"]


class Exportable(Protocol):
    def export(self) -> bytes: ...


class Client:
    """Calls the server at `url`, or else at GLMSERVE_URL, or else works on a local data folder.

    `key` defaults to the first of the server's own variables that holds one. A failure is a
    `GlmserveError`, with the problem's `code`. Threads may share a client.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        key: str | None = None,
        data_dir: str | os.PathLike[str] | None = None,
        progress: bool = True,
    ) -> None:
        if url and data_dir:
            raise InvalidInput("invalid_address", "Give either url or data_dir, not both.")
        url = None if data_dir else url or os.environ.get("GLMSERVE_URL")
        self.data_dir = Path(data_dir).expanduser().absolute() if data_dir else None
        """The folder that it was given, if any."""
        self.is_local = not url
        """Whether its server is a private one, which ends with this process."""
        self._api = Api(RemoteServer(url, key) if url else LocalServer(self.data_dir), progress)

    def __repr__(self) -> str:
        return f"<glmserve client of {self._api.server.title}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends its connections and its private server. A later call opens them again."""
        self._api.close()

    def upload(self, rows: Rows, *, name: str | None = None, **read_options: Any) -> Dataset:
        """Stores a frame or a file. The other keywords are the options for reading it."""
        return upload(self._api, rows, name, read_options)

    def dataset(self, id: str) -> Dataset:
        return Dataset(self._api.get("datasets", id))

    def train(
        self, data: Data, target: Hashable = None, *, read_options: ReadKeywords = None, **spec: Any
    ) -> Model:
        """Trains a model, and waits for it. Ctrl-C cancels the job.

        The other keywords are the spec's fields, such as `name` or `split={"test_size": 0.3}`.
        """
        return trained(self._api, self.submit(data, target, read_options=read_options, **spec))

    def submit(
        self, data: Data, target: Hashable = None, *, read_options: ReadKeywords = None, **spec: Any
    ) -> Document:
        """`train` without the wait. It gives the job."""
        spec |= given(target=None if target is None else column_name(target))

        def post(dataset: Dataset) -> Document:
            known = given(text_classes=spec.get("target") in dataset.text_columns or None)
            return self._api.call("POST", "jobs", body=known | spec | {"dataset": dataset.id})

        return submitted(self._api, data, read_options, post)

    def job(self, id: str) -> Document:
        return self._api.get("jobs", id)

    def wait(self, job_id: str) -> Model:
        """Follows a job to its model. Ctrl-C leaves the job running."""
        return followed(self._api, self.job(job_id))

    def cancel(self, job_id: str) -> Document:
        return self._api.call("POST", "jobs", job_id, "cancel")

    def model(self, reference: str) -> Model:
        """The model that an id, `NAME@VERSION` or a name means now."""
        return Model(self._api, self._api.get("models", reference))

    def endpoint(self, reference: str) -> Endpoint:
        """It follows a name's promotions, and predicts with a key that may do nothing else."""
        return Endpoint(self._api, reference)

    def import_model(self, model: Exportable | bytes | File, *, name: str | None = None) -> Model:
        """Stores a fitted estimator, another server's model or a JSON export."""
        content = model.export() if hasattr(model, "export") else model
        as_json = {"content-type": "application/json"}
        with (
            opened(io.BytesIO(content) if isinstance(content, bytes) else content) as stream,
            request_body(stream, self._api.shows_progress, **as_json) as body,
        ):
            return Model(self._api, self._api.call("POST", "models", params={"name": name}, **body))

    def versions(self, name: str) -> Document:
        """A name's `versions`, and its `live_version`."""
        return self._api.get("names", name)

    def retrain(self, name: str, data: Data, *, read_options: ReadKeywords = None) -> Model:
        """Trains the live version's spec on these rows as the next version, and waits for it.

        The rows are read as that version's own were. The name goes on serving the live version.
        """

        def post(dataset: Dataset) -> Document:
            return self._api.call("POST", "names", name, "retrain", body={"dataset": dataset.id})

        return trained(self._api, submitted(self._api, data, read_options, post, like=name))

    def compare(
        self,
        name: str,
        version: int | None = None,
        *,
        data: Data | None = None,
        read_options: ReadKeywords = None,
    ) -> Document:
        """A version, or else the newest, beside the live one, on rows that neither was trained on.

        Those are from `data`, or else from the newer version's dataset. See its `verdict`.
        """
        route = "names", name, "comparison"
        if data is None:
            return self._api.get(*route, version=version)
        with dataset_for(self._api, data, read_options, keep=False, like=name) as dataset:
            return self._api.get(*route, version=version, dataset=dataset.id)

    def drift(
        self,
        name: str,
        *,
        since: date | str | None = None,
        until: date | str | None = None,
        version: int | None = None,
    ) -> Document:
        """How the rows that a name has predicted differ from its training rows, and by day."""
        return self._api.get("names", name, "drift", since=since, until=until, version=version)

    def promote(
        self,
        name: str,
        version: int,
        *,
        expected_live_version: int | None = None,
        force: bool = False,
    ) -> Document:
        """Makes the name serve this version. One that would break its clients needs `force`."""
        # Only what is asked for is sent, so that an older server takes it too.
        body = given(expected_live_version=expected_live_version, force=force or None)
        return self._api.call("POST", "names", name, "promote", body={"version": version, **body})

    def rollback(
        self, name: str, *, version: int | None = None, expected_live_version: int | None = None
    ) -> Document:
        """Makes the name serve what it served before. It is refused if that is not `version`."""
        body = given(version=version, expected_live_version=expected_live_version)
        return self._api.call("POST", "names", name, "rollback", body=body)

    def datasets(self, **filters: Any) -> list[Dataset]:
        return [Dataset(item) for item in self._all("datasets", filters)]

    def jobs(self, **filters: Any) -> list[Document]:
        return self._all("jobs", filters)

    def models(self, **filters: Any) -> list[Document]:
        return self._all("models", filters)

    def names(self, **filters: Any) -> list[Document]:
        return self._all("names", filters)

    def page(self, kind: Kind, **query: Any) -> Document:
        """A part of a list, by `offset` and `limit`, with its `total`."""
        return self._api.get(kind, **query)

    def _all(self, kind: Kind, filters: Document) -> list[Document]:
        items: list[Document] = []
        while True:
            page = self.page(kind, **filters, offset=len(items))
            items += page["items"]
            if not page["items"] or len(items) >= page["total"]:
                return items

    def delete_dataset(self, id: str) -> None:
        self._api.call("DELETE", "datasets", id)

    def delete_job(self, id: str) -> None:
        self._api.call("DELETE", "jobs", id)

    def delete_model(self, reference: str, *, force: bool = False) -> None:
        """A name's only version needs `force`, since its clients would get no answer."""
        self._api.call("DELETE", "models", reference, params={"force": force or None})
