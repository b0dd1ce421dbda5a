"""H2O's GLM in a cluster of one node, which speaks to nothing but its own client."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from benchmarks.peers.cross_validation import SCRIPTS
from benchmarks.peers.environments import HOME, interpreter
from benchmarks.service import CORES, free_ports, listening


def run_h2o(path: Path, folds: int) -> dict[str, Any]:
    """What scripts/h2o_lasso.py prints of this file."""
    python = str(interpreter("h2o"))
    if not (java := shutil.which("java")):
        raise FileNotFoundError("java")
    (jar,), port = (HOME / "h2o").glob("lib/*/site-packages/h2o/backend/bin/h2o.jar"), _free_pair()
    with tempfile.TemporaryDirectory() as folder:
        # With a flatfile it looks for no other node, by multicast or otherwise.
        (nodes := Path(folder, "nodes")).write_text(f"127.0.0.1:{port}\n")
        # Both the node and the client obey DO_NOT_TRACK, whatever else is set.
        env = os.environ | {"DO_NOT_TRACK": "1", "NO_PROXY": "127.0.0.1", "HOME": folder}
        command = [java, "-Xmx4g", "-Dsys.ai.h2o.telemetry.disabled=true", "-jar", str(jar)]
        command += ["-ip", "127.0.0.1", "-web_ip", "127.0.0.1", "-port", str(port)]
        command += ["-flatfile", str(nodes), "-name", Path(folder).name, "-disable_flow"]
        command += ["-nthreads", str(len(CORES)), "-ice_root", folder, "-log_level", "WARN"]
        with listening(command, env, CORES, port, "/3/Cloud") as (_, node):
            script = [python, SCRIPTS / "h2o_lasso.py", port, node.pid, path, folds]
            output = subprocess.check_output(list(map(str, script)), env=env, text=True)
    # The client prints its own lines around it.
    return dict(json.loads(next(line for line in output.splitlines() if line.startswith("{"))))


def _free_pair() -> int:
    """A node takes the port after its own too."""
    while True:
        (port,) = free_ports(1)
        with suppress(OSError), socket.create_server(("127.0.0.1", port + 1)):
            return port
