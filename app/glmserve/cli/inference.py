"""`glmserve inference`."""

from typing import get_args

import click

from glmserve.cli.connection import json_flag, with_client
from glmserve.cli.terminal import print_json, print_table, say
from glmserve.client import Client
from glmserve.schemas.inference import CovarianceChoice

_FIELDS = ("name", "estimate", "standard_error", "lower", "upper", "p_value")


@click.command()
@click.argument("model")
@click.option(
    "--covariance",
    type=click.Choice(get_args(CovarianceChoice)),
    help="The kind of standard error. Left out: the one that is right for the model.",
)
@json_flag
@with_client
def inference(client: Client, model: str, covariance: str | None, as_json: bool) -> None:
    """Show an unpenalised model's standard errors and p-values.

    MODEL is an id, NAME or NAME@VERSION.
    """
    found = client.endpoint(model).inference(covariance=covariance)
    if as_json:
        print_json(found)
        return
    say(f"Fitted on {found['rows']:,} of the file's {found['file_rows']:,} rows.")
    say(found["reason"])
    say()
    header = ["term", "estimate", "standard error", "95% from", "to", "p-value"]
    fields = list(_FIELDS)
    if any("proportionality_p_value" in term for term in found["terms"]):
        header.append("p-value of proportionality")
        fields.append("proportionality_p_value")
    print_table(header, [[term.get(field) for field in fields] for term in found["terms"]])
