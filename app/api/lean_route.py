"""What the prediction routes do to keep a small request on the event loop, and quick."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool

from app.services.model_cache import ReadyModel
from app.services.predictions import Predictions

# About a millisecond of work: less than that isn't worth the hop to a thread.
_WORK_AT_ONCE = 4_000
_WORK_A_ROW = 10


class LeanRoute(APIRoute):
    """Hands the request straight to its endpoint: FastAPI's resolving outweighs a prediction.

    The endpoint takes only the request, and is documented through `openapi_extra`.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return self.endpoint


async def ready_model(predictions: Predictions, reference: str) -> ReadyModel:
    return predictions.model_at_hand(reference) or await run_in_threadpool(
        predictions.model, reference
    )


def is_quick(model: ReadyModel, rows: int) -> bool:
    scorer = model.scorer
    cells = len(scorer.predictor.inputs) * len(scorer.base)
    return rows * (cells + scorer.term_count + _WORK_A_ROW) <= _WORK_AT_ONCE
