"""The correlation filters and PCA. Each fold learns them from its own training rows."""

from dataclasses import replace

import numpy as np

from glmserve import spill
from glmserve.arrays import Bools, Floats, Ints
from glmserve.features.blocks import DenseBlock
from glmserve.features.scaling import NO_TERM, ScaledFeatures
from glmserve.glm.kernels.maps import Maps
from glmserve.glm.objective import keep_features
from glmserve.schemas.spec import PcaGroup


def _protected(features: ScaledFeatures, keep: list[str]) -> Bools:
    by_term = [all(column in keep for column in term.columns) for term in features.base.blocks]
    protected: Bools = np.array([*by_term, False])[features.term]
    protected[0] = True
    return protected


def target_correlations(features: ScaledFeatures, target: Floats, is_category: bool) -> Floats:
    """(folds, features): absolute correlations; with classes, the correlation ratio."""
    objective = features.objective
    if is_category:
        classes = spill.distinct(target)[:, None]
        values = spill.each(lambda own: np.asarray(classes == own, float), target)
    else:
        values = (target - np.median(target))[None]
    sums = objective.mean_products(values)
    covariances, means = objective.from_base(sums, objective.all_folds), sums[:, :, :1]
    if is_category:
        divisors = means
    else:
        by_row = spill.each(
            lambda own, weights: own * own * weights, values[0], objective.row_weights
        )
        squares = objective.shares @ np.add.reduceat(by_row, objective.data.design.edges[:-1])
        divisors = squares[:, None, None] - np.square(means)
    explained = (np.square(covariances) / np.maximum(divisors, 1e-300)).sum(axis=1)
    correlations: Floats = np.sqrt(explained) / objective.spread
    return correlations


def without_weak(
    features: ScaledFeatures, correlations: Floats, least: float, keep: list[str]
) -> ScaledFeatures:
    weak = (correlations < least) & ~_protected(features, keep)
    return features.dropping(weak, f"Its correlation with the target is below {least:g}.").compact()


def without_correlated(features: ScaledFeatures, most: float, keep: list[str]) -> ScaledFeatures:
    objective, protected = features.objective, _protected(features, keep)
    # Ties go by name, so that the order of the columns doesn't matter.
    name_order = np.argsort(np.argsort(features.names))
    dropped = np.zeros_like(features.in_use)
    for fold in range(objective.n_folds):
        correlations = objective.gram(fold)
        correlations /= objective.spread[fold]
        correlations /= objective.spread[fold][:, None]
        np.abs(correlations, out=correlations)
        np.fill_diagonal(correlations, 0)
        correlations[0] = correlations[:, 0] = 0
        crowding = np.where(protected, -1, correlations.sum(axis=1).round(9))
        rank = np.argsort(np.lexsort([name_order, crowding]))
        dropped[fold] = ((correlations > most) & (rank[:, None] > rank)).any(axis=1) & ~protected
    reason = f"Its correlation with another feature is above {most:g}."
    return features.dropping(dropped, reason).compact()


def _loadings(features: ScaledFeatures, members: Ints, count: int) -> tuple[Floats, Floats]:
    """(folds, components, members), and the components' variances."""
    group = features.objective.selecting(np.concatenate([[0], members]))
    variances, vectors = np.linalg.eigh([group.gram(fold)[1:, 1:] for fold in range(group.n_folds)])
    variances, vectors = (
        variances[:, ::-1][:, :count],
        vectors.transpose(0, 2, 1)[:, ::-1][:, :count],
    )
    # The largest loading is made positive; of equal ones, that of the first column named.
    largest = np.abs(vectors).round(9).argmax(axis=2)[..., None]
    return vectors * np.sign(np.take_along_axis(vectors, largest, axis=2)), variances


def with_components(features: ScaledFeatures, group: PcaGroup) -> ScaledFeatures:
    """The group's columns, as far as they are still features, replaced by their components."""
    objective, terms = features.objective, features.base.blocks
    place = {
        features.names[feature]: feature
        for feature, term in enumerate(features.term.tolist())
        if term != NO_TERM and isinstance(terms[term], DenseBlock)
    }
    members = np.array([place[name] for name in group.columns if name in place], np.int64)
    count = min(group.components, len(members))
    if count == 0:
        return features
    loadings, variances = _loadings(features, members, count)
    own, maps = keep_features(objective.maps, members), objective.maps
    values = own.values[:, None] * np.repeat(loadings, np.diff(own.starts), axis=2)
    flat = variances <= 1e-13 * variances[:, :1]
    unbounded = np.full(variances.shape, np.inf)
    objective = replace(
        objective,
        maps=Maps(
            np.append(maps.starts, maps.starts[-1] + len(own.columns) * np.arange(1, count + 1)),
            np.append(maps.columns, np.tile(own.columns, count)),
            np.hstack([maps.values, values.reshape(objective.n_folds, -1)]),
            np.hstack([maps.constant, np.einsum("fcm,fm->fc", loadings, own.constant)]),
        ),
        spread=np.hstack([objective.spread, np.sqrt(np.abs(variances))]),
        levels=np.hstack([objective.levels, np.zeros_like(variances)]),
        factor=np.append(objective.factor, np.ones(count)),
        lower=np.hstack([objective.lower, -unbounded]),
        upper=np.hstack([objective.upper, unbounded]),
    )
    names = [f"pc{number}({','.join(group.columns)})" for number in range(1, count + 1)]
    term = np.append(features.term, np.full(count, NO_TERM))
    grown = replace(features, objective=objective, names=features.names + names, term=term)
    gone = np.hstack([np.zeros_like(features.in_use), flat])
    gone[:, members] = True
    return replace(grown.dropping(gone, ""), reasons=features.reasons).compact()
