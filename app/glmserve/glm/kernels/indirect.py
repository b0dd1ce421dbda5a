"""Calls to code that is compiled and cached apart from its caller, and found at the first call.

So a job compiles no part that it doesn't reach, several cores can share one kernel, and a large
kernel isn't compiled again inside another.
"""

from functools import partial
from typing import Any, cast

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.types.containers import StarArgTuple
from numba.core.types.misc import unliteral
from numba.extending import intrinsic

from glmserve.glm.kernels.cache import KernelName
from glmserve.glm.kernels.compiler import Function, compile_soon, kernel, kernel_named

_RESULTS = {None: types.none, bool: types.boolean, int: types.int64}


def part(function: Function) -> Function:
    """A subroutine that most jobs reach. An idle core may compile it before the first call."""
    return by_address(kernel(function, is_part=True), is_usual=True)


def rare_part(function: Function) -> Function:
    return by_address(kernel(function, is_part=True))


def by_address(callee: Function, is_usual: bool = False) -> Function:
    """The way for a kernel to call another."""
    name, result = (callee.__module__, callee.__name__), _RESULTS[callee.__annotations__["return"]]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, kinds = context.call_conv, tuple(signature.args[0])
        shape = convention.get_function_type(result, kinds).as_pointer()
        function = builder.inttoptr(_remembered_address(context, builder, name, kinds), shape)
        arguments = cgutils.unpack_tuple(builder, values[0])
        status, answer = convention.call_function(builder, function, result, kinds, arguments)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return answer

    def declare(_context: Any, *arguments: Any) -> Any:
        kinds = tuple(map(unliteral, arguments))
        if is_usual:
            compile_soon(callee, kinds)
        return result(StarArgTuple(kinds)), generate

    return cast(Function, intrinsic(declare))


def _remembered_address(context: Any, builder: Any, name: KernelName, kinds: Any) -> Any:
    """Code that asks Python for it, once in a process."""
    memory = cgutils.add_global_variable(builder.module, ir.IntType(64), "address")
    memory.linkage, memory.initializer = "internal", memory.value_type(0)
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.load(memory))):
        python = context.get_python_api(builder)
        lock = python.gil_ensure()
        question = python.unserialize(python.serialize_object(partial(_address, name, kinds)))
        answer = python.call_function_objargs(question, [])
        python.decref(question)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, answer)):
            python.gil_release(lock)
            context.call_conv.return_exc(builder)
        builder.store(python.long_as_longlong(answer), memory)
        python.decref(answer)
        python.gil_release(lock)
    return builder.load(memory)


def _address(name: KernelName, kinds: Any) -> int:
    callee = kernel_named(name)
    if kinds not in callee.overloads:
        callee.compile(kinds)
    compiled = callee.overloads[kinds]
    assert compiled.signature.return_type == _RESULTS[callee.__annotations__["return"]]
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))
