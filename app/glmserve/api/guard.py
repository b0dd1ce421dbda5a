"""Decides, from its headers alone, whether a request may go on."""

import ipaddress
from functools import lru_cache
from urllib.parse import quote

from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from glmserve.api.bodies import capped, decompressed
from glmserve.api.observer import STATIC_FOLDERS
from glmserve.api.problems import problem_response
from glmserve.errors import GlmserveError, InvalidInput
from glmserve.services.access import SESSION_COOKIE, Access, Grant, Sessions

Headers = dict[bytes, bytes]

READING_METHODS = frozenset({"GET", "HEAD", "OPTIONS"})
# What these serve is the same on every installation, or is needed to sign in.
OPEN_PATHS = frozenset(
    {"/health/live", "/health/ready", "/v2/health/live", "/v2/health/ready"}
    | {"/sign-in", "/sign-out", "/docs", "/openapi.json"}
)
# Anyone may send the form that signs in, and it is parsed on the event loop.
FORM_BYTES = 8 * 1024
PROGRAM_PATHS = ("/api/", "/v2", "/metrics")


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, access: Access, sessions: Sessions) -> None:
        self.app = app
        self.access = access
        self.sessions = sessions

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        path, headers = scope["path"], dict(scope["headers"])
        try:
            if "\0" in path or b"%00" in scope["query_string"]:
                raise InvalidInput("invalid_request", "The address holds a NUL (%00).")
            if not self.access.required:
                refusal = _foreign_host(path, headers) or _foreign_origin(scope, headers)
            elif (key := _offered_key(headers)) and (grant := self.access.grant_for(key)):
                refusal = _beyond_grant(path, grant)
            else:
                refusal = await self._without_key(scope, headers, key)
            if not refusal and b"content-encoding" in headers:
                receive = decompressed(receive, headers[b"content-encoding"])
            if not refusal and not path.startswith(PROGRAM_PATHS):
                # The API's routes set their own limits. The pages take only small forms.
                receive = capped(scope, receive, FORM_BYTES, "A form may have {limit}.")
        except GlmserveError as error:
            refusal = problem_response(path, error.status, error.code, error.detail)
        return await (refusal or self.app)(scope, receive, send)

    async def _without_key(self, scope: Scope, headers: Headers, wrong: bytes) -> Response | None:
        is_open = _is_open(scope["path"])
        if is_open and scope["path"] != "/sign-out":
            return None
        token = HTTPConnection(scope).cookies.get(SESSION_COOKIE, "")
        if not wrong and self.sessions.is_signed(token):
            origin = await run_in_threadpool(self.sessions.origin, token)
            if origin is not None:
                # A browser sends its cookie unasked, so it must be our own page that is asking.
                # Behind any proxy, that is a page from where the key was typed.
                return None if headers.get(b"origin") == origin else _foreign_origin(scope, headers)
        return None if is_open else _unauthorised(scope, wrong)


def _is_open(path: str) -> bool:
    return path in OPEN_PATHS or path.startswith(STATIC_FOLDERS)


def _offered_key(headers: Headers) -> bytes:
    scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
    return key.strip() if scheme.lower() == b"bearer" else headers.get(b"x-api-key", b"")


def _foreign_host(path: str, headers: Headers) -> Response | None:
    """Stops a web page whose own domain name has been pointed at this machine."""
    host = headers.get(b"host", b"localhost").decode("latin-1")
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    if is_loopback(name):
        return None
    detail = (
        f"Without an API key the server answers only to localhost, not to '{host[:100]}'. "
        "Use http://127.0.0.1, or set GLMSERVE_API_KEYS."
    )
    return problem_response(path, 403, "foreign_host", detail)


def _foreign_origin(scope: Scope, headers: Headers) -> Response | None:
    """Stops a write that another site's page makes through the visitor's browser."""
    origin = headers.get(b"origin")
    if (
        origin is None
        or scope["method"] in READING_METHODS
        or origin.partition(b"://")[2] == headers.get(b"host")
        # Behind a proxy that rewrites Host. A page can't set this header.
        or headers.get(b"sec-fetch-site") == b"same-origin"
    ):
        return None
    detail = f"A page from '{origin[:100].decode('latin-1')}' may not write to this server."
    return problem_response(scope["path"], 403, "foreign_origin", detail)


def _beyond_grant(path: str, grant: Grant) -> Response | None:
    parts = path.split("/")
    predicts = parts[1:2] == ["v2"] or (
        parts[1:4] == ["api", "v1", "models"] and parts[5:] == ["predict"]
    )
    if grant == "full" or predicts or _is_open(path):
        return None
    detail = "This key can only predict. Use a key with full access."
    return problem_response(path, 403, "predict_only_key", detail)


def wants_page(scope: Scope) -> bool:
    """Whether a browser will show the answer to a person. Some API clients accept HTML too."""
    headers = dict(scope["headers"])
    if scope["path"].startswith(PROGRAM_PATHS):
        return scope["method"] == "GET" and headers.get(b"sec-fetch-dest") == b"document"
    return scope["method"] == "GET" and b"text/html" in headers.get(b"accept", b"")


def _unauthorised(scope: Scope, key: bytes) -> Response:
    path = scope["path"]
    if wants_page(scope) and not key:
        query = scope["query_string"].decode("latin-1")
        destination = quote(f"{path}?{query}" if query else path)
        return RedirectResponse(f"/sign-in?next={destination}", 303)
    code, detail = (
        ("wrong_key", "The API key is not one of this server's.")
        if key
        else ("key_required", "Send an API key, as the header 'Authorization: Bearer KEY'.")
    )
    return problem_response(path, 401, code, detail, {"WWW-Authenticate": "Bearer"})
