"""Submitting jobs and following them."""

import math

from anyio import to_thread

from glmserve.errors import Conflict, InvalidInput
from glmserve.heavy.budget import job_memory
from glmserve.heavy.work import HeavyWork
from glmserve.ingest.builtins import BUILT_IN_NAMES
from glmserve.json_types import Page
from glmserve.schemas.filters import JobFilter
from glmserve.schemas.job import Job, JobStatus
from glmserve.schemas.spec import Spec
from glmserve.services.datasets import Datasets
from glmserve.services.job_watch import JobWatch
from glmserve.services.provenance import Provenance
from glmserve.services.transit import LIGHT_BYTES
from glmserve.settings import Settings
from glmserve.store.store import Store
from glmserve.table import Table
from glmserve.training.again import for_retraining, for_table
from glmserve.training.plan import make_plan
from glmserve.training.size import refuse_if_too_large, within_memory


class Jobs:
    def __init__(
        self,
        store: Store,
        datasets: Datasets,
        provenance: Provenance,
        heavy: HeavyWork,
        settings: Settings,
    ) -> None:
        self._store = store
        self._datasets = datasets
        self._provenance = provenance
        self._heavy = heavy
        self._max_queued = settings.max_queued_jobs
        # Only the setting can tell how much memory the workers of other machines have.
        is_here = settings.worker or settings.database_url is None
        self._memory = job_memory(settings) if is_here else settings.max_job_memory_bytes
        self._own_memory = job_memory(settings)
        watch = JobWatch(store)
        self.wait, self.follow = watch.wait, watch.follow

    async def submit(self, spec: Spec, idempotency_key: str | None = None) -> Job:
        """Refuses at once a spec that can't work. A repeated key gives the first job again."""
        job = None
        if idempotency_key:
            job = await to_thread.run_sync(self._store.jobs.with_key, idempotency_key)
        is_built_in = spec.dataset in BUILT_IN_NAMES
        if spec.target is None and is_built_in:
            dataset = await to_thread.run_sync(self._datasets.get, spec.dataset)
            spec = spec.model_copy(update={"target": dataset.default_target})
        if job is None:
            await self._heavy.run(self.check, spec, light=is_built_in)
            job = await to_thread.run_sync(self._add, spec, idempotency_key)
        if idempotency_key and job.spec != spec:
            raise _key_reused(job)
        return job

    async def retrain(self, name: str, dataset: str, idempotency_key: str | None = None) -> Job:
        """Submits the live version's spec for this dataset, as the name's next version."""
        job = None
        if idempotency_key:
            job = await to_thread.run_sync(self._store.jobs.with_key, idempotency_key)
        if job is None:
            spec = await self._heavy.run(self.spec_to_retrain, name, dataset)
            job = await to_thread.run_sync(self._add, spec, idempotency_key)
        # Not the whole spec: another version may be live by the time that a request is repeated.
        if (job.spec.name, job.spec.dataset) != (name, dataset):
            raise _key_reused(job)
        return job

    def spec_to_retrain(self, name: str, dataset: str) -> Spec:
        named = self._store.names.get(name)
        live = named.live_model_id
        facts = self._provenance.facts(live)
        if facts is None:
            raise Conflict(
                "no_spec",
                f"Version {named.live_version} of {name!r} was imported, so it has no spec to "
                "train again. Train a model under this name instead.",
            )
        precedent = self._provenance.precedent(live)
        spec = facts.spec.model_copy(
            update={"dataset": dataset, "name": name, "precedent": precedent}
        )
        table = self._datasets.table_like(dataset, precedent)
        inputs = [entry.name for entry in self._provenance.signature(live).inputs]
        spec = for_retraining(spec, table, inputs)
        self._check_on(table, spec)
        return spec

    def check(self, spec: Spec) -> None:
        self._check_on(self._datasets.table_like(spec.dataset, spec.precedent), spec)

    def _check_on(self, table: Table, spec: Spec) -> None:
        with within_memory(table, spec, self._own_memory, self._store.scratch_dir):
            plan = make_plan(table, for_table(spec, table))
            refuse_if_too_large(plan, self._memory or math.inf)

    def _add(self, spec: Spec, idempotency_key: str | None) -> Job:
        return self._store.jobs.add(
            spec,
            built_in=spec.dataset in BUILT_IN_NAMES,
            idempotency_key=idempotency_key,
            max_queued=self._max_queued,
        )

    def get(self, job_id: str) -> Job:
        return self._store.jobs.get(job_id)

    def page(self, offset: int, limit: int, wanted: JobFilter = JobFilter()) -> Page[Job]:
        return self._store.jobs.page(offset, limit, wanted)

    async def is_light_page(self, offset: int, limit: int, wanted: JobFilter) -> bool:
        size = await to_thread.run_sync(self._store.jobs.page_bytes, offset, limit, wanted)
        return size <= LIGHT_BYTES

    def counts(self) -> dict[JobStatus, int]:
        return self._store.jobs.counts()

    def cancel(self, job_id: str) -> Job:
        return self._store.jobs.cancel(job_id)

    def delete(self, job_id: str) -> None:
        self._store.jobs.delete(job_id)


def _key_reused(job: Job) -> InvalidInput:
    return InvalidInput(
        "idempotency_key_reused",
        f"This Idempotency-Key was used for job {job.id}, which has another spec. "
        "Use a new key for a new job.",
    )
