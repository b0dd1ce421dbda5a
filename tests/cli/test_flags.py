import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from glmserve.cli import main
from glmserve.cli.applying import PREDICTING
from glmserve.cli.flags import FlagsCommand
from glmserve.cli.operating import SERVING
from glmserve.cli.train import SPEC
from glmserve.schemas.spec import Spec

MANUAL = (Path(__file__).parents[2] / "docs/cli.md").read_text()


def spec_from(flags, fields=SPEC):
    @click.command(cls=FlagsCommand, documents={"spec": fields})
    def echo(spec):
        print(json.dumps(spec))

    return json.loads(CliRunner().invoke(echo, shlex.split(flags)).stdout)


def test_the_manuals_flags_give_the_manuals_specs():
    examples = re.findall(r"^\| `(\{.*\})` \| `(--.*)` \|$", MANUAL, re.MULTILINE)
    assert examples
    for spec, flags in examples:
        assert spec_from(flags) == json.loads(spec)


@pytest.mark.parametrize(
    ("flags", "spec"),
    [
        ("", {}),
        ("--penalty.lambda .5", {"penalty": {"lambda": 0.5}}),
        ("--penalty.lambda null", {"penalty": {"lambda": None}}),
        ("--split.test-size 0", {"split": {"test_size": 0}}),
        ("--target 2020 --positive-class 007", {"target": "2020", "positive_class": "007"}),
        (
            """--monotone a=b=increasing --features.monotone '{"c": "decreasing"}'""",
            {"features": {"monotone": {"a=b": "increasing", "c": "decreasing"}}},
        ),
        ("--target-transform log", {"target_transform": {"function": "log"}}),
    ],
)
def test_only_what_was_given_is_sent(flags, spec):
    assert spec_from(flags) == spec


def test_a_list_of_numbers_is_a_repeated_flag():
    assert spec_from("--times 365 --times 730", PREDICTING) == {"times": [365, 730]}


def test_every_field_of_the_spec_has_a_flag():
    paths = {flag.path for flag in SPEC.flags}
    spec = Spec(dataset="d", target_transform={"function": "log"}).model_dump(exclude={"dataset"})
    for key, value in spec.items():
        inner = [(key, name) for name in value] if isinstance(value, dict) and value else [(key,)]
        for path in inner:
            assert any(known[: len(path)] == path for known in paths), path


def test_no_secret_has_a_flag():
    names = {flag.name for flag in SERVING.flags}
    assert {"host", "port", "data_dir"} <= names
    assert not names & {"api_keys", "predict_keys", "database_url", "tables_url"}


def test_the_manual_lists_every_command():
    for name, command in main.commands.items():
        row = re.search(rf"^\| `{name}\b.*$", MANUAL, re.MULTILINE)
        assert row, name
        assert all(f"`{inner}`" in row[0] for inner in getattr(command, "commands", ()))


@pytest.mark.parametrize("command", [[], ["train"], ["predict"], ["serve"]])
def test_help_loads_nothing_heavy(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "glmserve", *command, "--help"]
    result = subprocess.run(arguments, capture_output=True, text=True, check=True)
    loaded = {line.split()[-1] for line in result.stderr.splitlines()}
    assert "Usage: glmserve" in result.stdout and "click" in loaded
    assert not loaded & {"numpy", "httpx", "fastapi", "sqlalchemy", "rich"}
