"""What one run was asked to do."""

import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Options:
    data: Path
    suite: Path | None
    """Other files for the default model."""
    cases: list[str]
    peers: list[str]
    """The peers that may run. Empty for our side alone."""
    reference: bool
    profile: int
    """The number of lines of cProfile's report to print for each fit."""
    threads: int
    time_limit: float
    rows: int | None
    job_memory: int | None
    """Of a large table, and the bytes that its job may have. None for the section's own."""

    def wants(self, case: str) -> bool:
        """Each --case is a set of words, all of which must be in the name: "lasso 500x10000"."""
        name = _words(case)
        return not self.cases or any(_words(wanted) <= name for wanted in self.cases)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[\w.]+", text.lower().replace(",", "").replace(" × ", "x")))
