"""What every route of the API shares: strict queries, JSON bodies, paging and the services."""

from collections.abc import Callable, Coroutine, Mapping
from typing import Annotated, Any, get_args, get_origin

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, QueryParams
from starlette.types import Receive, Scope, Send

from glmserve.api.bodies import read_options
from glmserve.api.problems import problems
from glmserve.api.validation import known_keys_hint, validated
from glmserve.errors import InvalidInput
from glmserve.heavy.work import in_thread
from glmserve.services.bundle import Services
from glmserve.services.transit import IN_MEMORY_BYTES, SpooledAnswer, spooled
from glmserve.store.documents import to_json
from glmserve.wording import quoted

API_PREFIX = "/api/v1"

JsonWork = Callable[..., BaseModel | bytes]


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


ServicesDep = Annotated[Services, Depends(_services)]


def api_router(tag: str, *failures: int) -> APIRouter:
    return APIRouter(
        prefix=API_PREFIX,
        tags=[tag],
        route_class=StrictRoute,
        responses=problems(401, 403, 422, 503, *failures),
    )


def json_response(content: BaseModel | bytes, status: int = 200, location: str = "") -> Response:
    """Built in the route's own thread; FastAPI would write the JSON on the event loop."""
    headers = {"Location": API_PREFIX + location} if location else None
    return Response(_json(content), status, headers, "application/json")


async def heavy_json(
    services: Services, work: JsonWork, *arguments: Any, light: bool = False
) -> Response:
    """The JSON of `work(*arguments)`, both made as heavy work."""
    answer = await services.heavy.run(_as_json, services, work, *arguments, light=light)
    return spooled_response(answer, "application/json")


def _as_json(services: Services, work: JsonWork, *arguments: Any) -> SpooledAnswer:
    return spooled(services.settings, _json(work(*arguments)))


def _json(content: BaseModel | bytes) -> bytes:
    return content if isinstance(content, bytes) else to_json(content)


def spooled_response(answer: SpooledAnswer, media_type: str) -> Response:
    if answer.size > IN_MEMORY_BYTES:
        return _LargeResponse(answer, media_type)
    return Response(b"".join(answer.pieces()), 200, answer.headers, media_type)


class _LargeResponse(Response):
    def __init__(self, answer: SpooledAnswer, media_type: str) -> None:
        super().__init__(
            b"", 200, {**answer.headers, "Content-Length": str(answer.size)}, media_type
        )
        self._answer = answer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            start = {"status": self.status_code, "headers": self.raw_headers}
            await send({"type": "http.response.start", **start})
            pieces = self._answer.pieces()
            while piece := await in_thread(lambda: next(pieces, b"")):
                await send({"type": "http.response.body", "body": piece, "more_body": True})
            await send({"type": "http.response.body"})
        finally:
            await in_thread(self._answer.close)


class StrictRoute(APIRoute):
    """Refuses unknown query keys, and reads a body of options off the event loop."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        known = self._query_keys()
        schema: Any = self.body_field.field_info.annotation if self.body_field else None
        is_optional = bool(self.body_field and not self.body_field.field_info.is_required())

        async def handle_strictly(request: Request) -> Response:
            if request.scope["query_string"]:
                check_query(request.query_params, known)
            if schema:
                document = await read_options(request, is_optional)
                body = await run_in_threadpool(validated, schema, document)
                request = _RequestAlreadyRead(request, body)
            return await handle(request)

        return handle_strictly

    def _query_keys(self) -> dict[str, bool]:
        """Each key, and whether it may be repeated."""
        fields: dict[str, FieldInfo] = {}
        for parameter in self.dependant.query_params:
            group = getattr(parameter.field_info.annotation, "model_fields", None)
            fields |= group or {parameter.alias: parameter.field_info}
        return {key: _takes_list(field.annotation) for key, field in fields.items()}


def _takes_list(annotation: Any) -> bool:
    return get_origin(annotation) is list or any(map(_takes_list, get_args(annotation)))


def check_query(query: QueryParams, repeatable: Mapping[str, bool]) -> None:
    """`repeatable` has every key that the route takes."""
    for key in query:
        if key not in repeatable:
            detail = f"{quoted(key)} is not a query key of this route."
            raise InvalidInput("invalid_request", f"{detail} {known_keys_hint(key, repeatable)}")
        if not repeatable[key] and len(set(query.getlist(key))) > 1:
            raise InvalidInput("invalid_request", f"'{key}' is given more than once. Keep one.")


class _RequestAlreadyRead(Request):
    """Hands FastAPI a validated body in place of the bytes that it would parse."""

    def __init__(self, request: Request, body: BaseModel) -> None:
        super().__init__(request.scope, request.receive)
        self._validated = body

    @property
    def headers(self) -> Headers:
        return Headers(raw=[(b"content-type", b"application/json"), *self.scope["headers"]])

    async def body(self) -> bytes:
        return b"{}"

    async def json(self) -> BaseModel:
        return self._validated
