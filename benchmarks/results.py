"""Measurements, and the Markdown that shows them."""

import os
import platform
import re
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from benchmarks.options import Options

HEADER = "| Work | glmserve | Compared with | Ratio | Target | Notes |\n|---|---|---|---|---|---|"


@dataclass
class Row:
    work: str
    ours: str = ""
    theirs: str = ""
    ratio: float | None = None
    at_least: float | None = None
    at_most: float | None = None
    is_lower_bound: bool = False
    """The peer was stopped, so the true ratio is higher."""
    notes: list[str] = field(default_factory=list)
    is_wrong: bool = False

    def check(self, what: str, value: float, limit: float) -> None:
        """Record how far an answer is from another. NaN fails."""
        holds = value <= limit
        self.notes.append(f"{what} {value:.0e}" if holds else f"**{what} {value:.1e} > {limit:g}**")
        self.is_wrong |= not holds

    @property
    def misses_target(self) -> bool:
        if self.ratio is None:
            return False
        return not (self.at_least or 0) <= self.ratio <= (self.at_most or float("inf"))

    def markdown(self) -> str:
        ratio = target = ""
        if self.ratio is not None:
            ratio = ("more than " if self.is_lower_bound else "") + figure(self.ratio)
        if self.at_least or self.at_most:
            target = f"≥ {self.at_least:g}" if self.at_least else f"≤ {self.at_most:g}"
            target += " **missed**" if self.misses_target else ""
        cells = (self.work, self.ours, self.theirs, ratio, target, "; ".join(self.notes))
        return "| " + " | ".join(cells) + " |"


def measured(options: Options, work: Mapping[str, Callable[[Options, Row], None]]) -> Iterator[Row]:
    """Have each wanted function fill in its row. A failure is shown there, and the run goes on."""
    for name in filter(options.wants, work):
        row = Row(name)
        try:
            work[name](options, row)
        except FileNotFoundError as absent:
            row.notes.append(f"skipped: {absent}")
        except Exception as failure:
            traceback.print_exc()
            row.notes.append(f"**failed**: {' '.join(repr(failure).split())[:300]}")
            row.is_wrong = True
        yield row


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def duration(seconds: float) -> str:
    return f"{figure(seconds)} s" if seconds >= 1 else f"{figure(seconds * 1e3)} ms"


def megabytes(size: float) -> str:
    return f"{figure(size / 1e6)} MB"


def hardware() -> Iterator[str]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    yield (
        f"Hardware: {model[1] if model else platform.machine()}, "
        f"{len(os.sched_getaffinity(0))} cores, {memory:.0f} GiB, {platform.system()}."
    )
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "pandas"))
    yield f"Software: Python {platform.python_version()}, {libraries}."
