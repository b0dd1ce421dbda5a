"""The Hessian of half the mean deviance, as a matrix or, when wide, through the rows.

Coordinates are numbered as the fold that watches them has them.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from glmserve.arrays import Floats, Ints
from glmserve.glm.kernels.compiler import fortran, inlined, kernel, subroutine
from glmserve.glm.kernels.state import COLUMNS_AT_ONCE, Terms, Workspace
from glmserve.glm.kernels.tiles import combine_four, correlate_four
from glmserve.glm.kernels.vectors import add_scaled, dot, fill

sgemm = fortran("blas", "sgemm")
ssyrk = fortran("blas", "ssyrk")
LOWER, PLAIN, TRANSPOSED = (ord(letter) for letter in "LNT")
# Rows of a triangle in one matrix product.
_STRIP = 64


class Features(NamedTuple):
    """As `Maps`, but of each fold's own coordinates. The terms of all folds are in one list."""

    starts: Ints
    """(folds, coordinates + 1)"""
    columns: Ints
    values: Floats
    constant: Floats
    output: Ints
    """(folds, coordinates): the one whose linear predictor a coordinate weighs its feature in."""


_NO_NUMBERS: Any = np.empty((0, 0), np.uint32)
NO_FEATURES = Features(_NO_NUMBERS, _NO_NUMBERS.ravel(), np.empty(0), np.empty((0, 0)), _NO_NUMBERS)


class Curvature(NamedTuple):
    matrix: Floats
    """(folds, coordinates, coordinates), or empty when the other fields stand for it."""
    base: Floats
    """(base columns, rows)"""
    by_row: Floats
    """(folds, outputs, rows): each row's weighted curvature, 0 when it is held out."""
    shared: Floats
    """Likewise, or empty for one output. Between outputs a and b, the curvature is −s[a] · s[b]."""
    features: Features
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


@kernel
def new_terms(features: Features) -> Terms:
    size = features.starts.shape[1]
    for starts in features.starts:
        size = max(size, np.int64(starts[-1]) - np.int64(starts[0]))
    size += 4
    lists = np.empty((3, size), np.uint32)
    return Terms(lists[0], lists[1], lists[2], np.empty(size), np.empty((COLUMNS_AT_ONCE, 4)))


@subroutine
def _list_terms(
    features: Features, fold: int, output: int, chosen: Ints, terms: Terms
) -> tuple[int, int]:
    """Of one output's chosen coordinates: the number of those, and of their terms.

    The first term is the column of ones.
    """
    starts, outputs = features.starts[fold], features.output[fold]
    members, count = np.uint32(0), np.uint32(1)
    for place in range(len(chosen)):
        terms.members[members] = place
        members += np.uint32(outputs[chosen[place]] == output)
    for member in range(members):
        place = terms.members[member]
        for entry in range(starts[chosen[place]], starts[chosen[place] + np.uint32(1)]):
            terms.owners[count], terms.columns[count] = place, features.columns[entry]
            terms.scales[count] = features.values[entry]
            count += np.uint32(1)
    terms.columns[0] = 0
    return int(np.int64(members)), int(np.int64(count))


@inlined
def _four(numbers: Ints, first: int) -> tuple[int, int, int, int]:
    """The last is repeated if there are fewer."""
    last = len(numbers) - 1
    b, c, d = min(first + 1, last), min(first + 2, last), min(first + 3, last)
    return numbers[first], numbers[b], numbers[c], numbers[d]


@subroutine
def combine(
    features: Features,
    fold: int,
    base: Floats,
    weights: Floats,
    chosen: Ints,
    eta: Floats,
    terms: Terms,
) -> None:
    """Set eta[output, row] to the linear predictor of the chosen coordinates' weights."""
    scales, columns = terms.scales, terms.columns
    for output in range(len(eta)):
        members, listed = _list_terms(features, fold, output, chosen, terms)
        of_ones, count = 0.0, 1
        for member in range(members):
            i = chosen[terms.members[member]]
            of_ones += weights[i] * features.constant[fold, i]
        scales[0] = of_ones
        for term in range(1, listed):
            scale = scales[term] * weights[chosen[terms.owners[term]]]
            scales[count], columns[count] = scale, columns[term]
            count += scale != 0
        scales[count] = scales[count + 1] = scales[count + 2] = 0.0
        fill(eta[output], 0.0)
        for term in range(0, count, 4):
            four = _four(columns[:count], term)
            combine_four(scales, term, eta[output], base, four, 0, eta.shape[1], 1)


@subroutine
def _correlate_output(
    features: Features, fold: int, base: Floats, vectors: Floats, output: int, chosen: Ints,
    out: Floats, terms: Terms,
) -> None:  # fmt: skip
    """Set out[k, a] to the product of vectors[k] with the feature of chosen[a], in one output."""
    members, count = _list_terms(features, fold, output, chosen, terms)
    sums = terms.sums
    for term in range(0, count, 4):
        for k in range(len(vectors)):
            sums[k, 0] = sums[k, 1] = sums[k, 2] = sums[k, 3] = 0.0
        four = _four(terms.columns[:count], term)
        correlate_four(sums, 0, vectors, base, four, 0, base.shape[1], 1)
        for member in range(members if term == 0 else 0):
            place = terms.members[member]
            constant = features.constant[fold, chosen[place]]
            for k in range(len(vectors)):
                out[k, place] = constant * sums[k, 0]
        for own in range(max(term, 1), min(term + 4, count)):
            for k in range(len(vectors)):
                out[k, terms.owners[own]] += terms.scales[own] * sums[k, own - term]


@subroutine
def correlate(
    features: Features,
    fold: int,
    base: Floats,
    by_row: Floats,
    chosen: Ints,
    out: Floats,
    terms: Terms,
) -> None:
    """Set out[0, a] to the product of the feature of chosen[a] with by_row[its output]."""
    for output in range(len(by_row)):
        _correlate_output(
            features, fold, base, by_row[output : output + 1], output, chosen, out, terms
        )


@inlined
def mean_curvature(curvature: Curvature, fold: int) -> float:
    """Of a training row: the Hessian's entry for the first intercept."""
    if curvature.matrix.size:
        return float(curvature.matrix[fold, 0, 0])
    return dot(curvature.by_row[fold, 0], curvature.base[0])


@subroutine
def _weigh_pair(
    curvature: Curvature, fold: int, a: int, b: int, change: Floats, slopes: Floats
) -> None:
    """What a change of output a's linear predictor adds to each row's own slope in output b."""
    own, shared = curvature.by_row[fold, a], curvature.shared[fold]
    if a == b:
        for row in range(len(change)):
            slopes[row] = own[row] * change[row]
    else:
        for row in range(len(change)):
            slopes[row] = -shared[a, row] * shared[b, row] * change[row]


@inlined
def bend(curvature: Curvature, fold: int, output: int, change: Floats, slopes: Floats) -> None:
    """Set slopes[each output, row] to what a change of one output's linear predictor adds."""
    for other in range(len(slopes)):
        _weigh_pair(curvature, fold, output, other, change, slopes[other])
    add_coupling(curvature.order, curvature.coupling[fold], 1.0, change, slopes[0])


@subroutine
def multiply(
    curvature: Curvature, fold: int, step: Floats, moved: Ints, wanted: Ints, work: Workspace
) -> None:
    """Set work.columns[0, a] to entry wanted[a] of the Hessian times a step within `moved`."""
    matrix, base, by_row, shared, features, order, coupling = curvature
    out, eta, slopes = work.columns[0], work.eta, work.slopes
    if matrix.size == 0:
        combine(features, fold, base, step, moved, eta, work.terms)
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
        correlate(features, fold, base, slopes, wanted, work.columns, work.terms)
    elif len(moved) * 3 < len(wanted) * 2:
        whole, scales = work.scratch, work.terms.sums[0]
        fill(whole, 0.0)
        for a in range(0, len(moved), 4):
            for k in range(4):
                scales[k] = step[moved[a + k]] if a + k < len(moved) else 0.0
            combine_four(scales, 0, whole, matrix[fold], _four(moved, a), 0, len(step), 1)
        for a in range(len(wanted)):
            out[a] = whole[wanted[a]]
    else:
        for a in range(0, len(wanted), 4):
            out[a] = out[a + 1] = out[a + 2] = out[a + 3] = 0.0
            correlate_four(out, a, step, matrix[fold], _four(wanted, a), 0, len(step), 1)


@subroutine
def write_feature(curvature: Curvature, fold: int, i: int, out: Floats) -> None:
    """Set `out` to the values of coordinate i's feature."""
    starts, columns, values, constant, _ = curvature.features
    fill(out, constant[fold, i])
    for entry in range(starts[fold, i], starts[fold, i + 1]):
        add_scaled(out, values[entry], curvature.base[columns[entry]])


@inlined
def _write_rounded(
    curvature: Curvature, fold: int, chosen: Ints, out: Floats, work: Workspace
) -> None:
    """`write_triangle` from the rows, by matrix products in single precision."""
    count, rows, outputs = len(chosen), len(work.values), curvature.features.output[fold]
    plain, weighted, products, sizes = work.rounded[0], work.rounded[1], work.products, work.scratch
    one, zero, values, stride = np.float32(1), np.float32(0), work.values, len(products)
    # Features and curvature are scaled to about 1, so that no unit leaves single precision.
    unit = mean_curvature(curvature, fold) + 1e-300
    if curvature.shared.size:
        # Between outputs, the Hessian is minus the product of one matrix with itself.
        for a in range(count):
            write_feature(curvature, fold, chosen[a], values)
            sizes[a] = math.sqrt(dot(values, values) * unit) + 1e-300
            inverse, shared = 1 / sizes[a], curvature.shared[fold, outputs[chosen[a]]]
            for row in range(rows):
                plain[a, row] = values[row] * shared[row] * inverse
        ssyrk((LOWER, TRANSPOSED, count, rows, one, plain, rows, zero, products, stride))
        for a in range(count):
            line, source, scale = out[a, a:count], products[a, a:], sizes[a:]
            for b in range(len(line)):
                line[b] = -source[b] * scale[b] * scale[0]
    for output in range(curvature.by_row.shape[1]):
        count = _list_terms(curvature.features, fold, output, chosen, work.terms)[0]
        places, own, inverse = work.terms.members, curvature.by_row[fold, output], 1 / unit
        for a in range(count):
            write_feature(curvature, fold, chosen[places[a]], values)
            sizes[a] = math.sqrt(dot(values, values) * unit) + 1e-300
            shrinking = math.sqrt(unit) / sizes[a]
            for row in range(rows):
                rounded = plain[a, row] = np.float32(values[row] * shrinking)
                weighted[a, row] = rounded * (own[row] * inverse)
            add_coupling(curvature.order, curvature.coupling[fold], inverse, plain[a], weighted[a])
        for top in range(0, count, _STRIP):
            height, width = min(_STRIP, count - top), count - top
            sgemm((TRANSPOSED, PLAIN, width, height, rows, one, weighted[top], rows, plain[top],
                   rows, zero, products[top, top:], stride))  # fmt: skip
        for a in range(count):
            line, source, scale, others = out[places[a]], products[a, a:], sizes[a:], places[a:]
            for b in range(count - a):
                line[others[b]] = source[b] * scale[b] * scale[0]


@subroutine
def write_triangle(
    curvature: Curvature, fold: int, chosen: Ints, out: Floats, work: Workspace
) -> None:
    """Set out[a, b] to the Hessian at chosen[a], chosen[b], for a <= b."""
    if curvature.matrix.size == 0:
        _write_rounded(curvature, fold, chosen, out, work)
        return
    for a in range(len(chosen)):
        line, whole, others = out[a, a:], curvature.matrix[fold, chosen[a]], chosen[a:]
        for b in range(len(others)):
            line[b] = whole[others[b]]


@subroutine
def write_columns(
    curvature: Curvature, fold: int, chosen: Ints, added: Ints, out: Floats, work: Workspace
) -> None:
    """Set out[k, a] to the Hessian at chosen[a], added[k]."""
    matrix, base, by_row, _, features, order, coupling = curvature
    if matrix.size:
        for k in range(len(added)):
            whole = matrix[fold, added[k]]
            for a in range(len(chosen)):
                out[k, a] = whole[chosen[a]]
        return
    values, weighted = work.features, work.weighted[: len(added)]
    for k in range(len(added)):
        write_feature(curvature, fold, added[k], values[k])
    for output in range(by_row.shape[1]):
        for k in range(len(added)):
            own = features.output[fold, added[k]]
            _weigh_pair(curvature, fold, own, output, values[k], weighted[k])
            add_coupling(order, coupling[fold], 1.0, values[k], weighted[k])
        _correlate_output(features, fold, base, weighted, output, chosen, out, work.terms)


@kernel
def predict_watched(curvature: Curvature, folds: Ints, counts: Ints, weights: Floats) -> Floats:
    """eta[k, output, row], from the first counts[f] of weights[f], where f is folds[k]."""
    eta = np.empty((len(folds), curvature.by_row.shape[1], curvature.by_row.shape[2]))
    features = curvature.features
    every: Any = np.empty(weights.shape[1], np.uint32)
    for i in range(len(every)):
        every[i] = i
    terms = new_terms(features)
    for k in range(len(folds)):
        f = folds[k]
        combine(features, f, curvature.base, weights[f], every[: counts[f]], eta[k], terms)
    return eta


@kernel
def correlate_watched(
    curvature: Curvature, folds: Ints, counts: Ints, slopes: Floats, out: Floats
) -> None:
    """Set the first counts[f] of out[f] to the gradient that slopes[k] give."""
    features = curvature.features
    every: Any = np.empty(out.shape[1], np.uint32)
    for i in range(len(every)):
        every[i] = i
    terms = new_terms(features)
    for k in range(len(folds)):
        f = folds[k]
        correlate(features, f, curvature.base, slopes[k], every[: counts[f]], out[f : f + 1], terms)
