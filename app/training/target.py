"""The target: which rows have one, the family that suits it, and its classes."""

from dataclasses import dataclass

import numpy as np

from app.arrays import Floats, Ints
from app.errors import InvalidInput
from app.schemas.common import FamilyName, Label, Notice
from app.schemas.spec import Spec
from app.table import Column, level_key
from app.training.checks import CLASSIFIERS
from app.training.refusals import refuse_values, wrong_type
from app.wording import listed, quoted

MAX_CLASSES = 100
MAX_CLASS_CODES = 10
_TRUE, _FALSE = ("yes", "true", "1"), ("no", "false", "0")


@dataclass(frozen=True)
class Classes:
    labels: list[Label]
    """Sorted."""
    codes: Ints
    """For every row of the table, its position in `labels`; -1 on rows that are not in use."""


def choose_family(column: Column, rows: Ints, spec: Spec) -> tuple[FamilyName, list[Notice]]:
    if column.type == "date":
        raise wrong_type("target", column.name, "date", ("number", "category"))
    few = _few_values(column.values, rows)
    if few is not None and len(few) == 1:
        raise one_value(column, rows, "row")
    if spec.family != "auto":
        if column.is_coded and spec.family not in CLASSIFIERS:
            raise wrong_type(f"family {spec.family}", column.name, column.type, ("number",))
        return spec.family, []
    if few is not None and len(few) == 2:
        return "binomial", []
    if column.is_coded:
        return "multinomial", []
    if few is None or len(rows) < 3 * len(few) or not _look_like_codes(few):
        return "gaussian", []
    detail = (
        f"The target {quoted(column.name)} has only the values {listed(_labels(column, few), 10)} "
        "and was fitted as a number. If they are class codes, set family to multinomial."
    )
    return "gaussian", [Notice(code="target_may_be_classes", detail=detail, column=column.name)]


def check_range(column: Column, rows: Ints, family: FamilyName, spec: Spec) -> None:
    if spec.target_transform:
        key: str = spec.target_transform.function
        subject, fix = f"target_transform {key}", "Choose another transform, or remove it."
    else:
        key, subject, fix = family, f"family {family}", "Choose another family."
    if key == "gaussian":
        return
    values = column.values[rows]
    if key in ("log", "gamma"):
        bad, need = values <= 0, "above 0"
        fix += f" {'log1p' if key == 'log' else 'tweedie'} takes zeros."
    elif key == "log1p":
        bad, need = values <= -1, "above -1"
    else:
        bad, need = values < 0, "of 0 or more"
    refuse_values(column, rows, bad, f"{subject} needs a target {need}", fix)


def find_classes(column: Column, rows: Ints, family: FamilyName) -> Classes:
    values = column.values[rows]
    distinct = np.unique(values)
    count, name = len(distinct), quoted(column.name)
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
            f"takes up to {MAX_CLASSES} classes, and needs several rows of each. {fix}",
        )
    labels = _labels(column, distinct)
    if family == "binomial" and count > 2:
        raise InvalidInput(
            "too_many_classes",
            f"family binomial needs a target with two values, but {name} has {count}: "
            f"{listed(labels)}. Use family multinomial.",
        )
    codes = np.full(len(column.values), -1)
    codes[rows] = np.searchsorted(distinct, values)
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
            )
        return position
    keys = [level_key(str(label)) for label in labels]
    for position, key in enumerate(keys):
        if key in _TRUE or (key, keys[1 - position]) in (("y", "n"), ("t", "f")):
            return position
    return 0 if totals[0] < totals[1] else 1


def find_label(labels: list[Label], wanted: bool | Label) -> int | None:
    """Match as a person means it: in any case, "1" for 1, and true for yes."""
    keys = [level_key(str(label)) for label in labels]
    if isinstance(wanted, bool):
        spellings = list(_TRUE if wanted else _FALSE)
    else:
        spellings = [level_key(str(wanted))]
        spellings.append(spellings[0].removesuffix(".0"))
    return next((keys.index(key) for key in spellings if key in keys), None)


def distinct_labels(column: Column, rows: Ints) -> tuple[list[Label], Floats]:
    """The column's sorted values on these rows, gaps aside: as labels, and as they are stored."""
    stored = np.unique(column.values[rows[~column.gaps()[rows]]])
    return _labels(column, stored), stored


def one_value(column: Column, rows: Ints, kind_of_row: str, fix: str = "") -> InvalidInput:
    (label,) = _labels(column, column.values[rows[:1]])
    return InvalidInput(
        "constant_target",
        f"target: {quoted(column.name)} has only one value, {quoted(label)}, in every "
        f"{kind_of_row}, so there is nothing to learn. {fix or 'Choose another target.'}",
    )


def _few_values(values: Floats, rows: Ints) -> Floats | None:
    """The distinct values, if they are few enough to be class codes."""
    if len(set(values[rows[:64]].tolist())) > MAX_CLASS_CODES:
        return None
    distinct = np.unique(values[rows])
    return distinct if len(distinct) <= MAX_CLASS_CODES else None


def _look_like_codes(distinct: Floats) -> bool:
    return bool((distinct == np.floor(distinct)).all() and np.ptp(distinct) <= 2 * len(distinct))


def _labels(column: Column, stored: Floats) -> list[Label]:
    if column.is_coded:
        return [column.levels[code] for code in stored.tolist()]
    return [int(x) if x.is_integer() and abs(x) < 2**53 else x for x in stored.tolist()]
