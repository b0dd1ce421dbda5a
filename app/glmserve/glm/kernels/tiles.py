"""Products of a few vectors with four rows of a matrix, written as vector instructions.

BLAS copies its operands first, which for so thin a product takes longer than the arithmetic, and
it can't pick rows. Numba's own loops end in long scalar tails, and are slow to compile.

Both products take `(weights, first, vectors, matrix, rows, start, stop, factor)`. `vectors` is one
or several, and `weights` has a line for each, whose four places from `first` belong to the four
`rows`. The sums run from `start` to `stop`, in the precision of `vectors`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

from llvmlite import ir
from numba import typeof
from numba.core import cgutils, types
from numba.extending import intrinsic

from glmserve.glm.kernels.lanes import HAS_WIDE_REGISTERS, INDEX, LANE, Lanes

# With four rows, three vectors fill the 16 registers of AVX2, and six the 32 of AVX-512.
_FEW = (3, 2, 1)
_MANY = (6, *_FEW) if HAS_WIDE_REGISTERS else _FEW


def _combine(
    lanes: Lanes, weights: list[Any], vectors: list[Any], rows: list[Any], span: Any, factor: Any
) -> None:
    factor = lanes.converted(factor, lanes.number)
    scaled = [lanes.builder.fmul(lanes.load(line, INDEX(0), 4), factor) for line in weights]
    scales = [[lanes.picked(four, [m] * lanes.most) for four in scaled] for m in range(4)]

    def step(at: Any, width: int) -> None:
        sums = [lanes.load(vector, at, width) for vector in vectors]
        for row, of_row in zip(rows, scales, strict=True):
            values = lanes.load(row, at, width)
            narrow = (lanes.picked(scale, list(range(width))) for scale in of_row)
            sums = list(map(partial(lanes.multiply_add, values), narrow, sums))
        for total, vector in zip(sums, vectors, strict=True):
            lanes.store(total, vector, at)

    lanes.along(span, step, lambda: None)


def _correlate(
    lanes: Lanes, weights: list[Any], vectors: list[Any], rows: list[Any], span: Any, factor: Any
) -> None:
    builder, zeros = lanes.builder, ir.VectorType(lanes.number, lanes.most)(None)
    sums = [[cgutils.alloca_once_value(builder, zeros) for _ in rows] for _ in vectors]

    def step(at: Any, width: int) -> None:
        loaded = [lanes.load(vector, at, width) for vector in vectors]
        for m, row in enumerate(rows):
            values = lanes.load(row, at, width)
            for other, own in zip(loaded, sums, strict=True):
                builder.store(lanes.multiply_add(values, other, builder.load(own[m])), own[m])

    def halve() -> None:
        for own in sums:
            for m, values in enumerate([builder.load(total) for total in own]):
                places, half = list(range(values.type.count)), values.type.count // 2
                ends = lanes.picked(values, places[:half]), lanes.picked(values, places[half:])
                own[m] = cgutils.alloca_once_value(builder, builder.fadd(*ends))

    lanes.along(span, step, halve)
    for line, own in zip(weights, sums, strict=True):
        a, b, c, d = map(builder.load, own)
        four = lanes.picked(lanes.picked(a, [0, 1], b), [0, 1, 2, 3], lanes.picked(c, [0, 1], d))
        # The weights may be the more precise, and then stay so.
        exact = Lanes(builder, line.type.pointee)
        gain = builder.fmul(*(exact.converted(each, exact.number) for each in (four, factor)))
        exact.store(builder.fadd(exact.load(line, INDEX(0), 4), gain), line, INDEX(0))


def _tile(emit: Callable[..., None], sizes: tuple[int, ...]) -> Callable[..., None]:
    """It takes as many vectors together as the first of `sizes` that there are enough for."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kinds = signature.args

        def line(place: int, number: Any) -> Any:
            array = context.make_array(kinds[place])(context, builder, values[place])
            stride = builder.extract_value(array.strides, 0)
            return cgutils.pointer_add(builder, array.data, builder.mul(number, stride))

        rows = [line(3, row) for row in cgutils.unpack_tuple(builder, values[4])]
        lanes = Lanes(builder, context.get_data_type(kinds[2].dtype))
        factor = builder.insert_element(ir.VectorType(values[7].type, 1)(None), values[7], LANE(0))
        factors = lanes.picked(factor, [0] * 4)

        def some(first: Any, count: int) -> None:
            numbers = [builder.add(first, INDEX(k)) for k in range(count)]
            weights = [builder.gep(line(0, k), [values[1]]) for k in numbers]
            emit(lanes, weights, [line(2, k) for k in numbers], rows, values[5:7], factors)

        if kinds[2].ndim == 1:
            some(INDEX(0), 1)
            return context.get_dummy_value()
        shape = context.make_array(kinds[2])(context, builder, values[2]).shape
        count, done = builder.extract_value(shape, 0), INDEX(0)
        for size in sizes:
            whole = builder.sub(count, builder.urem(builder.sub(count, done), INDEX(size)))
            with cgutils.for_range_slice(builder, done, whole, INDEX(size)) as (first, _):
                some(first, size)
            done = whole
        return context.get_dummy_value()

    def declare(
        _context: Any, weights: Any, first: Any, vectors: Any, matrix: Any, rows: Any, start: Any,
        stop: Any, factor: Any,
    ) -> Any:  # fmt: skip
        index, four = types.int64, typeof((0, 0, 0, 0))
        return types.void(weights, index, vectors, matrix, four, index, index, types.f8), generate

    return cast(Callable[..., None], intrinsic(declare))


combine_four = _tile(_combine, _FEW)
"""vectors[k] += factor · Σₘ weights[k, first + m] · matrix[rows[m]]"""
correlate_four = _tile(_correlate, _FEW)
"""weights[k, first + m] += factor · vectors[k] · matrix[rows[m]]"""
combine_many, correlate_many = _tile(_combine, _MANY), _tile(_correlate, _MANY)
"""The same, for a dozen vectors or more. They take twice as long to compile."""
