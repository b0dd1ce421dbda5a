"""MLServer with a scikit-learn model, set up for speed."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import httpx

from benchmarks.peers.environments import interpreter
from benchmarks.service import free_ports, listening

INFER_PATH = "/v2/models/diabetes/infer"
_FIT_AND_SAVE = """
import sys, joblib
from sklearn import datasets, linear_model
model = linear_model.LinearRegression().fit(*datasets.load_diabetes(return_X_y=True))
joblib.dump(model, sys.argv[1])
"""


@contextmanager
def mlserver(cores: Sequence[int]) -> Iterator[httpx.Client]:
    """It serves least squares on all of diabetes."""
    python = str(interpreter("mlserver"))
    http_port, grpc_port, metrics_port = free_ports(3)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run([python, "-c", _FIT_AND_SAVE, folder / "model.joblib"], check=True)
        settings = {
            "host": "127.0.0.1",
            "parallel_workers": 0,
            "debug": False,
            "http_port": http_port,
            "grpc_port": grpc_port,
            "metrics_port": metrics_port,
            "metrics_dir": str(folder / "metrics"),
            "environments_dir": str(folder / "environments"),
        }
        model = {"name": "diabetes", "implementation": "mlserver_sklearn.SKLearnModel"}
        (folder / "settings.json").write_text(json.dumps(settings))
        (folder / "model-settings.json").write_text(json.dumps(model))
        command = [str(Path(python).with_name("mlserver")), "start", name]
        ready_path = "/v2/models/diabetes/ready"
        with listening(command, os.environ, cores, http_port, ready_path) as (http, _):
            yield http
