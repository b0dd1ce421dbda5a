"""What the prediction routes do to keep a small request on the event loop, and quick."""

from anyio import to_thread
from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from glmserve.api.bodies import PARSED_AT_ONCE_BYTES
from glmserve.api.problems import FORESEEN, answer_failure
from glmserve.services.model_cache import ReadyModel
from glmserve.services.predictions import Predictions

# About a millisecond of work: less than that isn't worth the hop to another process.
_WORK_AT_ONCE = 4_000
_WORK_A_ROW = 10
_BYTES_A_CELL = 100


class Shortcut:
    """Hands a POST straight to its endpoint: FastAPI's own layers outweigh a prediction.

    The routers' POST endpoints take only the request, and are documented by `openapi_extra`.
    """

    def __init__(self, app: ASGIApp, *routers: APIRouter) -> None:
        self.app = app
        self._routes = [
            route
            for router in routers
            for route in router.routes
            if isinstance(route, APIRoute) and route.methods == {"POST"}
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "POST":
            for route in self._routes:
                if match := route.path_regex.match(scope["path"]):
                    scope["route"], scope["path_params"] = route, match.groupdict()
                    response = await _answer(route, Request(scope, receive))
                    return await response(scope, receive, send)
        return await self.app(scope, receive, send)


async def _answer(route: APIRoute, request: Request) -> Response:
    try:
        response: Response = await route.endpoint(request)
    except FORESEEN as error:
        response = await answer_failure(request, error)
    return response


async def kept_model(predictions: Predictions, reference: str) -> ReadyModel:
    """Enough for heavy work. For anything else it must be `loaded`."""
    return predictions.model_at_hand(reference) or await predictions.wait_for_model(reference)


async def loaded(model: ReadyModel) -> ReadyModel:
    return model if model.is_loaded else await to_thread.run_sync(model.load)


def short_body_bytes(model: ReadyModel) -> int:
    """What may be parsed on the event loop. It has room for a row of any model."""
    return PARSED_AT_ONCE_BYTES + _BYTES_A_CELL * len(model.scorer.layout.line)


def is_quick(model: ReadyModel, rows: int, explain: bool = False) -> bool:
    """A single row never waits for a turn, unless it has a great deal to explain."""
    work = rows * (model.work_a_row + _WORK_A_ROW)
    return work <= _WORK_AT_ONCE or (rows == 1 and (not explain or work <= 10 * _WORK_AT_ONCE))
