"""One objective for each fold, on one base design.

Solvers minimise half of the public objective:

    mean deviance / 2 + λ · Σ factor · (r · |w| + (1 − r) · w² / 2)

Weights have the shape (..., outputs, features). Feature 0 is the intercept, and the others are
centred on their fold's training rows. The last fold trains on all rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from glmserve import spill
from glmserve.arrays import Bools, Floats, Ints
from glmserve.glm.data import TrainingData
from glmserve.glm.kernels import maps as kernels
from glmserve.glm.kernels.maps import Maps
from glmserve.glm.shape import is_wide
from glmserve.glm.threads import Threads
from glmserve.model.families import Family

# Under this many columns, a product with a segment's moments takes less time than its call.
_NARROW = 128


def entries_of(maps: Maps, features: Ints) -> tuple[Ints, Ints]:
    """The features' entries in one list, and where each one's start in it."""
    firsts = maps.starts[features]
    lengths = maps.starts[features + 1] - firsts
    starts = np.concatenate([[0], np.cumsum(lengths)])
    return starts, np.repeat(firsts - starts[:-1], lengths) + np.arange(starts[-1])


def keep_features(maps: Maps, kept: Ints) -> Maps:
    starts, entries = entries_of(maps, kept)
    values, constant = maps.values.take(entries, axis=1), maps.constant.take(kept, axis=1)
    return Maps(starts, maps.columns[entries], values, constant)


@dataclass(frozen=True)
class Objective:
    data: TrainingData
    trains_on: Bools
    """(folds, segments)"""
    maps: Maps
    spread: Floats
    """(folds, features): the standard deviation, or 1 for the intercept and a dropped feature."""
    levels: Floats
    """(folds, features): the mean that the feature has as the spec scales it."""
    factor: Floats
    """(features,): multiplies the penalty."""
    lower: Floats
    upper: Floats
    """(folds, features). Both are 0 where a fold drops the feature."""

    @cached_property
    def family(self) -> Family:
        return self.data.family

    @cached_property
    def outputs(self) -> int:
        return self.data.outputs

    @cached_property
    def n_rows(self) -> int:
        return self.data.design.n_rows

    @cached_property
    def width(self) -> int:
        return self.data.design.width

    @cached_property
    def threads(self) -> Threads:
        return self.data.threads

    @cached_property
    def y(self) -> Floats:
        return self.data.y

    @cached_property
    def row_weights(self) -> Floats:
        return self.data.row_weights

    @cached_property
    def segment_weights(self) -> Floats:
        return self.data.segment_weights

    @property
    def null_slope(self) -> Floats:
        return self.data.null_slope(self.data.design.all_rows)

    @cached_property
    def null_deviance(self) -> float:
        return self.data.null_deviance

    @cached_property
    def slope_size(self) -> float:
        return self.data.slope_size

    def segment(self, number: int) -> slice:
        return self.data.design.segment(number)

    @cached_property
    def n_folds(self) -> int:
        return len(self.trains_on)

    @cached_property
    def n_features(self) -> int:
        return len(self.factor)

    @cached_property
    def is_wide(self) -> bool:
        return is_wide(self.n_rows, self.width)

    @cached_property
    def in_use(self) -> Bools:
        """(folds, features)"""
        return np.asarray((self.lower != 0) | (self.upper != 0))

    @cached_property
    def is_bounded(self) -> bool:
        return bool((self.in_use & (np.isfinite(self.lower) | np.isfinite(self.upper))).any())

    @cached_property
    def all_folds(self) -> Ints:
        return np.arange(self.n_folds)

    @cached_property
    def shares(self) -> Floats:
        """(folds, segments): what turns a weighted sum over rows into a fold's training mean."""
        shares: Floats = self.trains_on / (self.trains_on @ self.segment_weights)[:, None]
        return shares

    def row_shares(self, folds: Ints) -> Floats:
        """(folds, rows): each row's part in a fold's training mean."""
        sizes = self.data.design.sizes
        return np.repeat(self.shares[folds], sizes, axis=1) * self.row_weights

    def by_coordinate(self, by_feature: Floats) -> Floats:
        """Repeat for each output."""
        return np.tile(by_feature, self.outputs) if self.outputs > 1 else by_feature

    def start(self) -> Floats:
        """(folds, outputs, features): the intercept-only model, or the nearest within bounds."""
        weights = np.zeros((self.n_folds, self.outputs, self.n_features))
        weights[:, :, 0] = self.data.null_intercept
        return np.clip(weights, self.lower[:, None], self.upper[:, None])

    def only(self, folds: int | slice) -> "Objective":
        one = np.atleast_1d(self.all_folds[folds])
        maps = self.maps._replace(values=self.maps.values[one], constant=self.maps.constant[one])
        names = "trains_on", "spread", "levels", "lower", "upper"
        return replace(self, maps=maps, **{name: getattr(self, name)[one] for name in names})

    def selecting(self, features: Ints) -> "Objective":
        """The objective on some features, the intercept first among them."""
        names = "spread", "levels", "factor", "lower", "upper"
        kept = {name: getattr(self, name).take(features, axis=-1) for name in names}
        return replace(self, maps=keep_features(self.maps, features), **kept)

    def keeping(self, features: Ints) -> "Objective":
        """As `selecting`, but a wide design also sheds the base columns that aren't needed."""
        if len(features) == self.n_features:
            return self
        part = self.selecting(features)
        if not self.is_wide:
            return part
        used, columns = np.unique(np.append(0, part.maps.columns), return_inverse=True)
        data = self.data.with_design(self.data.design.keeping(used))
        return replace(part, data=data, maps=part.maps._replace(columns=columns[1:]))

    def made_dense(self) -> "Objective":
        return replace(self, data=self.data.with_design(self.data.design.made_dense()))

    def in_single_precision(self) -> tuple["Objective", Floats]:
        """Good to six digits, with half the memory to read; and the base columns' sizes."""
        (data, sizes), maps = self.data.in_single_precision(), self.maps
        maps = maps._replace(values=maps.values * sizes[maps.columns])
        return replace(self, data=data, maps=maps), sizes

    def to_base(self, weights: Floats, folds: Ints) -> Floats:
        """Weights (folds, ..., features) as weights of the base columns."""
        flat = np.ascontiguousarray(weights).reshape(len(folds), -1, self.n_features)
        base = kernels.to_base(self.maps, folds, flat, self.width)
        return base.reshape(*weights.shape[:-1], -1)

    def from_base(self, sums: Floats, folds: Ints) -> Floats:
        """Products (folds, ..., base columns) as products with the features."""
        flat = np.ascontiguousarray(sums, np.float64).reshape(len(folds), -1, sums.shape[-1])
        return kernels.from_base(self.maps, folds, flat).reshape(*sums.shape[:-1], -1)

    def features(self, fold: int, base_columns: Floats | None = None) -> Floats:
        """(features, rows), of a block of the base columns or of all rows of a wide design."""
        starts, columns, values, constant = self.maps
        matrix = scipy.sparse.csr_array(
            (values[fold], columns, starts), shape=(self.n_features, self.width)
        )
        block: Floats = matrix @ (self.data.design.dense if base_columns is None else base_columns)
        block += constant[fold][:, None]
        return block

    def prepare_grams(self) -> None:
        """Take the shared sums now, with all threads, before threads ask for a fold each."""
        if not self.is_wide:
            self.data.moments_of(self.trains_on[-1])

    def gram(self, fold: int, out: Floats | None = None) -> Floats:
        """The mean products of the features over a fold's training rows."""
        shares = self.shares[fold]
        if out is None:
            out = np.empty((self.n_features, self.n_features))
        if self.is_wide:
            rooted = self.features(fold)
            rooted *= np.sqrt(self.row_shares(np.array([fold])))
            return np.matmul(rooted, rooted.T, out=out)
        moments = self.data.moments_of(self.trains_on[fold])
        kernels.feature_moments(
            self.maps, fold % self.n_folds, moments[None, None], shares.max(), out
        )
        return out

    @cached_property
    def null_gradient(self) -> Floats:
        """(folds, outputs, features): the gradient at the intercept-only model of all rows."""
        return self.from_base(self._fold_means(self.data.null_products), self.all_folds)

    def _fold_means(self, products: Floats) -> Floats:
        means = self.shares @ products.reshape(len(products), -1)
        return means.reshape(-1, *products.shape[1:])[..., :-1]

    def etas(self, base: Floats, rows: slice | None = None) -> Iterator[tuple[slice, Floats]]:
        """The linear predictors (..., outputs, rows) of base weights, a block of rows at a time."""
        return self.data.etas(base, rows or self.data.design.all_rows)

    def eta(self, base: Floats, rows: slice | None = None) -> Floats:
        rows = rows or self.data.design.all_rows
        return spill.by_blocks(
            rows.stop - rows.start,
            lambda at: self.data.eta(base, slice(rows.start + at.start, rows.start + at.stop)),
        )

    def gradient(self, weights: Floats, folds: Ints) -> tuple[Floats, Floats]:
        """At weights (folds, ..., outputs, features); and the held-out slopes' sums (folds, 2)."""
        sums, held_out = self.data.gradient(
            self.to_base(weights, folds), self.shares.take(folds, 0)
        )
        return self.from_base(sums, folds), held_out

    def hessian(self, weights: Floats, expected: bool = False) -> Floats:
        """The last fold's, at weights (outputs, features)."""
        last, out = self.all_folds[-1:], np.empty((weights.size, weights.size))
        base = self.data.hessian(self.to_base(weights[None], last), self.shares[last], expected)
        kernels.feature_moments(self.maps, self.n_folds - 1, base[0], 1.0, out)
        return out

    def triangle(self, used: Ints, base: Floats | None = None) -> Floats:
        """`TrainingData.triangle` of some features of the last fold."""
        return self.data.triangle(lambda block: self.features(-1, block)[used], base)

    def mean_deviance(self, weights: Floats, fold: int, segments: Bools | None = None) -> Floats:
        """Of a fold's weights (models, outputs, features), on its training rows or on others."""
        base = self.to_base(weights[None], self.all_folds[fold, None])[0]
        return self.data.mean_deviance(base, self.trains_on[fold] if segments is None else segments)

    def segment_deviances(self, weights: Floats, segments: Ints) -> Floats | None:
        """`mean_deviance` of each fold on one segment, if small moments give them all at once."""
        data = self.data
        if not self.family.is_quadratic or self.width >= min(data.design.sizes.min(), _NARROW):
            return None
        base = self.to_base(weights, self.all_folds[: len(segments)])
        chosen = segments[:, None] == np.arange(len(data.moments))
        return data.deviance_by_moments(base, chosen, np.array(data.moments)[segments])

    def mean_products(self, values: Floats) -> Floats:
        """(folds, len(values), width): of values by row with the base columns, in training."""
        return self._fold_means(self.data.products(lambda rows: values[:, rows]))

    def variances(self, base: "scipy.sparse.csr_array") -> Floats:
        """Over all rows, of some sums of the base columns: (sums, width)."""
        data, total = self.data, self.segment_weights.sum()
        if self.is_wide:
            values = base @ data.design.dense
            sums, squares = values @ data.row_weights, np.square(values) @ data.row_weights
        else:
            products = base @ data.all_moments
            sums, squares = products[:, 0], (products * base.toarray()).sum(axis=1)
        return np.asarray(np.maximum(squares / total - np.square(sums / total), 0))
