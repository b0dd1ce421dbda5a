"""Where each peer lives. None is a dependency: each has its own folder under .peers."""

import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

HOME = Path(__file__).parent.parent / ".peers"
PEERS = ("glmnet", "adelie", "scikit-learn", "glum", "mlserver", "lightgbm", "interpret", "h2o")
_PACKAGES = {
    "adelie": ["adelie", "numpy<2"],
    "glum": ["glum"],
    "h2o": ["h2o"],
    "interpret": ["interpret-core", "pandas", "scikit-learn"],
    "lightgbm": ["lightgbm", "pandas", "scikit-learn"],
    "mlserver": ["mlserver", "mlserver-sklearn"],
}


@cache
def interpreter(peer: str) -> str | None:
    """The peer's Python or Rscript, installed if need be. None if that fails."""
    if peer == "scikit-learn":
        return sys.executable
    folder = HOME / peer
    own = str(folder / "bin" / ("Rscript" if peer == "glmnet" else "python"))
    if not version_of(peer, own):
        print(f"Installing {peer} in {folder}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        for command in _install_commands(peer, folder):
            if subprocess.run(command, stdout=sys.stderr).returncode:
                break
        version_of.cache_clear()
    candidates = [own, "Rscript"] if peer == "glmnet" else [own]
    return next((program for program in candidates if version_of(peer, program)), None)


@cache
def version_of(peer: str, program: str) -> str | None:
    if not shutil.which(program):
        return None
    if peer == "glmnet":
        command = [program, "-e", 'cat(format(packageVersion("glmnet")))']
    else:
        package = _PACKAGES.get(peer, [peer])[0]
        command = [program, "-c", f"import importlib.metadata as m; print(m.version({package!r}))"]
    answer = subprocess.run(command, capture_output=True, text=True)
    return answer.stdout.strip() if answer.returncode == 0 else None


def _install_commands(peer: str, folder: Path) -> list[list[str]]:
    if peer != "glmnet":
        install = [str(folder / "bin" / "python"), "-m", "pip", "install", "-q", *_PACKAGES[peer]]
        return [[sys.executable, "-m", "venv", str(folder)], install]
    conda = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
    if conda is None:
        return []
    return [[conda, "create", "-q", "-y", "-p", str(folder), "-c", "conda-forge", "r-glmnet"]]
