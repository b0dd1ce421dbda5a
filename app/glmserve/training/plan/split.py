"""The split into training and test rows."""

from datetime import UTC, datetime, timedelta
from math import ceil, sqrt

import numpy as np

from glmserve import spill
from glmserve.arrays import Bools, Floats, Ints
from glmserve.errors import InvalidInput
from glmserve.json_types import Label
from glmserve.model.cells import SECONDS_A_DAY
from glmserve.model.labels import distinct_labels, find_label
from glmserve.refusals import conflict
from glmserve.schemas.spec import Split, TestColumn
from glmserve.table import Column, Table
from glmserve.training.plan.shuffles import seeded, stratified_split
from glmserve.wording import counted, listed, quoted

_CUTS_TRIED = 9


def split_rows(table: Table, rows: Ints, classes: Ints | None, split: Split) -> tuple[Ints, Ints]:
    """`classes` holds a code for each of `rows`, or is None for regression.

    Only a split by both group and time leaves rows on neither side.
    """
    if split.test_column:
        is_test = _flagged(table[split.test_column.column], rows, split.test_column)
        _check_flag_agrees(table, rows, is_test, split)
        return rows[~is_test], rows[is_test]
    if split.test_size == 0:
        return rows, rows[:0]

    n_test = ceil(split.test_size * len(rows))
    n_train = len(rows) - n_test
    if n_train < 2:
        raise InvalidInput(
            "too_few_rows",
            f"split.test_size {split.test_size:g} leaves {n_train} of {len(rows):,} rows to train "
            "on, and at least 2 are needed. Lower it, or add rows.",
            field="split.test_size",
        )
    if split.time_column is not None:
        rows, times = _in_order(rows, table[split.time_column].gather(rows))
        sides = _cut(rows, times, n_train, "split.time_column", split.time_column)
        if split.group_column is None:
            return sides
        return _later_and_other(rows, times, _turns(table[split.group_column], rows, split), split)
    if split.group_column is not None:
        rows, turn = _in_order(rows, _turns(table[split.group_column], rows, split))
        return _cut(rows, turn, n_train, "split.group_column", split.group_column)
    if not split.shuffle:
        return rows[:n_train], rows[n_train:]
    if classes is not None and split.stratify is not False:
        train, test = stratified_split(classes, n_test, seeded(split.seed))
        return rows[train], rows[test]
    shuffled = seeded(split.seed).permutation(rows)
    return shuffled[n_test:], shuffled[:n_test]


def _in_order(rows: Ints, keys: spill.Array) -> tuple[Ints, spill.Array]:
    return spill.kept(rows[np.argsort(keys, kind="stable")]), spill.kept(np.sort(keys))  # type: ignore[return-value]


def nearest_changes(keys: Floats | Ints, wanted: Ints) -> Ints:
    """For each wanted position in sorted keys, the nearest where the key changes. No repeats."""
    own = keys.take(wanted, mode="clip")
    before, after = keys.searchsorted(own), keys.searchsorted(own, "right")
    is_before = (after == len(keys)) | ((before > 0) & (wanted - before < after - wanted))
    changes = np.where(is_before, before, after)
    return np.unique(changes[changes > 0])


def refuse_divided_groups(groups: Column, rows: Ints, sides: Ints | Bools, field: str) -> None:
    _, first, group = np.unique(groups.gather(rows), return_index=True, return_inverse=True)
    divided = rows[sides != sides[first][group]]
    if len(divided):
        raise conflict(
            f"{field} divides a group of split.group_column {quoted(groups.name)}: see row "
            f"{divided.min() + 1:,}. Give each group one value, or remove one of the two options.",
            field=field,
        )


def _turns(groups: Column, rows: Ints, split: Split) -> Ints:
    """Each row's group, numbered from 0 so that the last are the first to be tested on."""
    if split.shuffle:
        keys, group = spill.coded(groups.gather(rows))
        return spill.take(seeded(split.seed).permutation(len(keys)), group)
    _, first, group = np.unique(groups.gather(rows), return_index=True, return_inverse=True)
    return first.argsort().argsort()[group]


def _later_and_other(rows: Ints, times: Floats, groups: Ints, split: Split) -> tuple[Ints, Ints]:
    """Early rows of some groups, and late rows of the others. The rows are in time order.

    A group that spans the cut loses its rows on one side of it. So the groups that lie most after
    the cut are tested on, and the cut is the one that leaves most rows in the wanted proportion.
    """
    share, sizes = split.test_size, np.bincount(groups)
    # The best share of late rows if no group spans the cut, and if all do.
    late_shares = np.linspace(share, sqrt(share) / (sqrt(share) + sqrt(1 - share)), _CUTS_TRIED)

    def best_at(cut: int) -> tuple[float, int, Ints]:
        late = np.bincount(groups[cut:], minlength=len(sizes))
        order = np.argsort(late / sizes, kind="stable")
        n_train, n_test = np.cumsum((sizes - late)[order]), late.sum() - np.cumsum(late[order])
        kept = np.minimum(n_train / (1 - share), n_test / share) * (n_train >= 2)
        return float(kept.max()), cut, order[: kept.argmax() + 1]

    cuts = nearest_changes(times, ((1 - late_shares) * len(rows)).astype(np.intp))
    kept, cut, trained = max(map(best_at, cuts.tolist()), key=lambda found: found[0])
    if not kept:
        raise InvalidInput(
            "too_few_rows",
            f"split.group_column {quoted(split.group_column)} and split.time_column "
            f"{quoted(split.time_column)} leave no test rows that are both later than the "
            "training rows and of other groups. Remove one of the two options.",
            field="split.group_column",
        )
    is_trained = np.isin(groups, trained)
    return rows[:cut][is_trained[:cut]], rows[cut:][~is_trained[cut:]]


def _cut(rows: Ints, keys: Floats | Ints, n_train: int, field: str, name: str) -> tuple[Ints, Ints]:
    cuts = nearest_changes(keys, np.array([n_train]))
    if not len(cuts):
        raise InvalidInput(
            "too_few_rows",
            f"{field}: {quoted(name)} has the same value in every row, so the rows can't be split "
            "by it. Name another column.",
            field=field,
        )
    return rows[: cuts[0]], rows[cuts[0] :]


def _flagged(column: Column, rows: Ints, flag: TestColumn) -> Bools:
    labels, stored = distinct_labels(column, rows)
    if column.type == "date":
        labels = [_iso_date(days) for days in stored.tolist()]
    position = find_label(labels, flag.value)
    if position is None:
        raise InvalidInput(
            "unknown_value",
            f"split.test_column: no row in use has {quoted(flag.value)} in {quoted(column.name)}. "
            f"Use one of its values: {listed(labels) or 'it has none'}.",
            field="split.test_column",
        )
    is_test: Bools = column.gather(rows) == stored[position]
    n_train = int((~is_test).sum())
    if n_train < 2:
        raise InvalidInput(
            "too_few_rows",
            f"split.test_column: {quoted(flag.value)} in {quoted(column.name)} leaves "
            f"{counted(n_train, 'row')} to train on. Use the value that marks the test rows.",
            field="split.test_column",
        )
    return is_test


def _iso_date(days: float) -> Label:
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=round(days * SECONDS_A_DAY))
    return moment.isoformat().removesuffix("+00:00").removesuffix("T00:00:00")


def _check_flag_agrees(table: Table, rows: Ints, is_test: Bools, split: Split) -> None:
    if split.group_column is not None:
        refuse_divided_groups(table[split.group_column], rows, is_test, "split.test_column")
    if split.time_column is not None:
        times = table[split.time_column].gather(rows)
        early = rows[is_test & (times <= times[~is_test].max())]
        if len(early):
            raise conflict(
                f"split.test_column marks row {early[0] + 1:,} for testing, but by "
                f"split.time_column {quoted(split.time_column)} it is not later than every "
                "training row. Remove one of the two options.",
                field="split.test_column",
            )
