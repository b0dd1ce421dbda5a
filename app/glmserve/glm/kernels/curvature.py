"""The Hessian of half the mean deviance, as a matrix or, when wide, through the rows.

Coordinate i is the weight of feature i % features in output i // features.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from glmserve.arrays import Floats, Ints
from glmserve.glm.kernels.compiler import fortran, inlined, kernel, subroutine
from glmserve.glm.kernels.maps import Maps, add_feature
from glmserve.glm.kernels.state import BLAS_PAYS, Workspace
from glmserve.glm.kernels.vectors import dot, fill

sgemm = fortran("blas", "sgemm")
LOWER, PLAIN, TRANSPOSED, RIGHT = (ord(letter) for letter in "LNTR")
_Four: TypeAlias = tuple[float, float, float, float]
_Columns: TypeAlias = tuple[int, int, int, int]


class Curvature(NamedTuple):
    matrix: Floats
    """(folds, coordinates, coordinates), or empty when the other fields stand for it."""
    base: Floats
    """(base columns, rows)"""
    by_row: Floats
    """(folds, outputs, rows): each row's weighted curvature, 0 when it is held out."""
    shared: Floats
    """Likewise, or empty for one output. Between outputs a and b, the curvature is −s[a] · s[b]."""
    maps: Maps
    order: Ints
    """The rows by descending time if risk sets couple them, or else empty."""
    coupling: Floats
    """(folds, 3, rows in that order): factors a, b and c. Row i and a row j before it have the
    further curvature −aᵢ bⱼ, and any two rows have cᵢ cⱼ."""


@subroutine
def add_coupling(
    order: Ints, coupling: Floats, scale: float, change: Floats, slopes: Floats
) -> None:
    """Add what a change of the other rows' linear predictors does to each row's slope."""
    earlier, later, centring = coupling[0], coupling[1], coupling[2]
    before = after = mean = 0.0
    for place in range(len(order)):
        row = np.uint64(order[place])
        slopes[row] -= scale * earlier[place] * before
        before += later[place] * change[row]
        mean += centring[place] * change[row]
    for place in range(len(order) - 1, -1, -1):
        row = np.uint64(order[place])
        slopes[row] += scale * (centring[place] * mean - later[place] * after)
        after += earlier[place] * change[row]


@subroutine
def _add_four(out: Floats, base: Floats, scales: _Four, columns: _Columns) -> None:
    a, b, c, d = base[columns[0]], base[columns[1]], base[columns[2]], base[columns[3]]
    for row in range(len(out)):
        out[row] += (
            scales[0] * a[row] + scales[1] * b[row] + scales[2] * c[row] + scales[3] * d[row]
        )


@subroutine
def combine(
    maps: Maps, fold: int, base: Floats, weights: Floats, chosen: Ints, eta: Floats
) -> None:
    """Set eta[output, row] to the linear predictor of the chosen coordinates' weights."""
    starts, columns, values, constant = maps
    features = constant.shape[1]
    for output in range(len(eta)):
        fill(eta[output], 0.0)
        # Four columns at a time, so that the sum is read and written less often.
        scales, waiting, count, of_ones = (0.0, 0.0, 0.0, 0.0), (0, 0, 0, 0), 0, 0.0
        for i in chosen:
            j = i - output * features
            if j < 0 or j >= features or weights[i] == 0:
                continue
            of_ones += weights[i] * constant[fold, j]
            for entry in range(starts[j], starts[j + 1]):
                scales = (weights[i] * values[fold, entry], scales[0], scales[1], scales[2])
                waiting = (columns[entry], waiting[0], waiting[1], waiting[2])
                count += 1
                if count == 4:
                    _add_four(eta[output], base, scales, waiting)
                    scales, count = (0.0, 0.0, 0.0, 0.0), 0
        scales = (of_ones, scales[0], scales[1], scales[2])
        _add_four(eta[output], base, scales, (count * 0, waiting[0], waiting[1], waiting[2]))


@subroutine
def _dot_four(by_row: Floats, base: Floats, columns: _Columns) -> _Four:
    a, b, c, d = base[columns[0]], base[columns[1]], base[columns[2]], base[columns[3]]
    with_a = with_b = with_c = with_d = 0.0
    for row in range(len(by_row)):
        with_a += a[row] * by_row[row]
        with_b += b[row] * by_row[row]
        with_c += c[row] * by_row[row]
        with_d += d[row] * by_row[row]
    return with_a, with_b, with_c, with_d


@subroutine
def correlate(
    maps: Maps, fold: int, base: Floats, by_row: Floats, chosen: Ints, out: Floats
) -> None:
    """Set out[i] to the product of coordinate i's feature with by_row[its output]."""
    starts, columns, values, constant = maps
    features = constant.shape[1]
    for output in range(len(by_row)):
        with_ones = dot(by_row[output], base[0])
        entries, owners, count = (0, 0, 0, 0), (0, 0, 0, 0), 0
        for i in chosen:
            j = i - output * features
            if j < 0 or j >= features:
                continue
            out[i] = constant[fold, j] * with_ones
            for entry in range(starts[j], starts[j + 1]):
                entries = (entry, entries[0], entries[1], entries[2])
                owners = (i, owners[0], owners[1], owners[2])
                count += 1
                if count == 4:
                    four = (
                        columns[entry],
                        columns[entries[1]],
                        columns[entries[2]],
                        columns[entries[3]],
                    )
                    products, count = _dot_four(by_row[output], base, four), 0
                    for k in range(4):
                        out[owners[k]] += values[fold, entries[k]] * products[k]
        for k in range(count):
            out[owners[k]] += values[fold, entries[k]] * dot(
                by_row[output], base[columns[entries[k]]]
            )


@inlined
def mean_curvature(curvature: Curvature, fold: int) -> float:
    """Of a training row: the Hessian's entry for the first intercept."""
    if curvature.matrix.size:
        return float(curvature.matrix[fold, 0, 0])
    return dot(curvature.by_row[fold, 0], curvature.base[0])


@subroutine
def _weigh_outputs(
    curvature: Curvature, fold: int, output: int, change: Floats, slopes: Floats
) -> None:
    own, shared = curvature.by_row[fold, output], curvature.shared[fold]
    for other in range(len(shared)):
        for row in range(len(change)):
            slopes[other, row] = -shared[other, row] * shared[output, row] * change[row]
    for row in range(len(change)):
        slopes[output, row] = own[row] * change[row]


@inlined
def bend(curvature: Curvature, fold: int, output: int, change: Floats, slopes: Floats) -> None:
    """Set slopes[each output, row] to what a change of one output's linear predictor adds."""
    _weigh_outputs(curvature, fold, output, change, slopes)
    add_coupling(curvature.order, curvature.coupling[fold], 1.0, change, slopes[0])


@subroutine
def multiply(
    curvature: Curvature, fold: int, step: Floats, moved: Ints, wanted: Ints, work: Workspace
) -> None:
    """Set work.scratch[wanted] to the Hessian times a step that is zero outside `moved`."""
    matrix, base, by_row, shared, maps, order, coupling = curvature
    out, eta, slopes = work.scratch, work.eta, work.slopes
    if matrix.size == 0:
        combine(maps, fold, base, step, moved, eta)
        total = work.values
        fill(total, 0.0)
        for a in range(len(eta)):
            for row in range(len(total)):
                slopes[a, row] = by_row[fold, a, row] * eta[a, row]
        for a in range(shared.shape[1]):
            for row in range(len(total)):
                total[row] += shared[fold, a, row] * eta[a, row]
        for a in range(shared.shape[1]):
            for row in range(len(total)):
                own = shared[fold, a, row]
                slopes[a, row] -= own * (total[row] - own * eta[a, row])
        add_coupling(order, coupling[fold], 1.0, eta[0], slopes[0])
        correlate(maps, fold, base, slopes, wanted, out)
    elif len(moved) * 3 < len(wanted) * 2:
        fill(out, 0.0)
        for i in moved:
            scale = step[i]
            for j in range(len(out)):
                out[j] += scale * matrix[fold, i, j]
    else:
        for i in wanted:
            product = 0.0
            for j in range(len(step)):
                product += matrix[fold, i, j] * step[j]
            out[i] = product


@subroutine
def write_feature(curvature: Curvature, fold: int, i: int, out: Floats) -> None:
    """Set `out` to the values of coordinate i's feature."""
    j = i % curvature.maps.constant.shape[1]
    fill(out, curvature.maps.constant[fold, j])
    add_feature(curvature.maps, fold, j, 1.0, curvature.base, out)


@subroutine
def _write_all(curvature: Curvature, fold: int, chosen: Ints, out: Floats, work: Workspace) -> None:
    """The upper triangle from the rows, a strip at a time, in single precision."""
    features, count, rows = curvature.maps.constant.shape[1], len(chosen), len(work.values)
    plain, weighted, strip, sizes = work.rounded[0], work.rounded[1], work.strip, work.scratch
    # Features and curvature are scaled to about 1, so that no unit leaves single precision.
    unit = mean_curvature(curvature, fold) + 1e-300
    for a in range(count):
        write_feature(curvature, fold, chosen[a], work.values)
        sizes[a] = math.sqrt(dot(work.values, work.values) * unit) + 1e-300
        inverse = math.sqrt(unit) / sizes[a]
        for row in range(rows):
            plain[a, row] = work.values[row] * inverse
    top, output = 0, -1
    while top < count:
        if chosen[top] // features != output:
            output, inverse = chosen[top] // features, 1 / unit
            fill(work.values, inverse)
            _weigh_outputs(curvature, fold, output, work.values, work.slopes)
            for b in range(top, count):
                weights = work.slopes[chosen[b] // features]
                for row in range(rows):
                    weighted[b, row] = plain[b, row] * weights[row]
                add_coupling(
                    curvature.order, curvature.coupling[fold], inverse, plain[b], weighted[b]
                )
        height = 1
        while height < min(len(strip), count - top) and chosen[top + height] // features == output:
            height += 1
        one, zero, width = np.float32(1), np.float32(0), count - top
        sgemm((TRANSPOSED, PLAIN, width, height, rows, one, weighted[top], rows, plain[top], rows,
               zero, strip, strip.shape[1]))  # fmt: skip
        for a in range(height):
            line, source, scale = out[top + a, top + a : count], strip[a, a:], sizes[top + a :]
            for b in range(len(line)):
                line[b] = source[b] * scale[b] * scale[0]
        top += height


@subroutine
def write_columns(
    curvature: Curvature, fold: int, chosen: Ints, first: int, out: Floats, work: Workspace
) -> None:
    """Set out[a, b] to the Hessian at chosen[a], chosen[b], for b >= first and a <= b."""
    matrix, count = curvature.matrix, len(chosen)
    if matrix.size:
        if count - first < BLAS_PAYS:
            for b in range(first, count):
                for a in range(b + 1):
                    out[a, b] = matrix[fold, chosen[b], chosen[a]]
        else:
            for a in range(count):
                line, source = out[a, max(a, first) : count], matrix[fold, chosen[a]]
                others = chosen[max(a, first) :]
                for b in range(len(line)):
                    line[b] = source[np.uint64(others[b])]
        return
    if first == 0 and count >= BLAS_PAYS:
        _write_all(curvature, fold, chosen, out, work)
        return
    maps, scratch = curvature.maps, work.scratch
    for b in range(first, count):
        write_feature(curvature, fold, chosen[b], work.values)
        bend(curvature, fold, chosen[b] // maps.constant.shape[1], work.values, work.slopes)
        correlate(maps, fold, curvature.base, work.slopes, chosen[: b + 1], scratch)
        for a in range(b + 1):
            out[a, b] = scratch[chosen[a]]


@kernel
def predict_watched(
    curvature: Curvature, folds: Ints, watched: Ints, counts: Ints, weights: Floats
) -> Floats:
    """eta[k, output, row], from the watched coordinates of weights[folds[k]]."""
    eta = np.empty((len(folds), curvature.by_row.shape[1], curvature.by_row.shape[2]))
    for k in range(len(folds)):
        f = folds[k]
        combine(curvature.maps, f, curvature.base, weights[f], watched[f, : counts[f]], eta[k])
    return eta


@kernel
def correlate_watched(
    curvature: Curvature, folds: Ints, watched: Ints, counts: Ints, slopes: Floats, out: Floats
) -> None:
    """Set the watched coordinates of out[folds[k]] to the gradient that slopes[k] give."""
    for k in range(len(folds)):
        f = folds[k]
        correlate(curvature.maps, f, curvature.base, slopes[k], watched[f, : counts[f]], out[f])
