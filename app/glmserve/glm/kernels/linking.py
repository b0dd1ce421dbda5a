"""One round of optimisation for a kernel and all that it calls.

Numba optimises and generates code for each function, and again inside each of its callers. Under
a deep tree of calls, that is most of the compilation.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys

_PYTHON_WRAPPER = "_ZN7cpython"


class _Library(JITCodeLibrary):  # type: ignore[misc]
    """If only the outermost function can call its own, it is only linked, for that to finish."""

    _is_only_linked = False

    def finalize(self) -> None:
        names = (function.name for function in self._final_module.functions)
        has_wrapper = any(name.startswith(_PYTHON_WRAPPER) for name in names)
        self._is_only_linked = not has_wrapper and self.name != self._codegen.outermost
        super().finalize()

    def _optimize_functions(self, module: Any) -> None:
        """Numba builds its passes anew for each function, even one that is only declared."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)

    def _optimize_final_module(self) -> None:
        if not self._is_only_linked:
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        if self._is_only_linked:
            self._finalized = True
        else:
            super()._finalize_final_module()

    @property
    def codegen(self) -> Any:
        """There is no machine code yet, whose environment could be set."""
        return SimpleNamespace(set_env=lambda *_: None) if self._is_only_linked else self._codegen


@contextmanager
def optimising_once(context: Any, outermost: str) -> Iterator[None]:
    """The process's other Numba code is compiled as usual."""
    with global_compiler_lock:
        rtsys.initialize(context)
        codegen, was_collecting = context.codegen(), gc.isenabled()
        codegen._library_class, codegen.outermost = _Library, outermost
        gc.disable()  # Nearly all that a compilation makes stays alive until its end.
        try:
            yield
        finally:
            del codegen._library_class, codegen.outermost
            if was_collecting:
                gc.enable()
