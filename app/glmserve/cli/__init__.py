"""The command line. Anything slow to import is imported where it is used, to keep help quick."""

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
from glmserve.environment import free_arrow_memory_at_once


@click.group(cls=Program, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="glmserve")
def main() -> None:
    """Turn a table into a cross-validated model that you can read, and serve it.

    \b
    glmserve train houses.csv --target price --name prices
    glmserve predict prices new-houses.csv
    glmserve serve
    """
    free_arrow_memory_at_once(os.environ)


for command in (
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
    operating.serve,
    operating.worker,
    operating.backup,
    operating.restore,
):
    main.add_command(command)
