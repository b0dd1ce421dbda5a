"""The target: which rows have one, the family that suits it, and its classes."""

from dataclasses import dataclass

import numpy as np

from glmserve import spill
from glmserve.arrays import Floats, Ints
from glmserve.errors import InvalidInput
from glmserve.features.target_traits import usual_positive
from glmserve.json_types import Label, Notice
from glmserve.model.families import FAMILIES, SHARES, Family, family_of
from glmserve.model.labels import find_label, labels_of
from glmserve.model.transforms import TRANSFORMS
from glmserve.refusals import refuse_values, wrong_type
from glmserve.schemas.spec import Spec
from glmserve.table import Column
from glmserve.training.plan.shares import as_fractions
from glmserve.wording import counted, listed, quoted

MAX_CLASSES = 100
MAX_CLASS_CODES = 10


@dataclass(frozen=True)
class Classes:
    labels: list[Label]
    """Sorted."""
    codes: Ints
    """For every row of the table, its position in `labels`; -1 on rows that are not in use."""


def choose_family(column: Column, rows: Ints, spec: Spec) -> tuple[Family, list[Notice]]:
    if column.type == "date":
        raise wrong_type("target", column.name, "date", ("number", "category"))
    few = _few_values(column, rows)
    if few is not None and len(few) == 1:
        if empty := int(column.gaps().sum()):
            fix = (
                f"It is empty in {counted(empty, 'row')}. If that means no, write it in those "
                "cells, or choose another target."
            )
            raise one_value(column, rows, "row that has one", fix)
        raise one_value(column, rows, "row")
    if spec.family != "auto":
        if column.is_coded and not FAMILIES[spec.family].is_classifier:
            raise wrong_type(f"family {spec.family}", column.name, column.type, ("number",))
        if spec.family == SHARES.name and _holds_shares(column, rows, few, spec):
            return SHARES, []
        return family_of(spec.family, spec), []
    if few is not None and len(few) == 2:
        return FAMILIES["binomial"], []
    if column.is_coded:
        return FAMILIES["multinomial"], []
    if few is None or len(rows) < 3 * len(few) or not _look_like_codes(few):
        return FAMILIES["gaussian"], []
    values = listed(labels_of(column, few), 10)
    detail = (
        f"The target {quoted(column.name)} has only the values {values} "
        "and was fitted as a number. If they are class codes, set family to multinomial."
    )
    notice = Notice(code="target_may_be_classes", detail=detail, column=column.name)
    return FAMILIES["gaussian"], [notice]


def _holds_shares(column: Column, rows: Ints, few: Floats | None, spec: Spec) -> bool:
    """Or is meant to: beside totals, a value out of range is then refused by its row."""
    if column.is_coded or (few is not None and len(few) == 2):
        return False
    if not SHARES.domain.excludes(as_fractions(column).gather(rows)).any():
        return True
    return spec.weight_column is not None and (few is None or not _look_like_codes(few))


def check_range(column: Column, rows: Ints, family: Family, spec: Spec) -> None:
    domain, subject, fix = family.domain, f"family {family.name}", "Choose another family."
    if spec.target_transform:
        function = spec.target_transform.function
        domain, subject = TRANSFORMS[function].domain, f"target_transform {function}"
        fix = "Choose another transform, or remove it."
    if domain.floor > -np.inf:
        bad, need = domain.excludes(column.gather(rows)), f"{subject} needs a target {domain}"
        refuse_values(column, rows, bad, need, f"{fix} {domain.advice}".strip(), "family")


def find_classes(column: Column, rows: Ints, family: Family) -> Classes:
    values = column.gather(rows)
    distinct = spill.distinct(values)
    count, name = len(distinct), quoted(column.name)
    may_be_shares = family.name == SHARES.name and not column.is_coded
    or_shares = f" {SHARES.domain.advice}" if may_be_shares else ""
    if count > MAX_CLASSES or (count > MAX_CLASS_CODES and 2 * count > len(rows)):
        fix = (
            "Choose another target, or merge its rare classes. If it holds numbers, upload the "
            "file again with this column's type set."
            if column.is_coded
            else "Use family gaussian for a quantity."
        )
        raise InvalidInput(
            "too_many_classes",
            f"target: {name} has {count:,} different values in {len(rows):,} rows. A classifier "
            f"takes up to {MAX_CLASSES} classes, and needs several rows of each. {fix}{or_shares}",
            field="target",
        )
    labels = labels_of(column, distinct)
    if count > family.most_classes:
        raise InvalidInput(
            "too_many_classes",
            f"family {family.name} needs a target with two values, but {name} has {count}: "
            f"{listed(labels)}. Use family multinomial.{or_shares}",
            field="family",
        )
    codes = np.full(len(column), -1, spill.integer_type(MAX_CLASSES))
    for at in spill.blocks(len(rows)):
        codes[rows[at]] = np.searchsorted(distinct, values[at])
    return Classes(labels, codes)


def choose_positive(labels: list[Label], totals: Floats, spec: Spec) -> int:
    """The positive class's position. `totals` holds each class's weight in the training rows."""
    if spec.positive_class is not None:
        position = find_label(labels, spec.positive_class)
        if position is None:
            raise InvalidInput(
                "unknown_class",
                f"positive_class: {quoted(spec.positive_class)} is not a class of "
                f"{quoted(spec.target)}. Use one of {listed(labels)}.",
                field="positive_class",
            )
        return position
    return usual_positive(labels, totals)


def one_value(column: Column, rows: Ints, kind_of_row: str, fix: str = "") -> InvalidInput:
    (label,) = labels_of(column, column.gather(rows[:1]))
    return InvalidInput(
        "constant_target",
        f"target: {quoted(column.name)} has only one value, {quoted(label)}, in every "
        f"{kind_of_row}, so there is nothing to learn. {fix or 'Choose another target.'}",
        field="target",
    )


def _few_values(column: Column, rows: Ints) -> Floats | None:
    """The distinct values, if they are few enough to be class codes."""
    if len(set(column.gather(rows[:64]).tolist())) > MAX_CLASS_CODES:
        return None
    distinct = spill.distinct(column.gather(rows))
    return distinct if len(distinct) <= MAX_CLASS_CODES else None


def _look_like_codes(distinct: Floats) -> bool:
    return bool((distinct == np.floor(distinct)).all() and np.ptp(distinct) <= 2 * len(distinct))
