"""The command line. Anything slow to import is imported where it is used, to keep help quick."""

import atexit
import gc
import os

import click

from glmserve.cli import (
    applying,
    datasets,
    drift,
    inference,
    jobs,
    models,
    operating,
    retraining,
    train,
)
from glmserve.cli.failures import Program
from glmserve.cli.listing import needs_no_server
from glmserve.client.servers import private_server_ahead
from glmserve.environment import free_arrow_memory_at_once

_CALLING = (
    train.train,
    applying.predict,
    applying.report,
    drift.drift,
    retraining.retrain,
    retraining.compare,
    inference.inference,
    applying.export,
    datasets.datasets,
    jobs.jobs,
    models.models,
)
_OPERATING = (operating.serve, operating.worker, operating.backup, operating.restore)


class _Program(Program):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Reading a command's flags takes imports, which its server's can run beside."""
        name, command, rest = super().resolve_command(ctx, args)
        is_elsewhere = {"--url", *ctx.help_option_names} & {word.split("=")[0] for word in rest}
        is_local = not (is_elsewhere or os.environ.get("GLMSERVE_URL") or ctx.resilient_parsing)
        if is_local and command in _CALLING and not needs_no_server(ctx, name, rest):
            ctx.with_resource(private_server_ahead(command in (train.train, retraining.retrain)))
        return name, command, rest


@click.group(cls=_Program, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="glmserve")
def main() -> None:
    """Turn a table into a cross-validated model that you can read, and serve it.

    \b
    glmserve train houses.csv --target price --name prices
    glmserve predict prices new-houses.csv
    glmserve serve
    """
    free_arrow_memory_at_once(os.environ)
    atexit.register(gc.freeze)  # The last collections would look at every module's objects.


for command in (*_CALLING, *_OPERATING):
    main.add_command(command)
