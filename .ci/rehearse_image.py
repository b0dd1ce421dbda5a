"""Run the Dockerfile's own install and start commands without a container engine.

The steps after USER run as an unprivileged user, with the image's folders moved under a temporary
one. The server then has to pass the compose file's health check, refuse a call without its key,
train without compiling anything, and stop cleanly on SIGTERM.

    rehearse_image.py BASE_PYTHON
"""

import json
import os
import pwd
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from string import Template

import httpx
import yaml

PROJECT = Path(__file__).resolve().parent.parent
IMAGE_FOLDERS = ("/opt/glmserve", "/data")
USER = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
AS_USER = (
    {"user": USER.pw_uid, "group": USER.pw_gid, "extra_groups": []} if not os.geteuid() else {}
)


def unprivileged_steps(root: Path) -> Iterator[tuple[str, str]]:
    text = (PROJECT / "Dockerfile").read_text().replace("\\\n", " ")
    _, user, steps = re.split(r"^USER (\S+)$", text, flags=re.MULTILINE)
    assert user not in ("0", "root"), "the image runs as root"
    for folder in IMAGE_FOLDERS:
        steps = steps.replace(folder, f"{root}{folder}")
    yield from re.findall(r"^([A-Z]+) (.*)$", steps, flags=re.MULTILINE)


class Image:
    def __init__(self, root: Path, base_python: str) -> None:
        root.chmod(0o755)
        for folder in (*IMAGE_FOLDERS, "/bin"):
            Path(f"{root}{folder}").mkdir(parents=True)
            os.chown(f"{root}{folder}", USER.pw_uid, USER.pw_gid)
        (root / "bin/python").symlink_to(base_python)
        # pip's and the proxy's variables say how this machine reaches its packages.
        self.env = {k: v for k, v in os.environ.items() if re.match(r"(?i)PIP_|.*_PROXY$", k)}
        self.env["PATH"] = f"{root}/bin:/usr/bin:/bin"
        self.folder = root
        self.command: list[str] = []
        for instruction, argument in unprivileged_steps(root):
            print(instruction, " ".join(argument.split()), flush=True)
            self.apply(instruction, argument)

    def apply(self, instruction: str, argument: str) -> None:
        match instruction:
            case "ENV":
                for pair in shlex.split(Template(argument).substitute(self.env)):
                    name, value = pair.split("=", 1)
                    self.env[name] = value
            case "WORKDIR":
                self.folder = Path(argument)
            case "COPY":
                *sources, destination = argument.split()
                (self.folder / destination).mkdir(parents=True, exist_ok=True)
                for source in (PROJECT / name for name in sources):
                    if source.is_dir():
                        ignore = shutil.ignore_patterns("__pycache__")
                        target = self.folder / destination
                        shutil.copytree(source, target, ignore=ignore, dirs_exist_ok=True)
                    else:
                        shutil.copy(source, self.folder / destination)
            case "RUN":
                assert self.start(["sh", "-c", argument]).wait() == 0, "the step failed"
            case "CMD":
                self.command = json.loads(argument)
            case "VOLUME" | "EXPOSE":
                pass
            case _:
                raise NotImplementedError(instruction)

    def start(self, command: list[str], **options) -> subprocess.Popen:
        return subprocess.Popen(command, cwd=self.folder, env=self.env, **AS_USER, **options)

    def kernels(self) -> dict[Path, int]:
        files = Path(self.env["NUMBA_CACHE_DIR"]).rglob("*.nbc")
        return {file: file.stat().st_mtime_ns for file in files}


def wait_until_healthy(image: Image, server: subprocess.Popen) -> None:
    compose = yaml.safe_load((PROJECT / "docker-compose.yml").read_text())
    _, *health_check = compose["services"]["glmserve"]["healthcheck"]["test"]
    deadline = time.monotonic() + 120
    while image.start(health_check, stderr=subprocess.DEVNULL).wait() != 0:
        assert server.poll() is None, "the server ended"
        assert time.monotonic() < deadline, "the health check never passed"
        time.sleep(0.5)


def use(image: Image) -> None:
    url = f"http://127.0.0.1:{image.env['GLMSERVE_PORT']}/api/v1/models"
    key = Path(image.env["GLMSERVE_API_KEY_FILE"]).read_text().strip()
    assert httpx.get(url, trust_env=False).status_code == 401
    for dataset in ("hitters", "breast_cancer", "iris"):
        assert image.start(["glmserve", "train", dataset], stdout=subprocess.DEVNULL).wait() == 0
    models = httpx.get(url, headers={"Authorization": f"Bearer {key}"}, trust_env=False)
    assert models.json()["total"] == 3


def main(base_python: str) -> None:
    with tempfile.TemporaryDirectory() as root:
        image = Image(Path(root), base_python)
        compiled = image.kernels()
        assert compiled, "the image holds no compiled kernels"
        # There is no container around this server, so it stays on loopback.
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = str(probe.getsockname()[1])
        image.env |= {"GLMSERVE_HOST": "127.0.0.1", "GLMSERVE_PORT": port}
        image.env["GLMSERVE_LOG_LEVEL"] = "warning"
        server = image.start(image.command)
        try:
            wait_until_healthy(image, server)
            use(image)
        finally:
            server.terminate()
            exit_code = server.wait(30)
        assert exit_code == 0, f"SIGTERM gave exit code {exit_code}"
        assert image.kernels() == compiled, "a job compiled a kernel that the image lacks"
    print(f"The image's commands work as {USER.pw_name}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
