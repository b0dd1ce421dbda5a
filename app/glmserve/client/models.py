"""What can be asked of a model."""

import html
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, overload

from glmserve.client.connection import Api, Document
from glmserve.client.datasets import Data, ReadKeywords, dataset_for
from glmserve.client.feedback import warn_of
from glmserve.client.sources import File, Frame, Rows, is_file, opened, request_body

if TYPE_CHECKING:
    import pandas as pd

SameFrame = TypeVar("SameFrame", bound=Frame)

EXPORT_FORMATS = {".json": "json", ".py": "python", ".sql": "sql", ".onnx": "onnx"}
_ARROW_STREAM = "application/vnd.apache.arrow.stream"


def export_format(path: str | os.PathLike[str] | None, format: str | None) -> str:
    if format is None and path in EXPORT_FORMATS.values():
        raise TypeError(
            f"The first argument is a file's path. For a format, write format={path!r}."
        )
    return format or EXPORT_FORMATS.get(Path(path or "").suffix.lower(), "json")


class Endpoint:
    """Whichever model an id, `NAME@VERSION` or a name means at the time of each call."""

    def __init__(self, api: Api, reference: str) -> None:
        self._api = api
        self._route = "models", reference

    def __repr__(self) -> str:
        return f"<glmserve endpoint {self._route[1]!r}>"

    @overload
    def predict(
        self,
        rows: SameFrame,
        *,
        interval: float | None = None,
        reasons: int | None = None,
        threshold: float | None = None,
        **options: Any,
    ) -> SameFrame: ...

    @overload
    def predict(
        self,
        rows: File | Sequence[Any],
        *,
        interval: float | None = None,
        reasons: int | None = None,
        threshold: float | None = None,
        **options: Any,
    ) -> "pd.DataFrame": ...

    def predict(self, rows: Any, **options: Any) -> Any:
        """One row for each of `rows`, in a frame of the same library and on the same index.

        `interval` adds `lower` and `upper`, and `reasons` the columns that move each row most.
        Every option of the predict route is a keyword, those for reading a file too.
        """
        import pyarrow as pa

        from glmserve.client.frames import answer_like, to_arrow

        table = None if is_file(rows) else to_arrow(rows)
        with self.stream(rows if table is None else table, _ARROW_STREAM, **options) as pieces:
            answer = pa.ipc.open_stream(b"".join(pieces)).read_all()
        # The server copies an id as text.
        if table is not None and (id_column := options.get("id_column")) in table.column_names:
            answer = answer.set_column(0, answer.column_names[0], table[id_column])
        return answer_like(rows, answer)

    @overload
    def explain(self, rows: SameFrame, **options: Any) -> SameFrame: ...

    @overload
    def explain(self, rows: File | Sequence[Any], **options: Any) -> "pd.DataFrame": ...

    def explain(self, rows: Any, **options: Any) -> Any:
        """`predict`, with each column's contribution to the linear predictor."""
        return self.predict(rows, explain=True, **options)

    @contextmanager
    def stream(
        self, rows: Rows, media_type: str = "text/csv", /, **options: Any
    ) -> Iterator[Iterator[bytes]]:
        """The predictions as the pieces of a file, for more rows than fit in memory."""
        with (
            opened(rows) as stream,
            request_body(stream, self._api.shows_progress, accept=media_type) as body,
            self._api.stream("POST", *self._route, "predict", params=options, **body) as answer,
        ):
            yield answer.iter_bytes()
        warn_of(json.loads(answer.headers.get("Glmserve-Warnings", "[]")))

    def report(self, *, threshold: float | None = None) -> Document:
        """The scores on the test rows."""
        return self._api.get(*self._route, "report", threshold=threshold)

    def report_html(self) -> str:
        """The summary, the scores and the charts, as a page that needs no server."""
        return self._api.download(*self._route, "report.html").decode()

    def evaluate(
        self, data: Data, *, threshold: float | None = None, read_options: ReadKeywords = None
    ) -> Document:
        """The report on other labelled rows. New rows are not kept."""
        return self._about("evaluate", data, read_options, threshold=threshold)

    def drift(self, data: Data, *, read_options: ReadKeywords = None) -> Document:
        """How these rows differ from the training rows. They need no target, and are not kept."""
        return self._about("drift", data, read_options)

    def inference(self, *, covariance: str | None = None) -> Document:
        """An unpenalised model's standard errors and p-values."""
        return self._api.get(*self._route, "inference", covariance=covariance)

    def effects(self, *columns: str, limit: int | None = None) -> Document:
        """The curves of these columns, or else of the most important."""
        return self._api.get(*self._route, "effects", column=columns, limit=limit)

    def relativities(self) -> Document:
        """Factors, odds ratios or differences by level and band."""
        return self._api.get(*self._route, "relativities")

    def export(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        format: str | None = None,
        **options: Any,
    ) -> bytes:
        """The model as json, python, sql or onnx, also written to `path` if there is one.

        Left out, `format` goes by the path's ending. SQL takes `dialect` and `probability_of`.
        """
        format = export_format(path, format)
        content = self._api.download(*self._route, "export", format=format, **options)
        if path is not None:
            Path(path).write_bytes(content)
        return content

    def _about(self, action: str, data: Data, read_options: ReadKeywords, **query: Any) -> Document:
        with dataset_for(self._api, data, read_options, keep=False, like=self._route[1]) as dataset:
            body = {"dataset": dataset.id}
            return self._api.call("POST", *self._route, action, body=body, params=query)


class Model(Endpoint):
    """One stored model. It stays the same model whatever is promoted later."""

    def __init__(self, api: Api, document: Document) -> None:
        super().__init__(api, document["id"])
        self.document = document
        """All that the API tells of it."""
        self.id: str = document["id"]
        self.name: str | None = document["name"]
        self.version: int | None = document["version"]
        self.family: str = document["family"]
        self.spec: Document | None = document.get("spec")
        """Resolved. An imported model has neither this nor `metrics`."""
        self.metrics: Document | None = document.get("metrics")
        self.target: str = (self.spec or document)["target"]
        self.warnings: list[Document] = document.get("warnings", [])

    def __repr__(self) -> str:
        named = f" ({self.name}@{self.version})" if self.name else ""
        return f"<glmserve model {self.id}{named}: {self.family} for {self.target!r}>"

    def _repr_html_(self) -> str:
        """In a frame of its own, no style gets in or out, and nothing can run."""
        return (
            f'<iframe sandbox title="{html.escape(repr(self))}" '
            f'srcdoc="{html.escape(self.report_html())}" '
            'style="width: 100%; height: 44rem; border: 0; resize: vertical"></iframe>'
        )
