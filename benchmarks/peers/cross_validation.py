"""Run a peer's cross-validation on one core, and glmnet as a tightly converged reference."""

import hashlib
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from app.arrays import Floats, Ints
from benchmarks.peers.environments import HOME, interpreter
from benchmarks.problems import N_LAMBDAS, Problem

SCRIPTS = Path(__file__).parent / "scripts"
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
REFERENCE_POSITIONS: Ints = np.arange(0, N_LAMBDAS, 9)


@dataclass(frozen=True)
class PeerRun:
    peer: str
    seconds: float
    curve: Floats | None
    """The mean deviance at each lambda. None if the peer was stopped after `seconds`."""


@contextmanager
def handed_over(problem: Problem) -> Iterator[Path]:
    """A folder of raw doubles, which both R and NumPy read at once."""
    x = problem.matrix
    arrays = {"y": problem.y, "folds": problem.folds, "lambdas": problem.lambdas}
    arrays |= {"rows": x.indices, "starts": x.indptr} if problem.is_sparse else {"x": x.T}
    with tempfile.TemporaryDirectory() as folder:
        for name, values in arrays.items():
            np.asarray(values, float).tofile(Path(folder, name))
        yield Path(folder)


def run_peer(peer: str, problem: Problem, folder: Path, time_limit: float) -> PeerRun:
    """The limit counts from when the peer has loaded its libraries and the data."""
    result = folder / "result"
    result.unlink(missing_ok=True)
    script = "glmnet.R" if peer == "glmnet" else "cross_validate.py"
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(
            _command(peer, script, problem, folder, peer),
            stdout=subprocess.PIPE,
            stderr=errors,
            env=os.environ | ONE_THREAD,
        ) as process,
    ):
        assert process.stdout
        try:
            process.stdout.readline()
            if process.wait(time_limit):
                errors.seek(0)
                raise RuntimeError(f"{peer}: {errors.read()[-200:]}")
        except subprocess.TimeoutExpired:
            pass
        finally:
            process.kill()
    if not result.exists():
        return PeerRun(peer, time_limit, None)
    numbers = np.fromfile(result)
    return PeerRun(peer, float(numbers[0]), numbers[1:])


def reference_curve(problem: Problem, folder: Path, time_limit: float) -> Floats | None:
    """The curve at REFERENCE_POSITIONS, kept on disk. NaN where glmnet didn't get there in time."""
    if interpreter("glmnet") is None:
        return None
    digest = hashlib.sha256(f"{problem.family} {problem.l1_ratio}".encode())
    digest.update((SCRIPTS / "glmnet.R").read_bytes())
    # Single precision, so that another BLAS's last digits don't miss the cache.
    for values in (problem.y, problem.folds, problem.lambdas[REFERENCE_POSITIONS]):
        digest.update(np.asarray(values, np.float32).tobytes())
    cached = HOME / "references" / f"{digest.hexdigest()[:20]}.npy"
    if not cached.exists():
        problem.lambdas[REFERENCE_POSITIONS].tofile(folder / "reference_lambdas")
        sums = _reference_sums(problem, folder, time_limit)
        if sums is None:
            return None
        cached.parent.mkdir(parents=True, exist_ok=True)
        np.save(cached, sums / len(problem.y))
    curve: Floats = np.load(cached)
    return curve


def _reference_sums(problem: Problem, folder: Path, time_limit: float) -> Floats | None:
    command = _command("glmnet", "glmnet.R", problem, folder, "reference")
    try:
        subprocess.run(
            command,
            capture_output=True,
            check=True,
            timeout=time_limit,
            env=os.environ | ONE_THREAD,
        )
    except subprocess.TimeoutExpired:
        return None
    return np.fromfile(folder / "result")


def _command(peer: str, script: str, problem: Problem, folder: Path, task: str) -> list[str]:
    arguments = (
        interpreter(peer),
        SCRIPTS / script,
        task,
        folder,
        problem.family,
        problem.l1_ratio,
    )
    return [str(argument) for argument in arguments]
