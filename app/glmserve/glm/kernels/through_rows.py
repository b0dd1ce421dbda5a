"""What `hessian.py` gives, where there is no matrix, and the passes of a wide problem."""

import math
from typing import Any

import numpy as np

from glmserve.arrays import Floats, Ints
from glmserve.glm.kernels.compiler import (
    LOWER,
    PLAIN,
    TRANSPOSED,
    fortran,
    inlined,
    kernel,
    subroutine,
)
from glmserve.glm.kernels.curvature import Curvature, Features, mean_curvature, new_terms
from glmserve.glm.kernels.indirect import rare_part
from glmserve.glm.kernels.state import Terms, Workspace
from glmserve.glm.kernels.tiles import combine_four, correlate_four
from glmserve.glm.kernels.vectors import add_scaled, dot, fill, four_of

sgemm = fortran("blas", "sgemm")
ssyrk = fortran("blas", "ssyrk")
# Rows of a triangle in one matrix product.
_STRIP = 64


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
            four = four_of(columns[:count], term)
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
        four = four_of(terms.columns[:count], term)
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


@rare_part
def multiply(
    curvature: Curvature, fold: int, step: Floats, moved: Ints, wanted: Ints, work: Workspace
) -> None:
    base, by_row, shared = curvature.base, curvature.by_row, curvature.shared
    features, eta, slopes = curvature.features, work.eta, work.slopes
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
    add_coupling(curvature.order, curvature.coupling[fold], 1.0, eta[0], slopes[0])
    correlate(features, fold, base, slopes, wanted, work.columns, work.terms)


@subroutine
def write_feature(curvature: Curvature, fold: int, i: int, out: Floats) -> None:
    """Set `out` to the values of coordinate i's feature."""
    features = curvature.features
    fill(out, features.constant[fold, i])
    for entry in range(features.starts[fold, i], features.starts[fold, i + 1]):
        add_scaled(out, features.values[entry], curvature.base[features.columns[entry]])


@rare_part
def write_triangle(
    curvature: Curvature, fold: int, chosen: Ints, out: Floats, work: Workspace
) -> None:
    """By matrix products in single precision."""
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


@rare_part
def write_columns(
    curvature: Curvature, fold: int, chosen: Ints, added: Ints, out: Floats, work: Workspace
) -> None:
    base, by_row, features = curvature.base, curvature.by_row, curvature.features
    values, weighted = work.features, work.weighted[: len(added)]
    for k in range(len(added)):
        write_feature(curvature, fold, added[k], values[k])
    for output in range(by_row.shape[1]):
        for k in range(len(added)):
            own = features.output[fold, added[k]]
            _weigh_pair(curvature, fold, own, output, values[k], weighted[k])
            add_coupling(curvature.order, curvature.coupling[fold], 1.0, values[k], weighted[k])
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
