"""Whether a shuffled split flatters the model. The job is run again with the split in doubt."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from glmserve import spill
from glmserve.arrays import Floats, Ints
from glmserve.errors import FitFailed, InvalidInput
from glmserve.json_types import Notice
from glmserve.prediction.scorer import Scorer
from glmserve.schemas.report import Report
from glmserve.schemas.spec import Spec
from glmserve.table import Column, Table
from glmserve.training.assessment import assess
from glmserve.training.doubts.dependence import Dependence
from glmserve.training.doubts.losses import is_much_worse, null_loss, row_losses
from glmserve.training.fit import Fit
from glmserve.training.plan import Plan, make_plan
from glmserve.wording import quoted

_MOST_ROWS = 20_000
_SCORE_NAMES = {"r2": "R²", "pseudo_r2": "pseudo R²", "roc_auc": "ROC AUC"}
# Overconfidence raises the loss, but is not worth a warning while the score hardly shows it.
_LEAST_FALL = 0.02


@dataclass(frozen=True)
class _Run:
    plan: Plan
    fit: Fit
    report: Report

    @property
    def score(self) -> float:
        score: float | None = getattr(self.report.metrics, self.plan.family.headline_metrics[0])
        return np.nan if score is None else score

    def held_out_losses(self) -> Floats:
        """For every row of the table; NaN if the row was never held out."""
        plan, predictor = self.plan, self.fit.predictor
        losses = spill.full(plan.table.n_rows, np.nan)
        if (eta := self.fit.out_of_fold_eta) is not None:
            losses[plan.train] = row_losses(plan, predictor, plan.train, eta)
        eta = Scorer(predictor).linear(plan.table, plan.test)
        losses[plan.test] = row_losses(plan, predictor, plan.test, eta)
        return losses


def optimism_warnings(
    plan: Plan, fit: Fit, report: Report, method: Callable[[Plan], Fit]
) -> list[Notice]:
    spec, split, scores, baseline = plan.spec, plan.spec.split, report.metrics, report.baseline
    chosen = (split.test_column, split.group_column, split.time_column, spec.cv.fold_column)
    loss, null = scores.deviance or scores.log_loss, baseline.deviance or baseline.log_loss
    if not (split.shuffle and plan.folds and null) or any(chosen):
        return []
    if plan.family.has_risk_sets and fit.out_of_fold_eta is not None:
        loss = float(np.nanmean(row_losses(plan, fit.predictor, plan.train, fit.out_of_fold_eta)))
        null = null_loss(plan, plan.train)
    if not is_much_worse(1, share := (loss or 0) / null):
        return []
    shuffled, dependence = _Run(plan, fit, report), Dependence(plan, fit, share)
    found, entity, time = [], dependence.entity(), dependence.time()
    del dependence
    if entity:
        found += _tried(shuffled, entity, "group_column", method)
    # A file that is written entity by entity looks like a series.
    is_counter = time and time.type != "date" and time.name not in plan.features
    if time and time is not entity and not (found and is_counter):
        found += _tried(shuffled, time, "time_column", method)
    return found


def _tried(
    shuffled: _Run, column: Column, option: str, method: Callable[[Plan], Fit]
) -> list[Notice]:
    plan = shuffled.plan

    def run(table: Table, spec: Spec) -> _Run:
        spill.give_back_freed()
        other = make_plan(table, spec)
        fit = method(other)
        report = assess(other, fit.predictor, fit.train_eta, fit.out_of_fold_eta).evidence.report
        return _Run(other, fit, report)

    rows = _sample(plan, column, option == "group_column")
    table = plan.table if len(rows) == plan.table.n_rows else plan.table.take(rows)
    is_sample = len(rows) < len(plan.train) + len(plan.test)
    try:
        trial = run(table, _split_by(plan, column.name, option))
        if not _is_flattered(shuffled, rows, trial):
            return []
        # Fewer rows give a worse model under any split.
        if is_sample and not _is_flattered(run(table, plan.spec), np.arange(len(rows)), trial):
            return []
    except (InvalidInput, FitFailed):
        return []
    name, metric = quoted(column.name), plan.family.headline_metrics[0]
    cause, new = (
        (f"Rows with the same {name} are on both sides of the split", "new values of it")
        if option == "group_column"
        else (
            f"The target follows {name}, and the split mixes earlier and later rows",
            "later rows",
        )
    )
    sample = f" (on a sample of {len(rows):,} rows)" if is_sample else ""
    detail = (
        f"{cause}. Tested on {new}, {_SCORE_NAMES.get(metric, metric)} is {trial.score:.2f}"
        f"{sample}, not {shuffled.score:.2f}. If the model will be used on such rows, set "
        f"split.{option} to {name}."
    )
    return [Notice(code="optimistic_split", detail=detail, column=column.name)]


def _sample(plan: Plan, column: Column, by_group: bool) -> Ints:
    """Ascending rows in use that have a value in the column. Groups stay whole if they can."""
    rows = np.sort(np.concatenate([plan.train, plan.test]))
    rows, random = rows[~column.gaps()[rows]], np.random.default_rng(0)
    if len(rows) <= _MOST_ROWS:
        return rows
    if by_group:
        group = spill.coded(column.gather(rows))[1]
        # Of a few very large groups, a part of each is better than the whole of one.
        wanted = max(100, np.ceil((group.max() + 1) * 1.1 * _MOST_ROWS / len(rows)))
        rows = rows[random.permutation(group.max() + 1)[group] < wanted]
    return np.sort(random.permutation(rows)[:_MOST_ROWS])


def _split_by(plan: Plan, name: str, option: str) -> Spec:
    """The spec with this option, and without those that can't stand beside it."""
    given = plan.spec.model_dump()
    split, features = given["split"], given["features"]
    given["split"] = {option: name} | ({"test_size": split["test_size"]} if len(plan.test) else {})
    given["cv"]["repeats"] = 1
    if option == "group_column":
        given["split"]["seed"] = split["seed"]
    else:
        given["cv"]["seed"] = 0
    # A sample of the rows no longer shows a row counter for what it is.
    if features["include"] is None:
        features["exclude"] = [column.name for column in plan.excluded]
    if option == "group_column" or not plan.spec.is_additive:
        for options in (features, given["penalty"]):
            options |= {key: _without(value, name) for key, value in options.items()}
        given["bounds"].pop(name, None)
    return Spec.model_validate(given)


def _without(value: Any, name: str) -> Any:
    """An option's list or mapping, less the entries that name a column."""
    if isinstance(value, dict):
        return {key: own for key, own in value.items() if key != name}
    if isinstance(value, list):
        names = (one["columns"] if isinstance(one, dict) else np.ravel(one) for one in value)
        return [one for one, own in zip(value, names, strict=True) if name not in list(own)]
    return value


def _is_flattered(shuffled: _Run, rows: Ints, trial: _Run) -> bool:
    """On the trial's test rows. `rows` are the places of its table in that of `shuffled`."""
    test = trial.plan.test
    theirs, ours = trial.held_out_losses()[test], shuffled.held_out_losses()[rows[test]]
    theirs, ours = theirs[~np.isnan(ours)], ours[~np.isnan(ours)]
    excess, null = theirs - ours, null_loss(shuffled.plan, shuffled.plan.train)
    return bool(
        trial.score < shuffled.score - _LEAST_FALL
        and is_much_worse(theirs.mean() / null, ours.mean() / null)
        and excess.mean() * len(excess) ** 0.5 > 2 * excess.std()
    )
