"""Requests to the HTTP API, with every refusal and network fault turned into an exception."""

import json
import os
import threading
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import date
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias
from urllib.parse import quote

from glmserve import errors
from glmserve.client.servers import LocalServer, RemoteServer

if TYPE_CHECKING:
    import httpx

Document: TypeAlias = dict[str, Any]
"""A JSON answer, as the API's reference describes it."""

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_REFUSALS: dict[int, type[errors.GlmserveError]] = {
    **dict.fromkeys([400, 422], errors.InvalidInput),
    **dict.fromkeys([401, 403], errors.KeyRefused),
    404: errors.NotFound,
    409: errors.Conflict,
    413: errors.TooLarge,
    429: errors.Busy,
    **dict.fromkeys([502, 503, 504], errors.Unavailable),
}


class Api:
    """A route is given by its segments, so that a name can't turn into another route."""

    def __init__(self, server: LocalServer | RemoteServer, shows_progress: bool) -> None:
        self.server = server
        self.shows_progress = shows_progress
        self._lock = threading.Lock()
        self._pools: dict[object, httpx.Client] = {}
        weakref.finalize(self, _close_all, self._pools)

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "A client and its models can't be pickled. Keep a model's id for `Client.model`, "
            "or use its `export`."
        )

    def close(self) -> None:
        _close_all(self._pools)
        self.server.close()

    def get(self, *route: str, **query: Any) -> Document:
        return self.call("GET", *route, params=query)

    def call(self, method: str, *route: str, **options: Any) -> Document:
        with self.stream(method, *route, **options) as response:
            if not response.read() and method == "DELETE":
                return {}
            with suppress(ValueError):
                if isinstance(document := response.json(), dict):
                    return document
        raise errors.GlmserveError(
            "not_glmserve", f"What answers as {self.server.title} is not a glmserve server."
        )

    def download(self, *route: str, **query: Any) -> bytes:
        with self.stream("GET", *route, params=query) as response:
            return response.read()

    @contextmanager
    def stream(
        self,
        method: str,
        *route: str,
        params: Mapping[str, Any] | None = None,
        body: Document | None = None,
        **options: Any,
    ) -> Iterator["httpx.Response"]:
        import httpx

        if strays := [segment for segment in route if not isinstance(segment, str)]:
            raise TypeError(f"An id or a name must be text, not {type(strays[0]).__name__}.")
        if unusable := {"", ".", ".."}.intersection(route):
            detail = f"{unusable.pop()!r} is neither an id nor a name."
            raise errors.InvalidInput("invalid_request", detail)
        path = "/".join(quote(segment, safe="@", errors="replace") for segment in route)
        if body is not None:
            options["content"] = json.dumps(as_plain(body))
            options["headers"] = {"content-type": "application/json"}
        query = as_plain(given(**params or {}))
        try:
            with self._pool().stream(method, path, params=query, **options) as response:
                if not response.is_success:
                    raise self._refusal(response)
                yield response
        except httpx.RequestError as error:
            cause = str(error).rstrip(".") or type(error).__name__
            detail = f"No answer from {self.server.title}: {cause}."
            raise errors.Unreachable("unreachable", detail) from None

    def _pool(self) -> "httpx.Client":
        import httpx

        address, key = self.server.door()
        # A fork that shared its parent's connections would get the parent's answers.
        identity = os.getpid(), address, key
        with self._lock:
            if identity not in self._pools:
                self._pools[identity] = httpx.Client(
                    base_url=address.rstrip("/") + "/api/v1",
                    headers={"Authorization": f"Bearer {key}"} if key else None,
                    # Reading a large file can take the server minutes, in silence.
                    timeout=httpx.Timeout(None, connect=10),
                    # Loading the authorities' certificates is slow.
                    verify=isinstance(self.server, RemoteServer),
                    trust_env=httpx.URL(address).host not in _LOOPBACK,
                )
            return self._pools[identity]

    def _refusal(self, response: "httpx.Response") -> errors.GlmserveError:
        status = response.status_code
        code = "unexpected_answer"
        detail = f"The answer of {self.server.title} was {status} {response.reason_phrase}."
        if response.headers.get("content-type", "").startswith("application/problem+json"):
            with suppress(ValueError, LookupError, TypeError):
                problem = json.loads(response.read())
                code, detail = problem["code"], problem["detail"]
        refusal = _REFUSALS.get(status, errors.GlmserveError)(code, detail)
        refusal.status = status
        return refusal


def given(**fields: Any) -> Document:
    return {key: value for key, value in fields.items() if value is not None}


def as_plain(options: Any) -> Any:
    """In JSON's types. Options often come from a frame, as NumPy's numbers or as its columns."""
    return json.loads(json.dumps(options, default=_plain))


def _plain(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, range | set):
        return list(value)
    raise TypeError(
        f"An option can't be a {type(value).__name__}: use numbers, text, lists and dicts."
    )


def _close_all(pools: dict[object, "httpx.Client"]) -> None:
    while pools:
        pools.popitem()[1].close()
