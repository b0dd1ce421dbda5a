"""Routes for training jobs."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Annotated, Any

from fastapi import Body, Depends, Header, Path, Query, Request, Response
from starlette.types import Receive, Scope, Send

from glmserve.api import examples
from glmserve.api.examples import example
from glmserve.api.problems import problems
from glmserve.api.routing import ServicesDep, api_router, heavy_json, json_response
from glmserve.json_types import Page
from glmserve.schemas.filters import JobQuery
from glmserve.schemas.job import Job
from glmserve.schemas.spec import Spec
from glmserve.services.bundle import Services
from glmserve.store.documents import to_json

router = api_router("Jobs")

MAX_WAIT_SECONDS = 3_600

Wait = Annotated[
    float,
    Query(
        ge=0,
        le=MAX_WAIT_SECONDS,
        description="Answer as soon as the job ends, at the latest after this many seconds. "
        "Left out: at once.",
        openapi_examples=example(60),
    ),
]
IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=255,
        description="Sending a spec again with the same key gives the first job again.",
    ),
]
_SPECS = {summary: {"summary": summary, "value": spec} for summary, spec in examples.SPECS.items()}
_PING_SECONDS = 15
_JOB_AS_TEXT = {
    "type": "string",
    "contentMediaType": "application/json",
    "contentSchema": {"$ref": "#/components/schemas/Job"},
}
_EVENT = {"type": "object", "properties": {"data": _JOB_AS_TEXT}, "required": ["data"]}
_EVENTS: dict[int | str, dict[str, Any]] = {
    200: {"content": {"text/event-stream": {"itemSchema": _EVENT}}}
}
_PASTE_ID = "A job's id. Paste the `id` that `POST /api/v1/jobs` answered."


async def _job_id(request: Request, id: Annotated[str, Path(description=_PASTE_ID)]) -> str:
    request.scope["job_id"] = id
    return id


JobId = Annotated[str, Depends(_job_id)]


class _JobEvents(Response):
    """FastAPI's event streams take four tasks each, and a thousand of those slow predictions."""

    media_type = "text/event-stream"

    def __init__(self, first: Job, later: AsyncGenerator[Job, None]) -> None:
        self._first, self._later, self.status_code = first, later, 200
        self.background = None
        self.init_headers({"X-Accel-Buffering": "no"})  # For nginx.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def write(text: bytes) -> None:
            await send({"type": "http.response.body", "body": text, "more_body": True})

        async def keep_proxies_awake() -> None:
            while True:
                await asyncio.sleep(_PING_SECONDS)
                await write(b": ping\n\n")

        pinging = asyncio.create_task(keep_proxies_awake())
        try:
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            job: Job | None = self._first
            while job:
                await write(b"data: %s\n\n" % to_json(job))
                job = await anext(self._later, None)
        finally:
            pinging.cancel()
            await self._later.aclose()
        await send({"type": "http.response.body"})


@router.post("/jobs", status_code=202, response_model=Job, responses=problems(404, 413, 429))
async def submit_job(
    request: Request,
    services: ServicesDep,
    spec: Annotated[Spec, Body(openapi_examples=_SPECS)],
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Trains a model in the background. A spec that can't work is refused at once."""
    return await accepted(
        request, services, await services.jobs.submit(spec, idempotency_key), wait
    )


async def accepted(request: Request, services: Services, job: Job, wait: float) -> Response:
    request.scope["job_id"] = job.id
    if wait:
        job = await services.jobs.wait(job.id, wait)
    return json_response(job, 202, location=f"/jobs/{job.id}")


@router.get("/jobs", response_model=Page[Job], responses=problems(413))
async def list_jobs(services: ServicesDep, query: Annotated[JobQuery, Query()]) -> Response:
    """Newest first, unless `sort` says otherwise."""
    page = query.offset, query.limit, query
    light = await services.jobs.is_light_page(*page)
    return await heavy_json(services, services.jobs.page, *page, light=light)


@router.get("/jobs/{id}/events", response_class=Response, responses=_EVENTS | problems(404))
async def follow_job(services: ServicesDep, id: JobId) -> Response:
    """Server-sent events: the job as it is now, and at each change. Ends with the job."""
    changes = services.jobs.follow(id)
    return _JobEvents(await anext(changes), changes)  # Until the first, a 404 can still be sent.


@router.post("/jobs/{id}/cancel", response_model=Job, responses=problems(404))
def cancel_job(services: ServicesDep, id: JobId, wait: Wait = 0) -> Response:
    """Takes effect at once, so there is never anything to wait for. An ended job stays as it is."""
    return json_response(services.jobs.cancel(id))


@router.get("/jobs/{id}", response_model=Job, responses=problems(404))
async def get_job(services: ServicesDep, id: JobId, wait: Wait = 0) -> Response:
    """Its progress, and in the end its `model_id` or its `error`."""
    return json_response(await services.jobs.wait(id, wait))


@router.delete("/jobs/{id}", status_code=204, responses=problems(404, 409))
def delete_job(services: ServicesDep, id: JobId) -> None:
    """Only a job that has ended. Its model stays."""
    services.jobs.delete(id)
