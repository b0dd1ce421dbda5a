"""What a person is told along the way: progress, and warnings."""

import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from traceback import walk_stack
from typing import Any, TypeAlias

from glmserve.errors import GlmserveWarning
from glmserve.wording import printable

Show: TypeAlias = Callable[[str, float], None]
"""Takes a stage, and the share done."""

_BAR_CELLS, _LINE_CELLS = 30, 70
_QUIET_SECONDS = 0.3
_LIBRARY = (f"{Path(__file__).parents[1]}/", contextmanager.__code__.co_filename)


def warn_of(
    notices: Iterable[Mapping[str, Any]], kind: type[GlmserveWarning] = GlmserveWarning
) -> None:
    """Each is reported at the caller's own line."""
    files = (frame.f_code.co_filename for frame, _ in walk_stack(sys._getframe()))
    depth = next((at for at, file in enumerate(files, 1) if not file.startswith(_LIBRARY)), 1)
    for notice in notices:
        warnings.warn(kind(notice["code"], notice["detail"]), stacklevel=depth)


@contextmanager
def progress_bar(is_wanted: bool) -> Iterator[Show]:
    """Shows only on a terminal or in a notebook, and leaves nothing behind."""
    if is_wanted and type(sys.stderr).__module__.startswith("ipykernel"):
        yield from _in_notebook()
    elif is_wanted and sys.stderr and sys.stderr.isatty():
        yield from _on_terminal()
    else:
        yield lambda stage, done: None


def _in_notebook() -> Iterator[Show]:
    """Rich's bar would need ipywidgets there. Quick work shows none, which would leave a gap."""
    start, is_shown = time.monotonic(), False

    def show(stage: str, done: float) -> None:
        nonlocal is_shown
        if is_shown := time.monotonic() > start + _QUIET_SECONDS:
            line = f"{'█' * round(done * _BAR_CELLS):░<{_BAR_CELLS}} {done:4.0%} {printable(stage)}"
            print(f"\r{line:{_LINE_CELLS}}", end="", flush=True)

    try:
        yield show
    finally:
        if is_shown:
            print(f"\r{'':{_LINE_CELLS}}\r", end="", flush=True)


def _on_terminal() -> Iterator[Show]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    with Progress(
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        "{task.description}",
        console=Console(stderr=True, markup=False, emoji=False, highlight=False),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("", total=1)
        yield lambda stage, done: bar.update(task, description=printable(stage), completed=done)
