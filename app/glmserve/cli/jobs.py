"""`glmserve jobs`."""

import click

from glmserve.cli.connection import json_flag, with_client
from glmserve.cli.listing import Collection, add_delete, add_list, local_time
from glmserve.cli.summary import print_model
from glmserve.cli.terminal import Json, print_json, print_table, remark
from glmserve.client import Client

_HEADER = ["id", "status", "progress", "target", "model", "submitted"]
_STATUS = click.Option(
    ["--status"], help="Only the queued, running, succeeded, failed or cancelled."
)


@click.group(cls=Collection)
def jobs() -> None:
    """List, follow, cancel and delete training jobs."""


@jobs.command()
@click.argument("job")
@json_flag
@with_client
def show(client: Client, job: str, as_json: bool) -> None:
    """Show a job as it is now."""
    print_job(client.job(job), as_json)


@jobs.command()
@click.argument("job")
@json_flag
@with_client
def wait(client: Client, job: str, as_json: bool) -> None:
    """Follow a job to its end, and show its model."""
    print_model(client, client.wait(job), as_json)


@jobs.command()
@click.argument("job")
@json_flag
@with_client
def cancel(client: Client, job: str, as_json: bool) -> None:
    """Stop a job that is waiting or running."""
    print_job(client.cancel(job), as_json)


def print_job(job: Json, as_json: bool) -> None:
    if as_json:
        print_json(job)
        return
    print_table(_HEADER, [_row(job)])
    if job["error"]:
        remark(job["error"]["detail"])


def _row(job: Json) -> list[Json]:
    return [
        job["id"],
        job["status"],
        f"{job['progress']:.0%}",
        job["spec"]["target"],
        job["model_id"],
        local_time(job["created_at"]),
    ]


add_list(jobs, "jobs", _HEADER, _row, [_STATUS])
add_delete(jobs, "job", Client.delete_job)
