import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SEPARATOR = "--- next block ---"


@pytest.fixture
def run_blocks(tmp_path):
    """Runs a page's blocks of commands in one shell, against a server. Gives each one's output."""
    if not (shutil.which("curl") and shutil.which("jq")):
        pytest.skip("the pages' commands need curl and jq")

    def run(blocks, server):
        script = f"\necho '{SEPARATOR}'\n".join(blocks).replace("http://127.0.0.1:8000", server.url)
        env = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "GLMSERVE_DATA_DIR": str(tmp_path / "data"),
            "no_proxy": "*",
        }
        command = ["bash", "-euo", "pipefail", "-c", script]
        result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout.split(SEPARATOR)

    return run
