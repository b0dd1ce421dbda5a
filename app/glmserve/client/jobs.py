"""Submitting a training job, and following it to its model."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from glmserve.client.connection import Api, Document
from glmserve.client.datasets import Data, Dataset, ReadKeywords, dataset_for
from glmserve.client.feedback import progress_bar, warn_of
from glmserve.client.models import Model
from glmserve.errors import JobFailed, TrainingWarning

_SECONDS_BETWEEN_UPDATES = 0.2


def submitted(
    api: Api,
    data: Data,
    read_options: ReadKeywords,
    post: Callable[[Dataset], Document],
    like: str | None = None,
) -> Document:
    """The job that `post` makes of a dataset. Ctrl-C never leaves it running unseen."""
    api.server.door(for_jobs=True)
    with dataset_for(api, data, read_options, keep=True, like=like) as dataset:
        # A thread is not interrupted, so its answer tells whether there is a job to cancel.
        thread = ThreadPoolExecutor(1)
        answer = thread.submit(post, dataset)
        try:
            thread.shutdown(wait=False)
            return answer.result()
        except KeyboardInterrupt:
            raise _cancelled(api, answer.result()) from None


def trained(api: Api, job: Document) -> Model:
    """`followed`, for the caller who submitted the job."""
    try:
        return followed(api, job)
    except KeyboardInterrupt:
        raise _cancelled(api, job) from None


def followed(api: Api, job: Document) -> Model:
    with progress_bar(api.shows_progress) as show:
        while job["status"] in ("queued", "running"):
            api.server.door(for_jobs=True)
            show(job["stage"], job["progress"])
            job = api.get("jobs", job["id"], wait=_SECONDS_BETWEEN_UPDATES)
    if job["status"] == "cancelled":
        raise JobFailed("cancelled", f"The job {job['id']} was cancelled.")
    if job["status"] == "failed":
        raise JobFailed(job["error"]["code"], job["error"]["detail"])
    model = Model(api, api.get("models", job["model_id"]))
    warn_of(model.warnings, TrainingWarning)
    return model


def _cancelled(api: Api, job: Document) -> KeyboardInterrupt:
    if api.call("POST", "jobs", job["id"], "cancel")["status"] == "cancelled":
        return KeyboardInterrupt(f"Interrupted, so the job {job['id']} was cancelled.")
    return KeyboardInterrupt(f"Interrupted, but the job {job['id']} had ended.")
