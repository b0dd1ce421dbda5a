"""Liveness, readiness and Prometheus metrics."""

import os
from collections.abc import Iterator
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Histogram,
    ProcessCollector,
    generate_latest,
    values,
)
from prometheus_client.metrics_core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from glmserve.api.drift_metrics import drift_metrics
from glmserve.api.problems import problems
from glmserve.api.routing import ServicesDep
from glmserve.errors import Unavailable
from glmserve.heavy.budget import Seat
from glmserve.schemas.contents import Health
from glmserve.services.bundle import Services
from glmserve.store.database import database_unavailable

router = APIRouter(tags=["Monitoring"], responses=problems(401, 403))


DURATION_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)


def make_metrics(services: Services, seat: Seat | None) -> tuple[CollectorRegistry, Histogram]:
    """What `/metrics` shows, and the histogram of requests in it. Both cover all processes."""
    registry = CollectorRegistry()
    if seat:
        # The library would look at this when it is imported, which is before there is a folder.
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(seat.folder)
        values.ValueClass = values.MultiProcessValue(lambda: seat.index)  # type: ignore[no-untyped-call]
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        (seat.folder / f"{seat.index}.pid").write_text(str(os.getpid()))
        registry.register(_EveryProcessCollector(seat.folder))
    else:
        ProcessCollector(registry=registry)
    registry.register(_StoreCollector(services))
    durations = Histogram(
        "glmserve_request_duration_seconds",
        "Time from a request's headers to the end of its answer.",
        ["method", "route", "status"],
        buckets=DURATION_BUCKETS,
        registry=None if seat else registry,
    )
    return registry, durations


class _EveryProcessCollector(Collector):
    """The usual `process_*` metrics, with a `worker` label."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def collect(self) -> Iterator[Metric]:
        merged: dict[str, Metric] = {}
        for file in sorted(self._folder.glob("*.pid")):
            for metric in ProcessCollector(pid=file.read_text, registry=None).collect():
                samples = [one._replace(labels={"worker": file.stem}) for one in metric.samples]
                metric.samples = []
                merged.setdefault(metric.name, metric).samples += samples
        yield from merged.values()


class _StoreCollector(Collector):
    """Read from the database at each scrape, so every process reports the whole installation."""

    def __init__(self, services: Services) -> None:
        self._services = services

    def collect(self) -> Iterator[Metric]:
        jobs = GaugeMetricFamily("glmserve_jobs", "Stored jobs.", labels=["status"])
        reachable = True
        try:
            if (pulse := self._services.predictions.pulse) and not pulse.is_up:
                raise database_unavailable()
            for status, count in self._services.jobs.counts().items():
                jobs.add_metric([status], count)
            models = self._services.models.page(0, 1).total
            yield GaugeMetricFamily("glmserve_models", "Stored models.", models)
            yield jobs
            yield from drift_metrics(self._services.drifts)
        except Unavailable:
            reachable = False
        yield GaugeMetricFamily("glmserve_database_up", "Whether the database answers.", reachable)


@router.get("/health/live")
async def liveness() -> Health:
    """200 while the process answers, whatever the state of the database. Needs no key."""
    return Health(status="live")


@router.get("/health/ready", responses=problems(503))
async def readiness(services: ServicesDep) -> Health:
    """200 when jobs can be accepted. Needs no key."""
    await services.predictions.check_database()
    return Health(status="ready")


@router.get("/metrics", response_class=PlainTextResponse)
def prometheus_metrics(request: Request) -> Response:
    """Requests, jobs, models, drift and the process, in Prometheus's text format."""
    return Response(generate_latest(request.app.state.metrics), media_type=CONTENT_TYPE_LATEST)
