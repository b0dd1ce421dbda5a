"""Products with a `Curvature`, and its entries."""

from glmserve.arrays import Floats, Ints
from glmserve.glm.kernels import through_rows
from glmserve.glm.kernels.compiler import inlined
from glmserve.glm.kernels.curvature import Curvature
from glmserve.glm.kernels.indirect import part
from glmserve.glm.kernels.state import Workspace
from glmserve.glm.kernels.tiles import combine_four, correlate_four
from glmserve.glm.kernels.vectors import fill, four_of


@part
def multiply(
    curvature: Curvature, fold: int, step: Floats, moved: Ints, wanted: Ints, work: Workspace
) -> None:
    """Set work.columns[0, a] to entry wanted[a] of the Hessian times a step within `moved`."""
    matrix, out = curvature.matrix, work.columns[0]
    if matrix.size == 0:
        through_rows.multiply(curvature, fold, step, moved, wanted, work)
    elif len(moved) * 3 < len(wanted) * 2:
        whole, scales = work.scratch, work.terms.sums[0]
        fill(whole, 0.0)
        for a in range(0, len(moved), 4):
            for k in range(4):
                scales[k] = step[moved[a + k]] if a + k < len(moved) else 0.0
            combine_four(scales, 0, whole, matrix[fold], four_of(moved, a), 0, len(step), 1)
        for a in range(len(wanted)):
            out[a] = whole[wanted[a]]
    else:
        for a in range(0, len(wanted), 4):
            out[a] = out[a + 1] = out[a + 2] = out[a + 3] = 0.0
            correlate_four(out, a, step, matrix[fold], four_of(wanted, a), 0, len(step), 1)


@inlined
def write_triangle(
    curvature: Curvature, fold: int, chosen: Ints, out: Floats, work: Workspace
) -> None:
    """Set out[a, b] to the Hessian at chosen[a], chosen[b], for a <= b."""
    if curvature.matrix.size == 0:
        through_rows.write_triangle(curvature, fold, chosen, out, work)
        return
    for a in range(len(chosen)):
        line, whole, others = out[a, a:], curvature.matrix[fold, chosen[a]], chosen[a:]
        for b in range(len(others)):
            line[b] = whole[others[b]]


@inlined
def write_columns(
    curvature: Curvature, fold: int, chosen: Ints, added: Ints, out: Floats, work: Workspace
) -> None:
    """Set out[k, a] to the Hessian at chosen[a], added[k]."""
    if curvature.matrix.size == 0:
        through_rows.write_columns(curvature, fold, chosen, added, out, work)
        return
    for k in range(len(added)):
        whole = curvature.matrix[fold, added[k]]
        for a in range(len(chosen)):
            out[k, a] = whole[chosen[a]]
