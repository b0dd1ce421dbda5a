"""How kernels are compiled, and how they reach BLAS and LAPACK."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import get_cython_function_address, intrinsic

from glmserve.glm.kernels.cache import KernelCache, KernelName, wanted
from glmserve.glm.kernels.linking import optimising_once

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, which vectorises them. NaN and infinity keep their meaning.
_OPTIONS = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy", "nogil": True}
_FOR_KERNELS_ONLY = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}

LOWER, PLAIN, TRANSPOSED = (ord(letter) for letter in "LNT")
"""For `fortran`."""

_kernels: dict[KernelName, Any] = {}
_compiling_thread: ThreadPoolExecutor | None = None


def compile_at_this_priority() -> None:
    """For a process that is about to lower its own: every job in the queue waits for a kernel."""
    global _compiling_thread
    _compiling_thread = ThreadPoolExecutor(1)
    _compiling_thread.submit(int).result()  # On Linux, a thread keeps the priority it starts with.


def at_compiling_priority(work: Callable[[], Any]) -> Any:
    return _compiling_thread.submit(work).result() if _compiling_thread else work()


def kernel(function: Function, is_part: bool = False) -> Function:
    """Compile a function that Python calls, or else a part: see `indirect.py`."""
    options = _FOR_KERNELS_ONLY if is_part else {"no_cfunc_wrapper": True}
    compiled = numba.njit(**options, **_OPTIONS)(function)
    compiled._cache = cache = KernelCache(function)
    load_or_compile = compiled.compile

    def compile_whole(signature: Any) -> Any:
        with optimising_once(compiled.targetctx, function.__qualname__):
            return load_or_compile(signature)

    def compile_here(signature: Any) -> Any:
        return at_compiling_priority(lambda: compile_whole(signature))

    def compile_alone(signature: Any) -> Any:
        # A kernel that another one calls is compiled inside that one's compilation.
        if global_compiler_lock.is_locked():
            return load_or_compile(signature)
        with cache.alone(meanwhile=compile_a_wanted_kernel):
            return compile_here(signature)

    compiled.compile, compiled.compile_here = compile_alone, compile_here
    _kernels[function.__module__, function.__name__] = compiled
    return cast(Function, compiled)


def kernel_named(name: KernelName) -> Any:
    import_module(name[0])
    return _kernels[name]


def compile_soon(callee: Any, signature: Any) -> bool:
    """Leave it to whichever process is free first. False if it is compiled already."""
    name = callee.__module__, callee.__name__
    return bool(callee._cache.want(name, signature, callee.targetctx.codegen()))


def compile_a_wanted_kernel() -> bool:
    """False if none is wanted, or other processes are at them all."""
    for path, name, signature in wanted():
        callee = kernel_named(name)
        with callee._cache.if_free() as is_free:
            if is_free:
                with suppress(OSError):
                    path.unlink()  # Whoever gets that far has taken it.
                    callee.compile_here(signature)
                    return True
    return False


def subroutine(function: Function, inline: bool = False) -> Function:
    """Compile a function that only kernels call. It is cached inside them.

    It can't allocate, and so counts no references, which costs more than a small fold's arithmetic.
    Callers write `count * 0` for 0, since a literal would have it compiled a second time.
    """
    return cast(Function, numba.njit(forceinline=inline, **_FOR_KERNELS_ONLY, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A subroutine whose many arrays would take longer to pass than it takes to run."""
    return subroutine(function, inline=True)


def fortran(library: str, name: str) -> Callable[[tuple[Any, ...]], None]:
    """A routine of SciPy's BLAS or LAPACK, for kernels to call with a tuple of its arguments.

    Unlike Numba's own wrappers it works in place on a part of a matrix. An array is passed as
    the address of its first element; a letter is given by its code.
    """
    symbol = f"glmserve_{name}"
    binding.add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointers = []
        for kind, value in zip(
            signature.args[0], cgutils.unpack_tuple(builder, values[0]), strict=True
        ):
            if isinstance(kind, types.Array):
                pointer = context.make_array(kind)(context, builder, value).data
            else:
                wanted = kind if isinstance(kind, types.Float) else types.int32
                number = context.cast(builder, value, kind, wanted)
                pointer = cgutils.alloca_once_value(builder, number)
            pointers.append(builder.bitcast(pointer, cgutils.voidptr_t))
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(pointers))
        builder.call(cgutils.get_or_insert_function(builder.module, shape, symbol), pointers)
        return context.get_dummy_value()

    def declare(_typing_context: Any, arguments: Any) -> Any:
        return types.void(arguments), generate

    return cast(Callable[[tuple[Any, ...]], None], intrinsic(declare))
