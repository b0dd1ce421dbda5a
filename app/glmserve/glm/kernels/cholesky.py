"""An upper Cholesky factor, in the corner of a square array, that gains and loses columns.

To Fortran, which reads arrays by columns, the same memory is a lower factor.
"""

import math

from glmserve.arrays import Floats, Ints
from glmserve.glm.kernels.compiler import LOWER, fortran, inlined, subroutine
from glmserve.glm.kernels.indirect import part
from glmserve.glm.kernels.tiles import combine_four, correlate_four
from glmserve.glm.kernels.vectors import dot

dpotrf = fortran("lapack", "dpotrf")
# Rows of the factor that stay in the cache while the vectors take turns, three at a time.
_PANEL = 16


@part
def _solve_forward(triangle: Floats, count: int, vectors: Floats) -> None:
    """Replace each vector v by R⁻ᵀv."""
    r, whole = triangle, count - count % 4
    for top in range(0, whole, _PANEL):
        for first in range(0, len(vectors), 3):
            v = vectors[first : first + 3]
            for a in range(top, min(top + _PANEL, whole), 4):
                b, c, d = a + 1, a + 2, a + 3
                over = 1 / r[a, a], 1 / r[b, b], 1 / r[c, c], 1 / r[d, d]
                for k in range(len(v)):
                    x = v[k, a] * over[0]
                    y = (v[k, b] - x * r[a, b]) * over[1]
                    z = (v[k, c] - x * r[a, c] - y * r[b, c]) * over[2]
                    v[k, d] = (v[k, d] - x * r[a, d] - y * r[b, d] - z * r[c, d]) * over[3]
                    v[k, a], v[k, b], v[k, c] = x, y, z
                combine_four(v, a, v, r, (a, b, c, d), a + 4, count, -1.0)
    for k in range(len(vectors)):
        for a in range(whole, count):
            for b in range(whole, a):
                vectors[k, a] -= vectors[k, b] * r[b, a]
            vectors[k, a] /= r[a, a]


@part
def solve(triangle: Floats, count: int, vector: Floats) -> None:
    """Replace vector[0] by (RᵀR)⁻¹ vector[0]."""
    _solve_forward(triangle, count, vector)
    r, v, whole = triangle, vector[0], count - count % 4
    for a in range(count - 1, whole - 1, -1):
        for b in range(a + 1, count):
            v[a] -= r[a, b] * v[b]
        v[a] /= r[a, a]
    for a in range(whole - 4, -1, -4):
        b, c, d = a + 1, a + 2, a + 3
        over = 1 / r[a, a], 1 / r[b, b], 1 / r[c, c], 1 / r[d, d]
        correlate_four(v, a, v, r, (a, b, c, d), a + 4, count, -1.0)
        z = v[d] * over[3]
        y = (v[c] - z * r[c, d]) * over[2]
        x = (v[b] - z * r[b, d] - y * r[b, c]) * over[1]
        v[a] = (v[a] - z * r[a, d] - y * r[a, c] - x * r[a, b]) * over[0]
        v[b], v[c], v[d] = x, y, z


@inlined
def factorise(triangle: Floats, count: int, failure: Ints) -> bool:
    """Turn a matrix's upper triangle into its factor. False if it isn't positive definite."""
    dpotrf((LOWER, count, triangle, len(triangle), failure))
    return bool(failure[0] == 0)


@subroutine
def extend(triangle: Floats, first: int, columns: Floats) -> bool:
    """Add the matrix's columns from `first` on, given down to the diagonal, and overwritten.

    False if the matrix isn't positive definite.
    """
    _solve_forward(triangle, first, columns)
    for k in range(len(columns)):
        for above in range(k + 1):
            place = first + above
            rest = columns[k, place] - dot(columns[k, :place], columns[above])
            columns[k, place] = rest / columns[above, place] if above < k else math.sqrt(rest)
        if not columns[k, first + k] > 0:
            return False
    for a in range(first + len(columns)):
        for k in range(len(columns)):
            triangle[a, first + k] = columns[k, a]
    return True


@subroutine
def delete(triangle: Floats, count: int, gone: int) -> None:
    """Remove a column, and rotate the rows below it back into a triangle."""
    for i in range(gone + 1):
        line = triangle[i, gone:count]
        for j in range(len(line) - 1):
            line[j] = line[j + 1]
    for i in range(gone, count - 1):
        upper, lower = triangle[i, i : count - 1], triangle[i + 1, i:count]
        length = math.sqrt(upper[0] ** 2 + lower[1] ** 2)
        cosine, sine = upper[0] / length, lower[1] / length
        for j in range(len(upper)):
            above, below = upper[j], lower[j + 1]
            upper[j] = cosine * above + sine * below
            lower[j] = cosine * below - sine * above
