"""The folds of cross-validation."""

from dataclasses import dataclass

import numpy as np

from glmserve import spill
from glmserve.arrays import Bools, Floats, Ints
from glmserve.errors import InvalidInput
from glmserve.json_types import Notice
from glmserve.refusals import refuse_values
from glmserve.schemas.spec import MAX_FOLDS, Spec
from glmserve.table import Table
from glmserve.training.plan.checks import needs_folds
from glmserve.training.plan.shuffles import plain_folds, seeded, stratified_folds
from glmserve.training.plan.split import nearest_changes, refuse_divided_groups
from glmserve.wording import counted, quoted


@dataclass(frozen=True)
class Folds:
    """The training rows cut into segments. Each fold is validated on one of them."""

    segment: Ints
    """For each training row, in the order of `Plan.train`. No segment is empty."""
    trains_on: Bools
    """(folds, segments)"""
    validates_on: Ints
    """(folds,)"""

    def without(self, place: int) -> "Folds":
        """Less one training row, and its fold if that has no other."""
        kept, segment = spill.coded(np.delete(self.segment, place))
        trains_on = self.trains_on.take(kept, axis=1)
        stays = np.isin(self.validates_on, kept) & trains_on.any(axis=1)
        return Folds(segment, trains_on[stays], np.searchsorted(kept, self.validates_on[stays]))


def make_folds(
    table: Table,
    train: Ints,
    spec: Spec,
    classes: Ints | None,
    essential: Ints | None,
    tested: Ints | None = None,
) -> tuple[list[Folds], list[Notice]]:
    """One `Folds` a repeat, or none if the rows are too few and none are needed.

    `classes` stratifies. `essential` marks the kinds of row that no fit can do without, such as
    each class or a count above zero, by codes from 0; other rows have -1. For a refit,
    `tested` holds the rows of `train` that were test rows.
    """
    cv, split = spec.cv, spec.split
    groups = None
    if split.group_column is not None:
        groups = spill.coded(table[split.group_column].gather(train))[1]
    supply = counted(len(train), "training row")
    field = "cv.folds"

    if cv.fold_column is not None:
        given = _given_folds(table, train, spec, cv.fold_column, tested)
        repeats = [_leave_one_out(given, essential, groups)]
    elif len(train) < cv.folds:
        repeats = []
    elif split.time_column is not None:
        repeats = [_forward_in_time(table[split.time_column].gather(train), cv.folds, essential)]
        supply = f"the training rows' times in {quoted(split.time_column)}"
        field = "split.time_column"
        if groups is not None:
            repeats = [_with_other_groups(repeats[0].segment, groups, essential, cv.seed)]
            supply += f" and groups of {quoted(split.group_column)}"
    else:
        random = seeded(cv.seed)
        repeats = []
        for _ in range(cv.repeats):
            if groups is not None:
                n_groups = int(groups.max()) + 1
                fold = plain_folds(n_groups, min(cv.folds, n_groups), random)[groups]
                supply = f"{counted(n_groups, 'training group')} of {quoted(split.group_column)}"
                field = "split.group_column"
            elif classes is not None:
                fold = stratified_folds(classes, cv.folds, random)
            else:
                fold = plain_folds(len(train), cv.folds, random)
            repeats.append(_leave_one_out(fold, essential, groups))

    made = min((len(folds.validates_on) for folds in repeats), default=0)
    if made < 2:
        if needs_folds(spec):
            raise InvalidInput(
                "too_few_rows",
                f"{field}: not even 2 folds can be made from {supply}. Add rows, or ask for a "
                "classical fit that needs none, by fixing penalty.lambda and penalty.l1_ratio.",
                field=field,
            )
        return [], []
    if made < cv.folds and cv.fold_column is None:
        detail = f"Cross-validation used {made} folds, not {cv.folds}: no more fit in {supply}."
        return repeats, [Notice(code="fewer_folds", detail=detail)]
    return repeats, []


def _given_folds(table: Table, train: Ints, spec: Spec, name: str, tested: Ints | None) -> Ints:
    if tested is not None:
        # Test rows need no value in the column, so in a refit they are one more fold.
        is_given = ~np.isin(train, tested)
        given = _given_folds(table, train[is_given], spec, name, None)
        fold = np.full(len(train), given.max() + 1)
        fold[is_given] = given
        return fold
    column = table[name]
    need = "cv.fold_column needs a value in every training row"
    refuse_values(column, train, column.gaps()[train], need, "Fill the gaps.", "cv.fold_column")
    values, fold = spill.coded(column.gather(train))
    if not 2 <= len(values) <= MAX_FOLDS:
        raise InvalidInput(
            "invalid_values",
            f"cv.fold_column: {quoted(column.name)} has {counted(len(values), 'value')} in the "
            f"training rows, and 2 to {MAX_FOLDS} folds are allowed. Name another column, or use "
            "split.group_column to keep groups together.",
            field="cv.fold_column",
        )
    if spec.split.group_column is not None:
        refuse_divided_groups(table[spec.split.group_column], train, fold, "cv.fold_column")
    return fold


def _leave_one_out(fold: Ints, essential: Ints | None, groups: Ints | None) -> Folds:
    """Each fold trains on all the others.

    Where one fold holds all the rows of an essential kind, one of them (with its group) moves to
    a last segment, which every fold trains on and none validates.
    """
    n_folds = n_segments = int(fold.max()) + 1
    if essential is not None:
        counts = _counts_by_kind(essential, fold, n_folds)
        for kind in np.flatnonzero(np.count_nonzero(counts, axis=1) == 1):
            row = np.argmax(essential == kind)
            fold[row if groups is None else groups == groups[row]] = n_folds
        if fold.max() == n_folds:
            kept, fold = spill.coded(fold)
            n_folds, n_segments = len(kept) - 1, len(kept)
    return Folds(fold, ~np.eye(n_folds, n_segments, dtype=bool), np.arange(n_folds))


def _forward_in_time(times: Floats, n_folds: int, essential: Ints | None) -> Folds:
    """Equal blocks in time order; each block after the first is validated on those before it."""
    ordered = np.sort(times)
    wanted = np.arange(1, n_folds + 1) * len(times) // (n_folds + 1)
    starts = ordered[nearest_changes(ordered, wanted)]
    if essential is not None:
        # The first block grows until it has two classes, or a count above zero.
        firsts = [times[essential == kind].min() for kind in range(essential.max() + 1)]
        starts = starts[starts > sorted(firsts)[:2][-1]]
    segment = np.searchsorted(starts, times, side="right")
    trains_on = np.tri(len(starts), len(starts) + 1, dtype=bool)
    return Folds(segment, trains_on, np.arange(1, len(starts) + 1))


def _with_other_groups(block: Ints, groups: Ints, essential: Ints | None, seed: int) -> Folds:
    """Each block in time is validated on some of its groups, by the earlier rows of the others.

    A group is held out in the block where it first appears, which costs no training row. Those of
    the first block are dealt round the later ones.
    """
    n_blocks = int(block.max()) + 1
    turn = np.full(groups.max() + 1, n_blocks)
    np.minimum.at(turn, groups, block)
    oldest = seeded(seed).permutation(np.flatnonzero(turn == 0))
    # The last blocks have most rows to train on, so they are served first.
    turn[oldest] = n_blocks - 1 - np.arange(len(oldest)) % max(n_blocks - 1, 1)
    is_there = np.bincount(groups, block == turn[groups]) > 0
    # Once its turn is past, a group is like one that never has a turn.
    turn = np.where(is_there[groups] & (turn[groups] >= block), turn[groups], 0)
    cells, segment = np.unique(block * n_blocks + turn, return_inverse=True)
    blocks, turns = np.divmod(cells, n_blocks)
    validates_on = np.flatnonzero((blocks == turns) & (blocks > 0))
    held = blocks[validates_on, None]
    trains_on = (blocks < held) & (turns != held)
    can_fit = trains_on @ np.bincount(segment) >= 2
    if essential is not None:
        kinds = np.count_nonzero(_counts_by_kind(essential, segment, len(cells)) @ trains_on.T, 0)
        can_fit &= kinds >= min(2, essential.max() + 1)
    return Folds(segment, trains_on[can_fit], validates_on[can_fit])


def _counts_by_kind(essential: Ints, fold: Ints, n_folds: int) -> Ints:
    """(kinds, folds)"""
    size = (int(essential.max()) + 2) * n_folds
    cells = spill.each(lambda kind, own: (kind + np.intp(1)) * n_folds + own, essential, fold)
    return spill.counts(cells, size).reshape(-1, n_folds)[1:]
