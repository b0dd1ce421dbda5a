"""An approximate inverse of the Hessian, which also gives each weight's degrees of freedom.

It is exact for the features that the data determine well, and takes the others one by one: their
penalty outweighs their overlap.
"""

import numpy as np
from scipy.linalg import lapack, solve_triangular

from glmserve import spill
from glmserve.additive.basis import Basis
from glmserve.arrays import Floats, Ints

# A feature is solved for exactly if its data have at least this share of its prior's precision.
_WELL_DETERMINED = 0.5
# Multiplications that the exact part's Gram matrix may take, and limits on that part's size.
_GRAM_WORK, _FEWEST_EXACT, _MOST_EXACT = 6e8, 150, 400
# The Gram matrix is kept until this share of its curvature, or of the features it needs, is off.
_STALE = 0.2
# A feature is strong if its data have this many times its prior's precision. One that was not
# may grow to the second figure before the Gram matrix is too coarse for it.
_STRONG, _OUTGROWN = 300.0, 1e4


class Preconditioner:
    """Features are centred, which takes the intercept out of the rest."""

    def __init__(self, basis: Basis, curvature: Floats, variances: Floats, bounded: Ints) -> None:
        self.curvature, self.bounded, sums = curvature, bounded, basis.sums(curvature)
        products = basis.products(curvature, sums=sums)
        self.totals = products[:, :1] + 1e-300
        self.means = products / self.totals
        squares = basis.products(curvature, squared=True, sums=sums)
        self.diagonal = np.maximum(squares - self.means * products, 1e-9 * squares)
        self.means[:, 0] = 0
        room = min(np.sqrt(_GRAM_WORK / basis.n_rows), basis.n_rows)
        room = np.clip(room, _FEWEST_EXACT, _MOST_EXACT)
        self.room = int(room / len(curvature) ** 0.4)
        self.exact = self.wanted(variances, _WELL_DETERMINED / 2)
        self._factorised: Floats = np.empty(0)
        self._is_strong = self._strength(variances)[self.exact] > _STRONG
        self.grams = [np.zeros((len(self.exact),) * 2, order="F") for _ in curvature]
        if len(self.exact):
            self._add_rows(basis)

    def _add_rows(self, basis: Basis) -> None:
        """Single precision is twice as quick, and its rounding is lost beside a weak feature's
        penalty. The products with the strong ones are taken in double precision."""
        means, strong = self.means[:, self.exact, None], np.flatnonzero(self._is_strong)
        across = np.zeros((len(self.grams), len(strong), len(self.exact)))
        for rows, block in basis.dense_blocks(self.exact):
            # Shares of the curvature can't overflow in single precision.
            roots = np.sqrt(self.curvature[:, rows] / self.totals)
            for output, gram in enumerate(self.grams):
                centred = block - means[output]
                centred *= roots[output]
                single = centred.astype(np.float32)
                gram += (single @ single.T).T
                across[output] += centred[strong] @ centred.T
        for gram, own, total in zip(self.grams, across, self.totals, strict=True):
            gram[strong], gram[:, strong] = own, own.T
            gram *= total

    def _strength(self, variances: Floats) -> Floats:
        """The data's precision over the prior's."""
        return np.asarray(self.diagonal.mean(axis=0) * variances)

    def wanted(self, variances: Floats, least: float = _WELL_DETERMINED) -> Ints:
        strength = self._strength(variances)
        strength[0] = 0
        strong = np.flatnonzero(strength > least)
        if len(strong) > self.room:
            strong = np.sort(strong[np.argsort(-strength[strong], kind="stable")[: self.room]])
        return np.union1d(strong, self.bounded) if len(self.bounded) else strong

    def suits(self, curvature: Floats, variances: Floats) -> bool:
        change = spill.summed(
            curvature.shape[1], lambda at: np.abs(curvature[:, at] - self.curvature[:, at]).sum()
        )
        if change > _STALE * curvature.sum():
            return False
        if (self._strength(variances)[self.exact[~self._is_strong]] > _OUTGROWN).any():
            return False
        wanted, is_exact = self.wanted(variances), np.zeros(len(variances), np.bool_)
        is_exact[self.exact] = True
        return bool(is_exact[wanted].sum() >= (1 - _STALE) * len(wanted))

    def factorise(self, variances: Floats) -> None:
        if np.array_equal(variances, self._factorised):
            return
        self._factorised, ratios = variances, self.diagonal * variances
        self.spreads = variances / (1 + ratios)
        self.freedom = ratios / (1 + ratios)
        """(outputs, features): the share of each weight that the data decide."""
        self.spreads[:, 0], self.freedom[:, 0] = 1 / self.totals[:, 0], 1
        self.roots, scale = [], np.sqrt(variances[self.exact])
        for output, gram in enumerate(self.grams if len(scale) else ()):
            matrix = gram * scale * scale[:, None]
            # The small share keeps repeated columns positive definite after rounding.
            matrix[np.diag_indices(len(scale))] = matrix.diagonal() * (1 + 1e-12) + 1
            triangle, _ = lapack.dpotrf(matrix, lower=1, overwrite_a=1)
            inverse, _ = lapack.dtrtri(triangle, lower=1, overwrite_c=1)
            left = np.einsum("ij,ij->j", inverse, inverse)
            self.freedom[output, self.exact] = np.clip(1 - left, 1e-9 * left, 1)
            self.roots.append(inverse * scale)

    def __call__(self, gradient: Floats) -> Floats:
        centred = gradient - self.means * gradient[:, :1]
        step = centred * self.spreads
        for output, root in enumerate(self.roots):
            step[output, self.exact] = (root @ centred[output, self.exact]) @ root
        step[:, 0] -= np.vecdot(self.means, step)
        if len(step) > 1 and not len(self.bounded):
            # Only differences between classes count, so at the optimum the weights sum to 0.
            step -= step.mean(axis=0)
        return np.asarray(step)


class WithinBounds:
    """The preconditioner's own model says which weights end at a bound. They are then held."""

    def __init__(self, free: Preconditioner, descent: Floats, low: Floats, high: Floats) -> None:
        from scipy.optimize import lsq_linear

        self.free, self.low, self.high, bounded = free, low, high, free.bounded
        unbounded, places = free(descent), np.searchsorted(free.exact, bounded)
        forces = np.zeros_like(descent)
        self.held: list[tuple[Ints, Floats]] = []
        for output, root in enumerate(free.roots):
            covariance = root[:, places].T @ root[:, places]
            scale = np.sqrt(covariance.diagonal())
            triangle = np.linalg.cholesky(covariance / scale / scale[:, None])
            whiten = solve_triangular(triangle, np.eye(len(scale)), lower=True)
            aim = unbounded[output, bounded] / scale
            unit = np.abs(aim).max() or 1.0
            least, most = low[output] / scale / unit, high[output] / scale / unit
            room = least, np.maximum(most, np.nextafter(least, np.inf))
            best = lsq_linear(whiten, whiten @ aim / unit, room, "bvls", tol=1e-14)
            forces[output, bounded] = whiten.T @ (whiten @ (best.x * unit - aim)) / scale
            held = np.flatnonzero(best.active_mask)
            self.held.append((bounded[held], np.linalg.inv(covariance[np.ix_(held, held)])))
            ends = np.where(best.active_mask < 0, low[output], high[output])
            unbounded[output, bounded] = np.where(best.active_mask, ends, best.x * unit * scale)
        self.start = free(descent + forces)
        self.start[:, bounded] = unbounded[:, bounded]

    def __call__(self, gradient: Floats) -> Floats:
        step, forces = self.free(gradient), np.zeros_like(gradient)
        for output, (held, precision) in enumerate(self.held):
            forces[output, held] = precision @ step[output, held]
        step = self.free(gradient - forces)
        for output, (held, _) in enumerate(self.held):
            step[output, held] = 0
        return step

    def cut_short(self, step: Floats, descent: Floats) -> Floats:
        """As far from the start towards this step as the bounds allow, if that leads down."""
        start, onward = self.start[:, self.free.bounded], (step - self.start)[:, self.free.bounded]
        room = np.where(onward > 0, self.high, self.low) - start
        share = np.min(room[onward != 0] / onward[onward != 0], initial=1.0)
        step = self.start + max(share, 0) * (step - self.start)
        return step if np.vdot(descent, step) > 0 else self.start
