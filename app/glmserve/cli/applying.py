"""The commands that put a trained model to use: predict, report and export."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from glmserve.cli.connection import json_flag, with_client
from glmserve.cli.failures import Failure
from glmserve.cli.flags import Fields, FlagsCommand
from glmserve.cli.query import Query
from glmserve.cli.sources import Source, input_file, or_query, rows_of
from glmserve.cli.summary import print_details, print_scores
from glmserve.cli.terminal import Json, print_json
from glmserve.cli.transfer import READING, output_flag, refuse_reading_without_file, save
from glmserve.client import Client
from glmserve.client.models import EXPORT_FORMATS, export_format

if TYPE_CHECKING:
    from glmserve.schemas.prediction import AnswerFormat

PREDICTING = Fields("What is predicted", "glmserve.schemas.prediction:PredictOptions")
_ANSWER_FORMATS: dict[str, "AnswerFormat"] = {
    ".json": "json",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".arrow": "arrow",
    ".feather": "arrow",
    ".arrows": "arrow_stream",
}
_WORKBOOK_ENDINGS = (".xlsx", ".xlsb", ".ods")


@click.command(cls=FlagsCommand, documents={"options": PREDICTING, "reading": READING})
@click.argument("model")
@click.argument("file", type=input_file, required=False)
@or_query("file")
@output_flag
@json_flag
@with_client
def predict(
    client: Client,
    model: str,
    file: Source,
    output: Path | None,
    options: Json,
    reading: Json,
    as_json: bool,
) -> None:
    """Predict the rows of a file or a query.

    MODEL is an id, NAME or NAME@VERSION. FILE is CSV, a workbook, JSON, JSON Lines, Parquet or
    Arrow; - is standard input. The predictions are CSV, unless --output ends in .json, .parquet,
    .arrow, .feather or .arrows.
    """
    from glmserve.schemas.prediction import MEDIA_TYPES

    ending = output.suffix.lower() if output else ""
    if ending in _WORKBOOK_ENDINGS:
        raise Failure(
            "Predictions can't be written as a workbook. A spreadsheet opens a .csv file."
        )
    format = _ANSWER_FORMATS.get(ending)
    if as_json and format not in (None, "json"):
        raise Failure(f"--json and the ending of {output} ask for different formats.")
    accept = MEDIA_TYPES[format or ("json" if as_json else "csv")]
    path = file if isinstance(file, Path) and file.exists() else None
    if output and output.exists() and path and output.samefile(path):
        raise Failure(f"The predictions would replace {file} itself: choose another --output.")
    with (
        rows_of(file) as rows,
        client.endpoint(model).stream(rows, accept, **options, **reading) as pieces,
    ):
        save(pieces, output)


@click.command(cls=FlagsCommand, documents={"reading": READING})
@click.argument("model")
@click.argument("data", required=False)
@or_query("data", required=False)
@click.option("--threshold", type=float, help="Two classes only. Left out: the model's.")
@click.option(
    "--html",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Save the full report, with its charts, as this file.",
)
@json_flag
@with_client
def report(
    client: Client,
    model: str,
    data: str | Query | None,
    threshold: float | None,
    html: Path | None,
    reading: Json,
    as_json: bool,
) -> None:
    """Show a model's scores on its test rows, or on other rows.

    MODEL is an id, NAME or NAME@VERSION. DATA is a file, a dataset's id or a built-in's name.
    """
    refuse_reading_without_file(reading, data)
    endpoint = client.endpoint(model)
    if html:
        if data or as_json or threshold is not None:
            raise Failure("--html saves the model's own report: no DATA, --threshold or --json.")
        save([endpoint.report_html().encode()], html)
        return
    if data:
        with rows_of(data) as rows:
            scores = endpoint.evaluate(rows, threshold=threshold, read_options=reading)
    else:
        scores = endpoint.report(threshold=threshold)
    if as_json:
        print_json(scores)
    else:
        print_scores(scores)
        print_details(scores)


@click.command()
@click.argument("model")
@click.option(
    "--format",
    "format_",
    type=click.Choice(list(EXPORT_FORMATS.values())),
    help="Left out: by the ending of --output, or else json.",
)
@click.option("--dialect", help="For sql: sqlite or postgresql.")
@click.option("--probability-of", metavar="CLASS", help="For sql: give this class's probability.")
@output_flag
@with_client
def export(
    client: Client, model: str, format_: str | None, output: Path | None, **sql: str
) -> None:
    """Write a model as JSON, Python, SQL or ONNX.

    The export carries the preprocessing. MODEL is an id, NAME or NAME@VERSION.
    """
    format_ = export_format(output, format_)
    if format_ == "onnx" and not output and sys.stdout.isatty():
        raise Failure("ONNX is not text: name a file with --output.")
    save([client.endpoint(model).export(format=format_, **sql)], output)
