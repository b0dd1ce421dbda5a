"""What a spec means for one table, settled before anything is fitted."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from glmserve import spill
from glmserve.arrays import Floats, Ints
from glmserve.errors import InvalidInput
from glmserve.features.bands import base_row
from glmserve.features.rows import TrainingRows
from glmserve.features.unusable import find_unusable
from glmserve.json_types import Label, Notice
from glmserve.model.families import Family
from glmserve.model.risk_sets import events_of, follow_up
from glmserve.model.row_roles import exposure_weights, row_offsets, row_weights
from glmserve.refusals import column_named
from glmserve.schemas.model import Exclusion
from glmserve.schemas.spec import Spec
from glmserve.table import Column, Table
from glmserve.training.plan.checks import check_options, unused_options
from glmserve.training.plan.columns import check_features, left_out_by_spec
from glmserve.training.plan.events import censoring_warnings, check_events, find_events
from glmserve.training.plan.folds import Folds, make_folds
from glmserve.training.plan.roles import (
    role_columns,
    rows_in_use,
    unusable_with_gaps,
)
from glmserve.training.plan.shares import as_fractions, outcome_counts, totals_of
from glmserve.training.plan.split import split_rows
from glmserve.training.plan.target import (
    Classes,
    check_range,
    choose_family,
    choose_positive,
    find_classes,
    one_value,
)
from glmserve.wording import counted, listed

__all__ = ["Folds", "Plan", "make_plan"]


@dataclass(frozen=True)
class Plan:
    spec: Spec
    """With its target, family, positive class and Tweedie power resolved."""
    table: Table
    target: str
    family: Family
    classes: list[Label] | None
    positive_class: Label | None
    y: Floats
    """For every row of the table: the target in its own units, 1 for a binomial's positive
    class and 0 for the other, a multinomial's position in `classes`, or a `follow_up`."""
    weights: Floats | None
    """For every row of the table, times its class weight or its exposure's. Positive on the rows
    in use."""
    exposure_weights: Floats | None
    """For every row of the table: the part of `weights` that only the deviance takes."""
    offset: Floats | None
    """For every row of the table: the offset plus the log of the exposure."""
    features: list[str]
    """The columns to build features from, in file order."""
    train: Ints
    test: Ints
    """Both ascend if the job spills."""
    folds: list[Folds]
    """One a repeat. Empty when the rows are too few for folds and nothing is to be chosen."""
    excluded: list[Exclusion]
    warnings: list[Notice]
    refit: "Plan | None" = None
    """With split.refit: the plan of the served model, which trains on every row in use."""

    @property
    def outputs(self) -> int:
        return len(self.classes or ()) if self.family.has_output_per_class else 1

    @property
    def test_rows_digest(self) -> str | None:
        tested = self.spec.dataset.encode() + np.sort(self.test).astype("<i8").tobytes()
        return hashlib.sha256(tested).hexdigest()[:16] if len(self.test) else None

    def by_output(self, names: list[str]) -> list[str]:
        """The names of weights, for each class in turn where each has its own."""
        if self.outputs == 1:
            return names
        return [f"{name}[{label}]" for label in self.classes or () for name in names]

    def score_weights(self, rows: Ints) -> Floats:
        """Those of cv.metric."""
        weights = (
            spill.full(len(rows), 1) if self.weights is None else spill.take(self.weights, rows)
        )
        if self.exposure_weights is None or self.spec.cv.metric == "deviance":
            return weights
        return spill.each(np.divide, weights, spill.take(self.exposure_weights, rows))

    def training_rows(self) -> TrainingRows:
        """In the order of `train`."""
        weights = None if self.weights is None else spill.take(self.weights, self.train)
        return TrainingRows(self.table, self.features, self.train, weights, self.spec)


def make_plan(table: Table, spec: Spec) -> Plan:
    """Raises InvalidInput for a spec that can't work on this table."""
    if spec.target is None:
        raise InvalidInput(
            "target_required",
            f"target: name the column to predict, one of {listed(list(table.columns))}.",
            field="target",
        )
    target = column_named(table, spec.target, "target")
    roles = role_columns(table, spec)
    reasons = left_out_by_spec(table, spec, roles)

    complete = None
    if spec.features.on_missing == "drop_rows":
        reasons |= unusable_with_gaps(_to_screen(table, spec, reasons), target)
        complete = [column for column in table if column.name not in reasons]
    rows, warnings = rows_in_use(target, roles, complete)

    family, family_warnings = choose_family(target, rows, spec)
    warnings += family_warnings
    check_options(spec, family)
    weights, offset = row_weights(roles, rows), row_offsets(roles, rows)
    offset = None if offset is None else spill.kept(offset)
    classes = find_classes(target, rows, family) if family.is_classifier else None
    if family.has_totals:
        target = as_fractions(target)
        table = Table((table.columns | {target.name: target}).values())
    if classes is None:
        check_range(target, rows, family, spec)
    if family.has_totals:
        totals = totals_of(target, weights)
        reasons |= outcome_counts(_to_screen(table, spec, reasons), target, totals, rows)
    y, strata = target.values, classes.codes[rows] if classes else None
    if family.has_risk_sets:
        events, value = find_events(roles.get("event_column"), rows, spec)
        y, strata = follow_up(y, events), spill.narrow(events[rows], 1)
        spec = spec.model_copy(update={"event_value": value})
        warnings += censoring_warnings(roles["event_column"], rows, value)

    train, test = split_rows(table, rows, strata, spec.split)
    warnings += _between_the_sides(len(rows) - len(train) - len(test), spec)
    _check_target_varies(target, in_order := _for_reading(train))
    if family.has_risk_sets:
        check_events(events_of(y)[train], spec.event_column)
    unusable = find_unusable(_to_screen(table, spec, reasons), in_order, target, spec.is_additive)
    by_exposure = exposure_weights(family, roles.get("exposure_column"), rows)
    if by_exposure is not None:
        by_exposure = spill.kept(by_exposure)
        weights = by_exposure if weights is None else spill.each(np.multiply, weights, by_exposure)
    use = _RowsInUse(table, target, y, family, classes, weights, by_exposure, offset)
    plan = use.plan(spec, train, test, reasons | unusable, warnings)
    for name in spec.features.base_levels:
        base_row(plan.training_rows(), name)
    if not spec.split.refit:
        return plan
    # The test rows may make a column usable, but the model loses none that it was scored with.
    still = find_unusable(_to_screen(table, spec, reasons), rows, target, spec.is_additive)
    unusable = {name: why for name, why in still.items() if name in unusable}
    return replace(plan, refit=use.plan(plan.spec, rows, rows[:0], reasons | unusable, [], test))


@dataclass(frozen=True)
class _RowsInUse:
    """What holds however the rows are split."""

    table: Table
    target: Column
    y: Floats
    family: Family
    classes: Classes | None
    weights: Floats | None
    exposure_weights: Floats | None
    offset: Floats | None

    def plan(
        self,
        spec: Spec,
        train: Ints,
        test: Ints,
        reasons: dict[str, str],
        warnings: list[Notice],
        tested: Ints | None = None,
    ) -> Plan:
        """`reasons` holds the columns that are left out. `tested` is as in `make_folds`."""
        table, target, family, classes = self.table, self.target, self.family, self.classes
        features = [name for name in table.columns if name not in reasons and name != target.name]
        check_features(table, spec, features, reasons)

        y, weights, positive_class, strata = self.y, self.weights, None, None
        essential: Ints | None
        in_order = _for_reading(train)
        if classes:
            classes, test, unseen = _drop_untrained(classes, target, in_order, test, family, spec)
            warnings = warnings + unseen
            y, positive_class, weights = _code_classes(classes, in_order, weights, family, spec)
            strata = essential = classes.codes[train]
        else:
            essential = family.essential_rows((y.copy() if spill.is_on() else y)[train])
        if family.has_risk_sets:
            strata = spill.narrow(events_of(y)[train], 1)
        folds, fold_warnings = make_folds(table, train, spec, strata, essential, tested)
        folds = [_reordered(repeat, train, in_order) for repeat in folds]

        resolved: dict[str, object] = {"family": family.name, "positive_class": positive_class}
        resolved |= {key: getattr(spec, key) or usual for key, usual in family.parameters.items()}
        in_file_order = [name for name in table.columns if name in reasons] if reasons else []
        return Plan(
            spec=spec.model_copy(update=resolved),
            table=table,
            target=target.name,
            family=family,
            classes=classes.labels if classes else None,
            positive_class=positive_class,
            y=y,
            weights=weights,
            exposure_weights=self.exposure_weights,
            offset=self.offset,
            features=features,
            train=in_order,
            test=_for_reading(test),
            folds=folds,
            excluded=[Exclusion(name=name, reason=reasons[name]) for name in in_file_order],
            warnings=warnings + fold_warnings + unused_options(spec),
        )


def _for_reading(rows: Ints) -> Ints:
    """A file is slow to read in any order but its own."""
    return spill.kept(np.sort(rows)) if spill.is_on() else rows


def _reordered(folds: Folds, train: Ints, in_order: Ints) -> Folds:
    if in_order is train:
        return folds
    by_row = np.empty(int(in_order[-1]) + 1, np.int32)
    by_row[train] = folds.segment
    return replace(folds, segment=spill.take(by_row, in_order))


def _between_the_sides(count: int, spec: Spec) -> list[Notice]:
    if not count:
        return []
    fix = "The refit takes them back." if spec.split.refit else "split.refit would take them back."
    detail = (
        f"The split by group and time leaves out {counted(count, 'row')}: the early rows of test "
        f"groups, and the late rows of training groups. {fix}"
    )
    return [Notice(code="rows_between_sides", detail=detail, column=spec.split.group_column)]


def _to_screen(table: Table, spec: Spec, reasons: dict[str, str]) -> list[Column]:
    """The columns that may still be left out automatically."""
    settled = {spec.target, *reasons, *spec.features.keep, *(spec.features.include or [])}
    return [column for name, column in table.columns.items() if name not in settled]


def _check_target_varies(target: Column, train: Ints) -> None:
    values = target.gather(train)
    if (values == values[0]).all():
        fix = "Change split so that the training rows include other values."
        raise one_value(target, train, "training row", fix)


def _drop_untrained(
    classes: Classes, target: Column, train: Ints, test: Ints, family: Family, spec: Spec
) -> tuple[Classes, Ints, list[Notice]]:
    """A model knows only the classes of its training rows."""
    trained = spill.counts(classes.codes[train], len(classes.labels)) > 0
    if trained.all():
        return classes, test, []
    scored = test[trained[classes.codes[test]]]
    unseen = [label for label, known in zip(classes.labels, trained, strict=True) if not known]
    outcome = "only the refit predicts it" if spec.split.refit else "the model never predicts it"
    detail = (
        f"No training row has the class {listed(unseen)}, so {outcome}. "
        f"The test scores leave out its {counted(len(test) - len(scored), 'row')}."
    )
    known_classes = find_classes(target, np.concatenate([train, scored]), family)
    return known_classes, scored, [Notice(code="unseen_class", detail=detail, column=target.name)]


def _code_classes(
    classes: Classes, train: Ints, weights: Floats | None, family: Family, spec: Spec
) -> tuple[Floats, Label | None, Floats | None]:
    """The plan's y, positive class and weights."""
    trained = None if weights is None else spill.take(weights, train)
    totals = spill.counts(classes.codes[train], len(classes.labels), trained) * 1.0
    if spec.class_weight == "balanced":
        balance = spill.take(totals.mean() / totals, classes.codes)
        weights = balance if weights is None else spill.each(np.multiply, weights, balance)
    if family.has_output_per_class:
        return spill.each(lambda codes: codes.astype(float), classes.codes), None, weights
    positive = choose_positive(classes.labels, totals, spec)
    y = spill.each(lambda codes: (codes == positive).astype(float), classes.codes)
    return y, classes.labels[positive], weights
