"""Spread independent pieces of work over the cores. Kernels and BLAS release the GIL."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")

# Fewer arithmetic operations than this take less time than waking a thread.
_WORTH_A_THREAD = 2e6


_local = threading.local()


@cache
def _pool(size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, thread_name_prefix="solver")


# A fork has none of its parent's threads, and would wait for them for ever.
os.register_at_fork(after_in_child=_pool.cache_clear)


class Threads:
    def __init__(self, count: int = 1) -> None:
        self._count = count

    @property
    def count(self) -> int:
        """Work that is already spread isn't spread again."""
        return 1 if getattr(_local, "is_busy", False) else self._count

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], work: float
    ) -> list[Result]:
        """Results in order. `work` is a rough count of the operations for all the items."""
        if self.count == 1 or len(items) < 2 or work < _WORTH_A_THREAD:
            return [function(item) for item in items]
        results: dict[int, Result] = {}
        waiting = iter(range(len(items)))
        on_errors = np.geterr()

        def drain() -> None:
            _local.is_busy = True
            try:
                with np.errstate(**on_errors):
                    for place in waiting:
                        results[place] = function(items[place])
            finally:
                _local.is_busy = False

        pool = _pool(self.count - 1)
        others = [pool.submit(copy_context().run, drain) for _ in range(self.count - 1)]
        drain()
        for other in others:
            other.result()
        return [results[place] for place in range(len(items))]

    def shares(self, length: int, work: float) -> list[slice]:
        """A range cut into one part a thread, the longer parts first."""
        parts = max(1, min(self.count, length)) if work >= _WORTH_A_THREAD else 1
        edges = [-(-length * i // parts) for i in range(parts + 1)]
        return [slice(edges[i], edges[i + 1]) for i in range(parts)]
