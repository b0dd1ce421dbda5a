"""Vector instructions for kernels, as LLVM's portable code, and an exponential made of them."""

import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba.core import cgutils, codegen, types
from numba.extending import intrinsic

HAS_WIDE_REGISTERS = "+avx512f" in codegen.get_host_cpu_features()
_REGISTER_BYTES = 64 if HAS_WIDE_REGISTERS else 32
# The first has so few bits that its multiples are exact.
_LN2_PARTS = 0.693359375, -2.1219444005469058e-4
# An instruction without flags would get the kernel's, which let sums be reordered.
_FLAGS = ("contract",)
INDEX, LANE = ir.IntType(64), ir.IntType(32)


def _bytes(number: Any) -> int:
    return 4 if isinstance(number, ir.FloatType) else 8


class Lanes:
    """Emits instructions on several numbers of one type at a time."""

    def __init__(self, builder: Any, number: Any) -> None:
        self.builder, self.number, self.most = builder, number, _REGISTER_BYTES // _bytes(number)

    def _address(self, line: Any, at: Any, width: int) -> Any:
        wanted = ir.VectorType(line.type.pointee, width).as_pointer()
        return self.builder.bitcast(self.builder.gep(line, [at]), wanted)

    def converted(self, values: Any, number: Any) -> Any:
        have, wanted = values.type.element, ir.VectorType(number, values.type.count)
        if have == number:
            return values
        widen = _bytes(number) > _bytes(have)
        return (self.builder.fpext if widen else self.builder.fptrunc)(values, wanted)

    def load(self, line: Any, at: Any, width: int) -> Any:
        return self.converted(
            self.builder.load(self._address(line, at, width), align=4), self.number
        )

    def store(self, values: Any, line: Any, at: Any) -> None:
        address = self._address(line, at, values.type.count)
        self.builder.store(self.converted(values, line.type.pointee), address, align=4)

    def picked(self, values: Any, places: list[int], others: Any = None) -> Any:
        mask = ir.Constant(ir.VectorType(LANE, len(places)), places)
        return self.builder.shuffle_vector(values, others or values, mask)

    def multiply_add(self, a: Any, b: Any, c: Any) -> Any:
        return self.builder.fadd(self.builder.fmul(a, b, flags=_FLAGS), c, flags=_FLAGS)

    def along(self, span: Any, step: Callable[[Any, int], None], halve: Callable[[], None]) -> None:
        """`step(at, width)` by whole registers, then by a half of one, and so on down to a lane."""
        builder, width, (start, stop) = self.builder, self.most, span
        length = builder.sub(stop, start)

        def end_of(width: int) -> Any:
            return builder.add(start, builder.and_(length, INDEX(-width)))

        with cgutils.for_range_slice(builder, start, end_of(width), INDEX(width)) as (at, _):
            step(at, width)
        while width := width // 2:
            halve()
            with builder.if_then(cgutils.is_true(builder, builder.and_(length, INDEX(width)))):
                step(end_of(2 * width), width)


def _exponential(lanes: Lanes, x: Any) -> Any:
    """2ⁿ · exp(x − n · ln 2) for the nearest whole n, the second factor by its Taylor series."""
    builder, is_single = lanes.builder, _bytes(lanes.number) == 4
    format_ = np.finfo(np.float32 if is_single else np.float64)
    bits, bias = ir.VectorType(ir.IntType(format_.bits), x.type.count), format_.maxexp - 1

    def each(value: float, kind: Any = x.type) -> Any:
        return kind([value] * kind.count)

    limit = math.floor((bias - 1) * math.log(2))
    for beyond, end in (("<", each(-limit)), (">", each(limit))):
        x = builder.select(builder.fcmp_ordered(beyond, x, end), end, x)
    # Adding this rounds to a whole number, and leaves 2ⁿ's exponent in the last bits.
    rounder = each(1.5 * 2.0**format_.nmant + bias)
    rounded = lanes.multiply_add(x, each(1 / math.log(2)), rounder)
    whole = builder.fsub(rounded, rounder, flags=_FLAGS)
    for part in _LN2_PARTS:
        x = lanes.multiply_add(whole, each(-part), x)
    series = each(1 / math.factorial(degree := 7 if is_single else 13))
    for power in reversed(range(degree)):
        series = lanes.multiply_add(series, x, each(1 / math.factorial(power)))
    scale = builder.shl(builder.bitcast(rounded, bits), each(int(format_.nmant), bits))
    return builder.fmul(series, builder.bitcast(scale, x.type))


def _declare_exponentiate(_context: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(values)(context, builder, arguments[0])
        lanes = Lanes(builder, context.get_data_type(values.dtype))

        def step(at: Any, width: int) -> None:
            lanes.store(_exponential(lanes, lanes.load(array.data, at, width)), array.data, at)

        lanes.along((INDEX(0), array.nitems), step, lambda: None)
        return context.get_dummy_value()

    return (types.void(values), generate) if values.is_c_contig else None


exponentiate = cast(Callable[[Any], None], intrinsic(_declare_exponentiate))
"""In place. It stops short of overflow and underflow. Without AVX-512, NumPy's is scalar."""
