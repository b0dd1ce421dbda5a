"""The process that draws. In a thread, a chart would hold the GIL and stall predictions.

It runs this module. `multiprocessing` would run the script that hosts the app a second time.
"""

import asyncio
import io
import logging
import os
import subprocess
import sys
import tempfile
import traceback
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

from glmserve.errors import Unavailable
from glmserve.scratch import memory_folder
from glmserve.web.charts.chart import MEDIUM, SMALL, Size
from glmserve.web.charts.colours import AXIS, CARD, GRID, INK, MUTED, PALETTE, with_dark_theme
from glmserve.web.charts.marks import blank, number_axis

_NICENESS = 5
logger = logging.getLogger(__name__)


_PIXELS_PER_INCH = 96

_STYLE: dict[Any, Any] = {
    # The viewer's fonts draw the text, so any script displays, and "$x$" is not a formula.
    "svg.fonttype": "none",
    "text.parse_math": False,
    "svg.hashsalt": "glmserve",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 9.5,
    # A chart has a ground of its own, so it can be read on whatever it is put.
    "figure.facecolor": CARD,
    "axes.facecolor": CARD,
    "text.color": INK,
    "axes.labelcolor": MUTED,
    "axes.edgecolor": AXIS,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": GRID,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 5,
    "xtick.minor.size": 0,
    "ytick.minor.size": 0,
    "lines.linewidth": 1.7,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.handlelength": 1.4,
    "legend.columnspacing": 1.2,
}


class Studio:
    """Starts with the first page, so a server that only answers JSON never pays for it."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)  # The only one to touch the process.
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        self._thread.submit(self._open)

    async def draw(self, size: Size, chart: Callable[..., None], *arguments: object) -> bytes:
        """The SVG of `chart(axes, *arguments)`. A process that has died is replaced."""
        return await asyncio.wrap_future(self._thread.submit(self._draw, size, chart, *arguments))

    def stop(self) -> None:
        self._thread.submit(self._close).result()

    def _draw(self, *order: object) -> bytes:
        for _ in range(2):
            self._open()
            with suppress(EOFError, OSError):
                self._connection.send(order)
                if isinstance(answer := self._connection.recv(), bytes):
                    return answer
                raise RuntimeError(answer)
            self._close()
        raise Unavailable("drawing_failed", "The process that draws charts died. Try again.")

    def _open(self) -> None:
        if self._process is None:
            self._connection, theirs = Pipe()
            # -P: no folder in the working directory may replace a package.
            command = [sys.executable, "-P", "-m", __name__, str(theirs.fileno())]
            with theirs:  # In a group of its own, since Ctrl-C is the server's to handle.
                self._process = subprocess.Popen(
                    command, pass_fds=[theirs.fileno()], process_group=0
                )

    def _close(self) -> None:
        if self._process is not None:
            self._connection.close()
            self._process.kill()
            self._process.wait()
            self._process = None


def _serve(connection: Connection) -> None:
    """Answers each order with its SVG, or with a traceback."""
    os.nice(_NICENESS)
    tempfile.tempdir = str(memory_folder())  # Matplotlib's cache, if all else is read-only.
    render(SMALL, blank, "Loads Matplotlib and its fonts")
    while True:
        order = connection.recv()
        try:
            connection.send(render(*order))
        except Exception:
            connection.send(traceback.format_exc())


def render(size: Size, draw: Callable[..., None], *arguments: object) -> bytes:
    try:
        return _render(size, draw, *arguments)
    except (ValueError, OverflowError):
        # No axis has room for numbers near the largest float, or for dates near the year 9999.
        logger.warning("The chart %s could not be drawn", draw.__name__, exc_info=True)
        return _render(size, blank, "These values can't be drawn.")


def _render(size: Size, draw: Callable[..., None], *arguments: object) -> bytes:
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # Matplotlib's own font only measures the text, with a stand-in for a glyph that it lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        inches = (size.width / _PIXELS_PER_INCH, size.height / _PIXELS_PER_INCH)
        figure = Figure(figsize=inches, layout="constrained")
        axes = figure.add_subplot()
        axes.set_prop_cycle(color=PALETTE)
        axes.locator_params(nbins={SMALL: 3, MEDIUM: 5}.get(size, 6), steps=[1, 2, 5, 10])
        number_axis(axes.xaxis)
        number_axis(axes.yaxis)
        draw(axes, *arguments)
        document = io.StringIO()
        figure.savefig(document, format="svg", metadata={"Date": None, "Creator": None})
    return with_dark_theme(document.getvalue()).encode()


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):  # The server has gone.
        _serve(Connection(int(sys.argv[1])))
