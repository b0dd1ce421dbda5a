"""Call a large kernel from another by its address, so that it isn't compiled a second time."""

from collections.abc import Callable
from typing import Any, cast

import numba
from numba import _dispatcher
from numba.core import cgutils, types
from numba.extending import intrinsic

_addresses: dict[tuple[Any, bytes], int] = {}


def address_of(kernel: Any, *arguments: Any) -> int:
    """For calls whose arguments have just the types of these. The kernel must return nothing."""
    # The fingerprint tells types apart much faster than `typeof`.
    if (key := (kernel, _dispatcher.compute_fingerprint(arguments))) not in _addresses:
        signature = tuple(map(numba.typeof, arguments))
        kernel.compile(signature)
        compiled = kernel.overloads[signature]
        _addresses[key] = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    return _addresses[key]


def _generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    convention, kinds = context.call_conv, tuple(signature.args[1])
    shape = convention.get_function_type(types.none, kinds)
    function = builder.inttoptr(values[0], shape.as_pointer())
    arguments = cgutils.unpack_tuple(builder, values[1])
    status, _ = convention.call_function(builder, function, types.none, kinds, arguments)
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return context.get_dummy_value()


def _declare(_context: Any, address: Any, arguments: Any) -> Any:
    return types.void(address, arguments), _generate


call_at = cast(Callable[[int, tuple[Any, ...]], None], intrinsic(_declare))
