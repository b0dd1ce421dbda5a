"""The passes of `tables` for several classes at once, which read the same positions.

Each row and each cell has a value for every class, side by side and padded to a multiple of LANES.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from glmserve.arrays import Floats
from glmserve.glm.kernels.compiler import inlined, kernel
from glmserve.glm.kernels.tables import Tables, between, pick

LANES = 4


@intrinsic  # type: ignore[untyped-decorator]
def _add_lanes(_typing: Any, target: Any, to: Any, scale: Any, source: Any, start: Any) -> Any:
    """target[to : to + LANES] += scale * source[start : start + LANES], as one instruction.
    Both arrays are taken as flat.

    Numba's own loops pay for their vectors only at some dozens of entries.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.VectorType(ir.DoubleType(), LANES)

        def address(place: int) -> Any:
            array = context.make_array(signature.args[place])(context, builder, values[place])
            return builder.bitcast(
                builder.gep(array.data, [values[place + 1]]), vector.as_pointer()
            )

        scales = ir.Constant(vector, ir.Undefined)
        for lane in range(LANES):
            scales = builder.insert_element(scales, values[2], cgutils.int32_t(lane))
        added = builder.fmul(scales, builder.load(address(3), align=8), flags=["contract"])
        total = builder.fadd(builder.load(address(0), align=8), added, flags=["contract"])
        builder.store(total, address(0), align=8)
        return context.get_dummy_value()

    return types.void(target, types.intp, types.float64, source, types.intp), generate


@inlined
def _move(to_rows: bool, table: Floats, cell: int, share: float, values: Floats, at: int) -> None:
    if to_rows:
        _add_lanes(values, at, share, table, cell)
    else:
        _add_lanes(table, cell, share, values, at)


@inlined
def _pass_term(
    tables: Tables,
    to_rows: bool,
    term: int,
    first: Floats,
    second: Floats,
    cells: Floats,
    values: Floats,
    size: int,
) -> None:
    a, b = tables.margins[term, 0], tables.margins[term, 1]
    down, across = tables.interpolates[a], b >= 0 and tables.interpolates[b]
    last, end = tables.slots[a] - 1 - down, tables.slots[b] - 1 - across
    width, start = size * (tables.slots[b] if b >= 0 else 1), size * tables.cell_starts[term]
    for row in range(len(first)):
        i, up = between(first[row], last)
        cell, at, right = start + np.int64(i) * width, row * size, 0.0
        if b >= 0:
            j, right = between(second[row], end)
            cell += np.int64(j) * size
        while True:  # A loop over a range takes longer to enter than to run.
            _move(to_rows, cells, cell, (1 - up) * (1 - right), values, at)
            if across:
                _move(to_rows, cells, cell + size, (1 - up) * right, values, at)
            if down:
                _move(to_rows, cells, cell + width, up * (1 - right), values, at)
            if down and across:
                _move(to_rows, cells, cell + width + size, up * right, values, at)
            cell, at = cell + LANES, at + LANES
            if at >= (row + 1) * size:
                break


@kernel
def pass_terms(
    tables: Tables, to_rows: bool, cells: Floats, first: int, last: int, row: int, values: Floats
) -> None:
    """Add some terms' cells to the values (rows, classes) from `row` on, or else the reverse."""
    count, size = values.shape
    picked = np.empty((2, count if len(tables.rows) else 0), np.float32)
    for term in range(first, last):
        a, b = tables.margins[term, 0], tables.margins[term, 1]
        one, other = (
            tables.positions[tables.lines[a]],
            tables.positions[tables.lines[b if b >= 0 else a]],
        )
        pick(one, tables.rows[row:], picked[0])
        pick(other, tables.rows[row:], picked[1])
        if len(tables.rows):
            one, other = picked[0], picked[1]
        else:
            one, other = one[row : row + count], other[row : row + count]
        if size == LANES:  # The compiler then does without the innermost loop.
            _pass_term(tables, to_rows, term, one, other, cells, values, size * 0 + LANES)
        else:
            _pass_term(tables, to_rows, term, one, other, cells, values, size)
