"""Passes over the rows of a design. Indicators are given by the columns that are 1 in each row."""

import numpy as np

from glmserve.arrays import Floats, Ints
from glmserve.glm.kernels.compiler import inlined, kernel, subroutine
from glmserve.glm.kernels.tiles import correlate_many

# What `centre_and_summarise` records for each segment and column.
SUM, SQUARES, GAP_WEIGHT = range(3)
_SAMPLE = 9
# Rows that a product takes at a time, so that they stay in the cache.
RUN = 512


@kernel
def deal(values: Floats, places: Ints, out: Floats) -> None:
    """out[places] = values, for unsigned places, without NumPy's checks."""
    for row in range(len(values)):
        out[places[row]] = values[row]


@subroutine
def _typical(column: Floats, sample: Floats) -> float:
    """The median of a few spread-out values: near the bulk, whatever one outlier does."""
    size = row = 0
    while row < len(column) and size < _SAMPLE:
        value = column[row]
        if value != value:
            row += 1
            continue
        place = size
        while place > 0 and sample[place - 1] > value:
            sample[place] = sample[place - 1]
            place -= 1
        sample[place] = value
        size += 1
        row += max(1, len(column) // _SAMPLE)
    return float(sample[size // 2]) if size else 0.0


@kernel
def centre_and_summarise(
    dense: Floats, first: int, last: int, edges: Ints, weights: Floats, shift: Floats, out: Floats
) -> None:
    """Shift some columns in place, and describe each segment of them. Gaps stay NaN."""
    sample = np.empty(_SAMPLE)
    for j in range(first, last):
        centre = shift[j] = _typical(dense[j], sample)
        for segment in range(len(edges) - 1):
            values = dense[j, edges[segment] : edges[segment + 1]]
            row_weights = weights[edges[segment] : edges[segment + 1]]
            total = squares = gap_weight = 0.0
            for i in range(len(values)):
                value = values[i] = values[i] - centre
                known = value if value == value else 0.0
                total += row_weights[i] * known
                squares += row_weights[i] * known * known
                gap_weight += 0.0 if value == value else row_weights[i]
            out[SUM, segment, j] = total
            out[SQUARES, segment, j] = squares
            out[GAP_WEIGHT, segment, j] = gap_weight


@kernel
def round_columns(dense: Floats, bits: Ints, out: Floats, sizes: Floats, size_bits: Ints) -> None:
    """Divided by its largest size, a column in any unit fits single precision.

    The bits are the same arrays seen as integers: their order is the same, and their maximum
    vectorises. If `out` is empty, only the sizes are found.
    """
    for j in range(len(dense)):
        largest = 1 << 56  # about 1e-303
        for row in range(dense.shape[1]):
            largest = max(largest, bits[j, row] & ((1 << 63) - 1))
        size_bits[j] = largest
        inverse = 1 / sizes[j]
        for row in range(out.shape[1]):
            out[j, row] = dense[j, row] * inverse


@kernel
def add_indicators(starts: Ints, columns: Ints, weights: Floats, out: Floats) -> None:
    """out[k, row] += the sum of weights[column, k] over the row's indicators."""
    width = weights.shape[1]
    total = np.empty(width)
    for row in range(out.shape[1]):
        for k in range(width):
            total[k] = out[k, row]
        for entry in range(starts[row], starts[row + 1]):
            column = np.uint32(columns[np.uint64(entry)])
            for k in range(width):
                total[k] += weights[column, k]
        for k in range(width):
            out[k, row] = total[k]


@kernel
def sum_by_indicator(starts: Ints, columns: Ints, values: Floats, out: Floats) -> None:
    """out[column, k] += the sum of values[k, row] over the rows that have the indicator."""
    width = values.shape[0]
    of_row = np.empty(width)
    for row in range(values.shape[1]):
        for k in range(width):
            of_row[k] = values[k, row]
        for entry in range(starts[row], starts[row + 1]):
            column = np.uint32(columns[np.uint64(entry)])
            for k in range(width):
                out[column, k] += of_row[k]


@kernel
def count_pairs(starts: Ints, columns: Ints, weights: Floats, out: Floats) -> None:
    """Add each row's weight to out[a, b] for each two of its indicators, half of it where a = b.

    The moments are then out + out.T.
    """
    for row in range(len(weights)):
        weight = weights[row]
        present = columns[starts[row] : starts[row + 1]]
        for a in range(len(present)):
            line = np.uint32(present[a])
            out[line, line] += 0.5 * weight
            for b in range(a):
                out[line, np.uint32(present[b])] += weight


@subroutine
def weigh_part(
    values: Floats, first: int, last: int, edges: Ints, shares: Floats, weights: Floats,
    held_out: Floats,
) -> None:  # fmt: skip
    """Multiply values[output, row − first] by its segment's share and by its weight, if any.

    Where the share is zero, first add the weighted values' squares and fourth powers to `held_out`.
    """
    for segment in range(len(edges) - 1):
        start, stop = max(edges[segment], first), min(edges[segment + 1], last)
        if start >= stop:
            continue
        row_weights, share = weights[start:stop], shares[segment]
        for output in range(len(values)):
            part = values[output, start - first : stop - first]
            if share == 0:
                squares = fourths = 0.0
                for i in range(len(part)):
                    value = part[i] * (row_weights[i] if len(weights) else 1.0)
                    squares += value * value
                    fourths += (value * value) * (value * value)
                    # A held-out row may have overflowed, and zero times that is not zero.
                    part[i] = 0.0
                held_out[0] += squares
                held_out[1] += fourths
            elif len(weights):
                for i in range(len(part)):
                    part[i] *= share * row_weights[i]
            else:
                for i in range(len(part)):
                    part[i] *= share


@kernel
def weigh_rows(
    values: Floats, first: int, edges: Ints, shares: Floats, weights: Floats, held_out: Floats
) -> None:
    """`weigh_part` for each model k of values[k, output, row]."""
    last = first + values.shape[2]
    for k in range(len(values)):
        weigh_part(values[k], first, last, edges, shares[k], weights, held_out[k])


@inlined
def four_from(first: int, matrix: Floats) -> tuple[int, int, int, int]:
    """The numbers of four rows. The last is repeated if there are fewer."""
    last = len(matrix) - 1
    return first, min(first + 1, last), min(first + 2, last), min(first + 3, last)


@kernel
def correlate_columns(dense: Floats, vectors: Floats, factor: float, out: Floats) -> None:
    """out += factor · vectors @ denseᵀ, for a few short vectors. `out` has three spare columns."""
    for j in range(0, len(dense), 4):
        correlate_many(out, j, vectors, dense, four_from(j, dense), 0, dense.shape[1], factor)


@kernel
def lines_of_runs(count: int, like: Floats) -> Floats:
    """Scratch memory for `count` runs, each of which starts a line of the cache.

    They lie a little apart, and so don't compete for the same places in it.
    """
    flat = np.empty(count * (RUN + 16) + 16, like.dtype)
    first = -np.int64(flat.ctypes.data) % 64 // flat.itemsize
    return flat[first : first + count * (RUN + 16)].reshape(count, RUN + 16)


@kernel
def dense_moments(dense: Floats, first: int, last: int, roots: Floats) -> Floats:
    """ZᵀWZ over some rows. `roots` are those of their weights, or are empty."""
    width = len(dense)
    sums, out = np.zeros((width, width + 3)), np.empty((width, width))
    rooted = lines_of_runs(width, dense)
    for start in range(first, last, RUN):
        length, scales = min(RUN, last - start), roots[start - first :]
        for j in range(width):
            values, line = dense[j, start : start + length], rooted[j]
            for row in range(length):
                line[row] = values[row] * scales[row] if len(roots) else values[row]
        for j in range(0, width, 4):
            correlate_many(sums, j, rooted[: j + 4], rooted, four_from(j, dense), 0, length, 1)
    for j in range(width):
        for k in range(j, width):
            out[j, k] = out[k, j] = sums[j, k]
    return out
