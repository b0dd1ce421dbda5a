"""What a spec means for one table, settled before anything is fitted."""

from dataclasses import dataclass

from app.arrays import Bools, Floats, Ints
from app.schemas.common import FamilyName, Label, Notice
from app.schemas.model import Exclusion
from app.schemas.spec import Spec
from app.table import Table


@dataclass(frozen=True)
class Folds:
    """The training rows cut into segments. Each fold is validated on one of them."""

    segment: Ints
    """For each training row, in the order of `Plan.train`. No segment is empty."""
    trains_on: Bools
    """(folds, segments)"""
    validates_on: Ints
    """(folds,)"""


@dataclass(frozen=True)
class Plan:
    spec: Spec
    """With its target, family, positive class and Tweedie power resolved."""
    table: Table
    target: str
    family: FamilyName
    classes: list[Label] | None
    positive_class: Label | None
    y: Floats
    """For every row of the table: the target in its own units, 1 for a binomial's positive
    class and 0 for the other, or a multinomial's position in `classes`."""
    weights: Floats | None
    """For every row of the table, class weights included. Positive on the rows in use."""
    offset: Floats | None
    """For every row of the table: the offset plus the log of the exposure."""
    features: list[str]
    """The columns to build features from, in file order."""
    train: Ints
    test: Ints
    folds: list[Folds]
    """One a repeat. Empty when the rows are too few for folds and nothing is to be chosen."""
    excluded: list[Exclusion]
    warnings: list[Notice]
