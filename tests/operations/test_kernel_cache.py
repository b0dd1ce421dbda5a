"""The cache of compiled kernels, with real processes and one small kernel."""

import gzip
import os
import subprocess
import sys

import pytest

from tests.operations.processes import QUICK, numbers_csv

pytestmark = pytest.mark.faults

SCRIPT = """
import os, sys
from numba.core import event
from glmserve.glm.kernels.compiler import compile_at_this_priority, kernel

@kernel
def double(x):
    return 2 * x

class Priority(event.Listener):
    def on_start(self, _):
        print("compiled", os.nice(0) - usual, end=" ")
    def on_end(self, _):
        pass

usual = os.nice(0)
compile_at_this_priority()
os.nice(5)
event.register("numba:compile", Priority())
print("ready", flush=True)
sys.stdin.read()
print(double(21))
"""
COMPILED, LOADED = "compiled 0 42", "42"
IN_OWN_MOUNTS = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
READ_ONLY = 'mount --bind "$0" "$0" && mount -o remount,ro,bind "$0" && exec "$@"'


@pytest.fixture
def run(tmp_path):
    """`run(count)` has that many processes call the kernel at the same moment."""
    (tmp_path / "script.py").write_text(SCRIPT)
    for name in ("cache", "temporary"):
        (tmp_path / name).mkdir()
    folders = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "TMPDIR": str(tmp_path / "temporary")}

    def processes(count=1, read_only=False):
        command = [sys.executable, tmp_path / "script.py"]
        if read_only:
            command = [*IN_OWN_MOUNTS, READ_ONLY, tmp_path / "cache", *command]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        started = [
            subprocess.Popen(command, env=os.environ | folders, **pipes) for _ in range(count)
        ]
        assert [process.stdout.readline() for process in started] == ["ready\n"] * count
        for process in started:
            process.stdin.close()
            process.stdin = None
        return sorted(process.communicate()[0].strip() for process in started)

    return processes


def test_one_process_compiles_at_the_usual_priority_and_a_damaged_file_is_replaced(run, tmp_path):
    assert run(3) == [LOADED, LOADED, COMPILED]
    (file,) = tmp_path.rglob("*.nbc")
    whole = file.read_bytes()
    for damaged in (b"", whole[:999] + bytes([whole[999] ^ 1]) + whole[1000:]):
        file.write_bytes(damaged)
        assert run() == [COMPILED]
    assert run() == [LOADED]


def test_a_read_only_cache_is_read_and_what_it_lacks_is_kept_elsewhere(run, tmp_path):
    assert [run(read_only=True), run(read_only=True)] == [[COMPILED], [LOADED]]
    (kept,) = (tmp_path / "temporary").rglob("*.nbc")
    kept.parent.chmod(0o777)  # Anyone could have put code there.
    assert run(read_only=True) == run() == [COMPILED]
    assert run(read_only=True) == [LOADED]


def test_a_server_on_a_read_only_root_trains_and_draws(deploy):
    first = deploy.server().ready()
    first.train(QUICK)  # As an image that was built with its kernels.
    first.stop()
    data_dir = deploy.settings["data_dir"]
    script = 'mount --bind "$0" "$0" && mount -o remount,ro,bind / && exec "$@"'
    server = deploy.server([*IN_OWN_MOUNTS, script, data_dir]).ready()
    assert server.api.get(f"/models/{server.train(QUICK)}/report.html").status_code == 200
    assert server.post("/datasets", content=gzip.compress(numbers_csv(10)))["rows"] == 10


FIRST_LASSO = """
import numpy as np
from numba.core import event
from glmserve import Regressor

x = np.random.default_rng(0).normal(size=(80, 3))
with event.install_recorder("numba:compile") as compiled:
    model = Regressor(penalty={"kind": "lasso"}, threads=2).fit(x, 2 * x[:, 0])
assert np.abs(model.predict(x) - 2 * x[:, 0]).max() < 0.1
print(*(one.data["dispatcher"].__name__ for _, one in compiled.buffer))
"""


def test_a_first_fit_shares_the_compiling_and_leaves_out_what_it_doesnt_reach(tmp_path):
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    own = subprocess.check_output([sys.executable, "-c", FIRST_LASSO], env=variables, text=True)
    kept = {path.name.split("-")[0] for path in tmp_path.rglob("*.nbc")}
    assert "minimise" in kept and not {"sweep", "write_triangle", "write_columns"} & kept
    assert kept - set(own.split()), "Another process compiled some."
