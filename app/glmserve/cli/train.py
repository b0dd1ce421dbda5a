"""`glmserve train`: from a file to a model and its summary."""

import json
from typing import IO

import click

from glmserve.cli.connection import json_flag, with_client
from glmserve.cli.failures import Failure
from glmserve.cli.flags import Fields, FlagsCommand, merged
from glmserve.cli.jobs import print_job
from glmserve.cli.query import Query
from glmserve.cli.sources import or_query, rows_of
from glmserve.cli.summary import print_model
from glmserve.cli.terminal import Json
from glmserve.cli.transfer import READING
from glmserve.client import Client

SPEC = Fields(
    "The spec", "glmserve.schemas.spec:Spec", leave_out=("dataset", "precedent", "text_classes")
)


@click.command(cls=FlagsCommand, documents={"flags": SPEC, "reading": READING})
@click.argument("data", required=False)
@or_query("data", required=False)
@click.option(
    "--spec", "spec_file", type=click.File("rb"), help="A spec as JSON. Flags override its values."
)
@click.option("--no-wait", is_flag=True, help="Submit the job to a server, and print its id.")
@json_flag
@with_client
def train(
    client: Client,
    data: str | Query | None,
    spec_file: IO[bytes] | None,
    no_wait: bool,
    flags: Json,
    reading: Json,
    as_json: bool,
) -> None:
    """Train a model, and print a short report.

    DATA is a file, - for standard input, a dataset's id or a built-in's name. A flag is named by
    its place in the spec: --cv.folds 5 is {"cv": {"folds": 5}}.

    The default model learns a curve for each column, and pairs. Any --penalty or --solver flag
    trains a classical fit instead, and their defaults below are those of such a fit.
    """
    from glmserve.api.validation import validated
    from glmserve.schemas.spec import Spec

    if no_wait and client.is_local:
        raise Failure("--no-wait needs a server that keeps running: give its address in --url.")
    spec = merged(_read_spec(spec_file) if spec_file else {}, flags)
    if not data and "dataset" not in spec:
        raise Failure("Name a file, a dataset's id or a built-in such as diabetes to train on.")
    # Before the upload, which may be long.
    validated(Spec, spec | {"dataset": ""} if data else spec)
    with rows_of(data or spec["dataset"]) as rows:
        if no_wait:
            print_job(client.submit(rows, read_options=reading, **spec), as_json)
        else:
            print_model(client, client.train(rows, read_options=reading, **spec), as_json)


def _read_spec(file: IO[bytes]) -> Json:
    try:
        spec = json.load(file)
    except (ValueError, RecursionError) as error:
        raise Failure(f"The --spec file is not JSON: {error}.") from None
    if not isinstance(spec, dict):
        raise Failure('The --spec file must hold a JSON object, such as {"target": "price"}.')
    return spec
