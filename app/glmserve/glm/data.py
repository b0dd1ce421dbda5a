"""The training rows, and every pass over them.

A pass takes weights of the base columns, works on one block of rows at a time, and combines the
blocks' results, which don't grow with the rows. `_reduce` and `_by_segment` run them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import compress
from operator import iadd
from typing import Any, Self, TypeAlias

import numpy as np

from glmserve import spill
from glmserve.arrays import Bools, Floats
from glmserve.glm.design import Design, lower_triangle
from glmserve.glm.kernels.rows import round_columns, weigh_rows
from glmserve.glm.threads import Threads
from glmserve.model.families import Family

OfBlock: TypeAlias = Callable[[slice], Floats]
OfRows: TypeAlias = Callable[[Floats, Floats], Floats]
"""Of the target and the linear predictors, as a family's deviance is."""

# Numbers in a block of linear predictors: it should stay in the cache.
_BLOCK = 57_000
NO_WEIGHTS = np.empty(0)


@dataclass(frozen=True)
class TrainingData:
    """Arrays by row are in the design's order.

    `shares` are (models, segments): what turns a weighted sum over rows into a training mean.
    """

    design: Design
    family: Family
    outputs: int
    y: Floats
    weights: Floats | None
    offset: Floats | None
    threads: Threads

    def _reduce(
        self,
        of_block: OfBlock,
        size: int,
        work: float,
        segments: Bools | None = None,
        combine: Callable[[Floats, Floats], Floats] = iadd,
    ) -> Floats:
        """`size` is the rows of a block, and `work` a rough count of the operations for a row."""
        design, threads = self.design, self.threads
        if segments is not None and not segments.all():
            runs = [design.segment(segment) for segment in segments.nonzero()[0].tolist()]
        elif design.n_rows <= size and work * design.n_rows < 1e6:
            return of_block(slice(0, design.n_rows))
        else:
            runs = threads.shares(design.n_rows, work * design.n_rows)
        parts = threads.map(
            lambda run: reduce(combine, map(of_block, design.blocks(size, run))),
            runs,
            work * sum(run.stop - run.start for run in runs),
        )
        return reduce(combine, parts)

    def _by_segment(self, of_block: OfBlock, work: float, size: int) -> list[Floats]:
        design = self.design
        return self.threads.map(
            lambda s: reduce(iadd, map(of_block, design.blocks(size, design.segment(s)))),
            range(len(design.sizes)),
            work * design.n_rows,
        )

    def _plan(self, base: Floats | None) -> tuple[int, float]:
        """`size` and `work` for a pass that takes linear predictors."""
        if base is None:
            return _BLOCK, 20
        count = base.size // base.shape[-1]
        # With few models, it is the block of the design that has to stay in the cache.
        cached = max(2048, _BLOCK * 2 // len(self.design.dense)) if count < 4 else _BLOCK
        return max(256, min(_BLOCK // count, cached)), count * (self.design.entries_per_row + 20)

    def eta(self, base: Floats | None, rows: slice) -> Floats:
        """The linear predictors (..., outputs, rows) of weights, or of the null model."""
        if base is None:
            eta = self.null_intercept[:, None].repeat(rows.stop - rows.start, axis=1)
        else:
            eta = self.design.times(base.reshape(-1, base.shape[-1]), rows)
            eta = eta.reshape(*base.shape[:-1], -1)
        return eta if self.offset is None else np.add(eta, self.offset[rows], out=eta)

    def etas(self, base: Floats, rows: slice) -> Iterator[tuple[slice, Floats]]:
        blocks = self.design.blocks(self._plan(base)[0], rows)
        return ((block, self.eta(base, block)) for block in blocks)

    def weigh(
        self, values: Floats, shares: Floats, first: int = 0, held_out: Floats | None = None
    ) -> Floats:
        """Multiply values (models, ..., rows) by the rows' parts in each model's training mean.

        `held_out` (models, 2) gains the sums of the others' squares and fourth powers, weighted.
        """
        flat = values.reshape(len(shares), -1, values.shape[-1])
        weights = NO_WEIGHTS if self.weights is None else self.weights
        sums = np.zeros((len(shares), 2)) if held_out is None else held_out
        weigh_rows(flat, first, self.design.edges, shares, weights, sums)
        return values

    @cached_property
    def row_weights(self) -> Floats:
        return spill.full(len(self.y), 1) if self.weights is None else self.weights

    @cached_property
    def segment_weights(self) -> Floats:
        return np.add.reduceat(self.row_weights, self.design.edges[:-1])

    @cached_property
    def null_intercept(self) -> Floats:
        """That of the null model, which has no features."""
        return self.family.null_intercept(self.y, self.weights, self.offset)

    @cached_property
    def null_base(self) -> Floats:
        weights = np.zeros((self.outputs, self.design.width))
        weights[:, 0] = self.null_intercept
        return weights

    def null_slope(self, rows: slice) -> Floats:
        return self.family.slope(self.y[rows], self.eta(None, rows))

    @cached_property
    def null_deviance(self) -> float:
        return float(self.mean(self.family.deviance, None))

    @cached_property
    def null_information(self) -> float:
        """A row's, on average over the rows and outputs."""
        traces = self.mean(lambda y, eta: np.trace(self.family.information(y, eta)), None)
        return float(traces / self.outputs)

    @cached_property
    def slope_size(self) -> float:
        """The scale of a gradient: the root mean square slope of the null model."""
        return float(np.sqrt(self.null_products[..., -1].sum() / self.segment_weights.sum())) or 1.0

    @cached_property
    def null_products(self) -> Floats:
        return self.products(self.null_slope)

    def products(self, values_of: OfBlock) -> Floats:
        """(segments, values, width + 1): the weighted products of some values by row with the
        base columns, and last with themselves."""

        def of_block(rows: slice) -> Floats:
            values = values_of(rows)
            weighted = values if self.weights is None else values * self.weights[rows]
            out = np.zeros((self.design.width + 1, len(values)))
            self.design.add_products(np.ascontiguousarray(weighted), rows, out)
            out[-1] = np.vecdot(weighted, values)
            return out.T

        return np.array(self._by_segment(of_block, 4 * self.design.entries_per_row, _BLOCK))

    @cached_property
    def moments(self) -> list[Floats]:
        """ZᵀWZ of each segment."""
        design, weights = self.design, self.weights
        return self._by_segment(
            lambda rows: design.moments(rows, None if weights is None else weights[rows]),
            design.entries_per_row**2,
            design.rows_for_moments,
        )

    @cached_property
    def all_moments(self) -> Floats:
        return reduce(iadd, self.moments[1:], self.moments[0].copy())

    def moments_of(self, segments: Bools) -> Floats:
        """ZᵀWZ over some segments. Not to be written to."""
        chosen = list(compress(self.moments, segments.tolist()))
        if 1 < len(chosen) == len(segments):
            return self.all_moments
        if 1 < len(chosen) == len(segments) - 1:
            # Subtracting is quick, but cancels the digits away if the segment holds an outlier.
            total, own = self.all_moments, self.moments[segments.argmin()]
            inexact = len(self.design.dense) if self.weights is None else len(total)
            if (own.diagonal() <= 0.99 * total.diagonal())[:inexact].all():
                return total - own
        return reduce(np.add, chosen)

    def slopes(self, eta: Floats, shares: Floats) -> Floats:
        """Of all rows, in each model: not yet weighed. May overwrite `eta`."""
        return self.family.slope(self.y, eta)

    def row_curvature(self, eta: Floats, shares: Floats) -> dict[str, Floats]:
        """Of all rows, in each model: by the fields of a `Curvature` that hold it."""
        own, shared = self.family.curvature_parts(self.y, eta)
        if shared is None:
            return {"by_row": self.weigh(np.ascontiguousarray(own), shares)}
        roots = np.sqrt(self.weigh(np.ones_like(eta[:, :1]), shares))
        return {"by_row": self.weigh(own - np.square(shared), shares), "shared": shared * roots}

    def gradient(self, base: Floats, shares: Floats) -> tuple[Floats, Floats]:
        """Of half the mean deviance, shaped as `base` is; and the held-out slopes' sums."""
        width, count = self.design.width, base.size // self.design.width

        def of_block(rows: slice) -> Floats:
            sums = np.zeros(width * count + 2 * len(shares))
            slopes = self.family.slope(self.y[rows], self.eta(base, rows))
            self.weigh(slopes, shares, rows.start, sums[width * count :].reshape(-1, 2))
            products = sums[: width * count].reshape(width, count)
            self.design.add_products(slopes.reshape(count, -1), rows, products)
            return sums

        sums = self._reduce(of_block, *self._plan(base))
        products = sums[: width * count].reshape(width, count).T
        return products.reshape(base.shape), sums[width * count :].reshape(-1, 2)

    def hessian(self, base: Floats, shares: Floats, expected: bool = False) -> Floats:
        """Of half the mean deviance: (models, outputs, outputs, width, width)."""
        design, family = self.design, self.family
        # The one output with itself, or each two different classes.
        left, right = lower_triangle(max(self.outputs - 1, 1))
        left = left + (self.outputs > 1)

        def of_block(rows: slice) -> Floats:
            eta = self.eta(base, rows)
            by_row = (family.information if expected else family.curvature)(self.y[rows], eta)
            by_pair = self.weigh(by_row, shares, rows.start)[:, left, right]
            return design.many_moments(rows, by_pair.reshape(-1, eta.shape[-1]))

        size = min(2 * design.rows_for_moments, 2_048 + 2**19 // len(left))
        work = len(base) * len(left) * design.entries_per_row**2
        found = self._reduce(of_block, size, work)
        found = found.reshape(len(base), -1, design.width, design.width)
        if self.outputs == 1:
            return found[:, None]
        hessian = np.zeros((len(base), self.outputs, self.outputs, design.width, design.width))
        hessian[:, left, right] = hessian[:, right, left] = found
        # Moving all classes alike changes nothing. Found from that, the diagonal keeps it exact.
        hessian[:, range(self.outputs), range(self.outputs)] = -hessian.sum(axis=2)
        return hessian

    def mean(self, of_rows: OfRows, base: Floats | None, segments: Bools | None = None) -> Floats:
        """The weighted mean of a function of each row, under some models."""
        total = self._reduce(
            lambda rows: of_rows(self.y[rows], self.eta(base, rows)) @ self.row_weights[rows],
            *self._plan(base),
            segments,
        )
        return np.asarray(total / self.segment_weights[... if segments is None else segments].sum())

    def largest(self, of_rows: OfRows, base: Floats) -> float:
        def of_block(rows: slice) -> Floats:
            return np.asarray(of_rows(self.y[rows], self.eta(base, rows)).max())

        return float(self._reduce(of_block, *self._plan(base), combine=np.maximum))

    def mean_deviance(self, base: Floats, segments: Bools) -> Floats:
        """Of weights (models, outputs, width). Under squared loss, the moments spare the pass."""
        if self.family.is_quadratic and self.design.sizes @ segments > self.design.width:
            quick = self.deviance_by_moments(base, segments, self.moments_of(segments))
            if quick is not None:
                return quick
        return self.mean(self.family.deviance, base, segments)

    def deviance_by_moments(self, base: Floats, segments: Bools, moments: Floats) -> Floats | None:
        """Under squared loss. All three may be stacks. None if that would be inexact."""
        change = base[..., 0, :] - self.null_base
        products = (segments @ self.null_products[:, 0])[..., None, :]
        along, null = change @ moments + 2 * products[..., :-1], products[..., -1]
        total = null + np.vecdot(change, along)
        # A near-perfect fit has lost its digits in that difference.
        is_exact = (total > 1e-7 * null).all()
        return (
            np.asarray(total / (segments @ self.segment_weights)[..., None]) if is_exact else None
        )

    def triangle(self, features_of: Callable[[Floats], Floats], base: Floats | None) -> Floats:
        """R of the QR of some features, with the null model's residual as a last column.

        Rows count by their part in the mean, times their information under `base` if it is given.
        """
        total = self.segment_weights.sum()

        def of_block(rows: slice) -> Floats:
            weights = self.row_weights[rows] / total
            if base is not None:
                weights *= self.family.information(self.y[rows], self.eta(base, rows))[0, 0]
            block = [features_of(self.design.dense_block(rows)), -self.null_slope(rows)[:1]]
            return np.asarray((np.vstack(block) * np.sqrt(weights)).T)

        def merged(*parts: Floats) -> Floats:
            return np.asarray(np.linalg.qr(np.vstack(parts), mode="r"))

        size = max(4 * self.design.width, 2**18 // self.design.width)
        return merged(self._reduce(of_block, size, 0, combine=merged))

    def column_sizes(self, rounded: Floats | None = None) -> Floats:
        """Each base column's largest absolute value. `rounded` gets the columns over their size."""
        dense, sizes = self.design.dense, np.ones(self.design.width)
        out = np.empty((len(dense), 0), np.float32) if rounded is None else rounded
        arrays: tuple[Any, ...] = dense, dense.view(np.int64), out, sizes, sizes.view(np.int64)
        self.threads.map(
            lambda part: round_columns(*(array[part] for array in arrays)),
            self.threads.shares(len(dense), 4 * dense.size),
            4 * dense.size,
        )
        return sizes

    def with_design(self, design: Design) -> Self:
        """For other columns of the same rows."""
        return replace(self, design=design)

    def in_single_precision(self) -> tuple["TrainingData", Floats]:
        """With each column divided by its size; and those sizes. For no indicators."""
        design = replace(self.design, dense=spill.empty(self.design.dense.shape, np.float32))
        offset = None if self.offset is None else spill.kept(self.offset.astype(np.float32))
        rounded = replace(
            self, design=design, y=spill.kept(self.y.astype(np.float32)), offset=offset
        )
        return rounded, self.column_sizes(design.dense)
