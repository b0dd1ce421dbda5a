"""Pass a named tuple of arrays to subroutines by its address.

Numba passes it as all of its scalars, which are hundreds here. Writing and optimising that code
would take as long as compiling the arithmetic.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba.core import cgutils, types
from numba.core.imputils import impl_ret_borrowed
from numba.core.types.containers import BaseNamedTuple
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    models,
    register_model,
)

Fields = TypeVar("Fields")


class _Lent(types.Type):
    def __init__(self, whole: Any) -> None:
        self.whole = whole
        super().__init__(f"lent({whole})")

    def field(self, name: str) -> Any:
        kind = self.whole[self.whole.fields.index(name)]
        return _Lent(kind) if isinstance(kind, BaseNamedTuple) else kind


@register_model(_Lent)
class _Address(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Lent) -> None:
        whole = manager.lookup(kind.whole)
        super().__init__(manager, kind, whole.get_value_type().as_pointer())
        self._size = _least_size(whole.get_value_type())

    def from_argument(self, builder: Any, value: Any) -> Any:
        """Told that no array overlaps it, LLVM reads the fields before a loop and not in it."""
        value.attributes.add("noalias")
        value.attributes.align, value.attributes.dereferenceable = 8, self._size
        return value


def _least_size(kind: Any) -> int:
    if hasattr(kind, "elements"):
        return sum(map(_least_size, kind.elements))
    return max(getattr(kind, "width", 64) // 8, 1)


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _Lent

    def generic_resolve(self, lent: _Lent, name: str) -> Any:
        return lent.field(name) if name in lent.whole.fields else None


@lower_getattr_generic(_Lent)  # type: ignore[untyped-decorator]
def _read(context: Any, builder: Any, lent: _Lent, address: Any, name: str) -> Any:
    place, kind = lent.whole.fields.index(name), lent.field(name)
    field = cgutils.gep_inbounds(builder, address, 0, place)
    if isinstance(kind, _Lent):
        return field
    return impl_ret_borrowed(context, builder, kind, builder.load(field))


def _declare(_context: Any, whole: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        assert not context.enable_nrt, "A kernel would free the arrays once it had lent them."
        return cgutils.alloca_once_value(builder, values[0])

    return _Lent(whole)(whole), generate


lend = cast(Callable[[Fields], Fields], intrinsic(_declare))
"""For a subroutine, until it returns. The fields are read by name, and can't be unpacked."""
