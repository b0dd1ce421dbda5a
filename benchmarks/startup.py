"""Time from a command's start to its answer: the first model, and the command line's help.

python benchmarks/startup.py [--program PATH_TO_GLMSERVE]
"""

import argparse
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

import httpx

LATER_STARTS = 5
HELP_RUNS = 11


def first_model_seconds(program: Path, env: dict[str, str], dataset: str) -> float:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=600, trust_env=False) as http:
        start = time.perf_counter()
        server = subprocess.Popen([program, "serve", "--port", str(port)], env=env)
        try:
            while server.poll() is None:
                with suppress(httpx.ConnectError):
                    job = http.post("/api/v1/jobs?wait=280", json={"dataset": dataset}).json()
                    if job["status"] != "succeeded":
                        sys.exit(f"The job didn't succeed: {job}")
                    return time.perf_counter() - start
                time.sleep(0.05)
            sys.exit("The server didn't start.")
        finally:
            server.terminate()
            server.wait()


def command_seconds(command: list[str | Path], env: dict[str, str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, env=env, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--program", type=Path, default=Path(sys.executable).with_name("glmserve"))
    parser.add_argument("--dataset", default="diabetes", help="a built-in")
    arguments = parser.parse_args()
    program, dataset = arguments.program, arguments.dataset

    def show(work: str, seconds: list[float], target: str) -> None:
        print(f"| {work} | {median(seconds):.2f} s | {len(seconds)} | {target} |", flush=True)

    print("| Work | Median | Runs | Target |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        env = {name: value for name, value in os.environ.items() if "GLMSERVE_" not in name}
        env |= {"GLMSERVE_DATA_DIR": f"{folder}/data", "GLMSERVE_LOG_LEVEL": "error"}
        env["NUMBA_CACHE_DIR"] = f"{folder}/kernels"  # empty, as after an install
        first = [first_model_seconds(program, env, dataset)]
        show("First start to first model, compilation included", first, "45 s")
        later = [first_model_seconds(program, env, dataset) for _ in range(LATER_STARTS)]
        show("Later start to first model", later, "5 s")
        for words, runs, target in (
            (f"train {dataset}", LATER_STARTS, ""),
            ("--help", HELP_RUNS, "0.3 s"),
            ("train --help", HELP_RUNS, "0.3 s"),
        ):
            seconds = [command_seconds([program, *words.split()], env) for _ in range(runs)]
            show(f"`glmserve {words}`", seconds, target)


if __name__ == "__main__":
    main()
