"""The row that may bend a fit most, from what the fit has worked out already."""

from collections.abc import Iterator

import numpy as np

from glmserve import spill
from glmserve.arrays import Floats
from glmserve.features.blocks import DenseBlock
from glmserve.glm.data import TrainingData
from glmserve.glm.kernels.rows import SQUARES
from glmserve.glm.survival import SurvivalData
from glmserve.training.classical.search import Trial
from glmserve.training.doubts.losses import is_much_worse, survival_losses
from glmserve.training.fit import Suspect

# A row with less of a column's squares can't halve its slope.
_LEVERAGE = 0.25
_MOST_COLUMNS = 200
_SWAY = 5


def find_suspect(trial: Trial, target: str, eta: Floats, held_out: Floats | None) -> Suspect | None:
    """Both etas are in the design's order. None, unless the others' loss may be much lower."""
    objective, base = trial.objective, trial.features.base
    family, weights = objective.family, objective.row_weights
    both = _losses_and_slopes(objective.data, eta)
    losses, slopes = (spill.each(np.multiply, by_row, weights) for by_row in both)
    # What a row costs the others is its residual times how far it pulls its own prediction. That
    # is at least what an average leverage gives, and about what leaving out its fold shows.
    costs = losses * min(objective.n_features / objective.n_rows, 0.5)
    if held_out is not None:
        for at in spill.blocks(len(costs)):
            pulls = (held_out[:, at] - eta[:, at]) * slopes[:, at]
            np.fmax(costs[at], pulls.sum(axis=0), out=costs[at])
    row = int(costs.argmax())
    cost, row = max([(float(costs[row]), row), *_extreme_values(trial, eta, slopes)])
    own, mean = _null_losses(objective.data, row)
    null = mean * weights.sum() - own * weights[row]
    rest = losses.sum() - losses[row]
    if not (null > 0 and is_much_worse(rest / null, max(rest - 2 * cost, 0) / null)):
        return None
    numeric = [block for block in base.blocks if type(block) is DenseBlock]
    squares = base.summary[SQUARES].sum(axis=0)[1:]
    shares = np.nan_to_num(np.square(base.design.dense[1 : len(numeric) + 1, row]) / squares)
    is_target = not numeric or (not family.is_classifier and own / (null + own) > shares.max())
    return Suspect(
        int(trial.rows.index[row]), target if is_target else numeric[shares.argmax()].columns[0]
    )


def _losses_and_slopes(data: TrainingData, eta: Floats) -> tuple[Floats, Floats]:
    if isinstance(data, SurvivalData):
        return survival_losses(data.all_risk_sets, eta[0]), data.all_risk_sets.at(eta).slopes()
    slopes = spill.each(lambda y, own: data.family.slope(y, own.copy()), data.y, eta)
    return spill.each(data.family.deviance, data.y, eta), slopes


def _null_losses(data: TrainingData, row: int) -> tuple[float, float]:
    """One row's, and the mean."""
    if isinstance(data, SurvivalData):
        losses = survival_losses(data.all_risk_sets, data.hazards(None).eta)
        return float(losses[row]), data.all_risk_sets.mean(losses).item()
    own = data.family.deviance(data.y[[row]], data.eta(None, slice(row, row + 1)))
    return float(own[0]), data.null_deviance


def _curvature(data: TrainingData, eta: Floats) -> Floats:
    if isinstance(data, SurvivalData):
        return data.all_risk_sets.at(eta).expected

    def diagonal(y: Floats, eta: Floats) -> Floats:
        own, shared = data.family.curvature_parts(y, eta)
        return own if shared is None else own - np.square(shared)

    return spill.each(diagonal, data.y, eta)


def _extreme_values(trial: Trial, eta: Floats, slopes: Floats) -> Iterator[tuple[float, int]]:
    """Rows that hold much of a column's squares, with what its slope would gain without them.

    A penalty may have silenced such a column in every fold, and then no prediction shows it.
    """
    objective, base = trial.objective, trial.features.base
    squares, even = base.summary[SQUARES][:, 1:], objective.segment_weights[:, None]
    even = even / even.sum()
    excess = np.nan_to_num((squares / squares.sum(axis=0) - even) / (1 - even), nan=1).max(axis=0)
    columns = np.flatnonzero((excess > _LEVERAGE) & squares.any(axis=0))
    if not len(columns):
        return
    curvature = spill.each(np.multiply, _curvature(objective.data, eta), objective.row_weights)
    # One wild prediction in a fold can also choose a lambda that silences every column.
    last = np.nan_to_num(trial.curve.by_fold[:, -1])
    sways_lambda = (
        len(trial.grid.lambdas) > 1 and len(last) > 1 and last.max() > _SWAY * last.min() > 0
    )
    for column in columns[np.argsort(-excess[columns])[:_MOST_COLUMNS]].tolist():
        x = base.design.dense[1 + column]
        row = int(np.abs(x).argmax())
        others = x - (x.sum() - x[row]) / (len(x) - 1)
        others[row] = 0
        if x[row] ** 2 > _LEVERAGE * (x @ x):
            if sways_lambda and x[row] ** 2 > _SWAY * (others @ others):
                yield np.inf, row
                return
            gain = np.square(slopes @ others) / (curvature @ np.square(others))
            # The penalty forgoes some of that with the row too.
            forgone = np.square(slopes @ x) / (curvature @ np.square(x))
            yield float(np.nan_to_num(gain - forgone).sum()), row
