"""`glmserve inference`."""

import click

from glmserve.cli.connection import json_flag, with_client
from glmserve.cli.flags import Fields, FlagsCommand
from glmserve.cli.terminal import Json, print_json, print_table, say
from glmserve.client import Client

_FIELDS = ("name", "estimate", "standard_error", "lower", "upper", "p_value")
_OPTIONS = Fields("Errors", "glmserve.schemas.inference:InferenceOptions")


@click.command(cls=FlagsCommand, documents={"options": _OPTIONS})
@click.argument("model")
@json_flag
@with_client
def inference(client: Client, model: str, options: Json, as_json: bool) -> None:
    """Show an unpenalised model's standard errors and p-values.

    MODEL is an id, NAME or NAME@VERSION.
    """
    found = client.endpoint(model).inference(**options)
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
