"""Routes that compare rows with a model's training rows."""

from datetime import UTC, date, datetime
from typing import Annotated

from fastapi import Body, Query, Response
from pydantic import BeforeValidator

from glmserve.api.examples import ON_UPLOAD, ModelReference, example
from glmserve.api.names import Name
from glmserve.api.problems import problems
from glmserve.api.routing import ServicesDep, api_router, heavy_json, json_response
from glmserve.api.shortcut import kept_model
from glmserve.ingest.builtins import BUILT_IN_NAMES
from glmserve.schemas.drift import Drift, DriftRequest, TrafficDrift
from glmserve.services.drift import DEFAULT_DAYS

router = api_router("Drift")


def _day_of(text: str) -> date:
    """A time stands for its day in UTC."""
    try:
        moment = datetime.fromisoformat(text)
        return (moment.astimezone(UTC) if moment.tzinfo else moment).date()
    except (ValueError, OverflowError):
        raise ValueError("must be a day, such as 2026-03-31") from None


Day = Annotated[date, BeforeValidator(_day_of)]


@router.post("/models/{id}/drift", response_model=Drift, responses=problems(404, 413))
async def dataset_drift(
    services: ServicesDep,
    id: ModelReference,
    body: Annotated[DriftRequest, Body(openapi_examples=example(ON_UPLOAD))],
) -> Response:
    """How a dataset differs from the training rows, and which columns moved the predictions."""
    model = await kept_model(services.predictions, id)
    light = body.dataset in BUILT_IN_NAMES and await services.models.is_light(model.id)
    return await heavy_json(services, services.drifts.of_dataset, model, body.dataset, light=light)


@router.get("/names/{name}/drift", response_model=TrafficDrift, responses=problems(404))
def traffic_drift(
    services: ServicesDep,
    name: Name,
    since: Annotated[
        Day | None,
        Query(description=f"The first day, in UTC. Left out: {DEFAULT_DAYS} days in all."),
    ] = None,
    until: Annotated[Day | None, Query(description="The last day. Left out: today.")] = None,
    version: Annotated[
        int | None, Query(ge=1, lt=10**9, description="Left out: the live version.")
    ] = None,
) -> Response:
    """The same for the rows that the name has predicted, in all and by day."""
    return json_response(services.drifts.of_name(name, version, since, until))
