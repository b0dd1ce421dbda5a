"""Columns along which rows are not independent: one that names an entity, and one that is time.

It is a screen, on a sample of the rows. It only says which split is worth trying.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from glmserve import spill
from glmserve.arrays import Floats, Ints
from glmserve.features.identifiers import YEARS, mid_ranks
from glmserve.model.risk_sets import RiskSets
from glmserve.table import GAP_CODE, Column
from glmserve.training.doubts.losses import is_much_worse
from glmserve.training.fit import Fit
from glmserve.training.plan import Plan

# With fewer values a column is a plain category, all of whose levels the model has seen.
_FEWEST_ENTITIES = 15
_ENTITIES_A_ROW = 4
# Entities and times are written before measurements, so a wide table's later numbers are passed.
_MOST_NUMBERS = 100
_PROBE_ROWS, _HEAD_ROWS = 64, 20_000
_STANDARD_ERRORS = 3.5
_BYTES_A_ROW = 200
# A fit that is wrong about an entity or a period can lose this many times their variance.
_OVERSHOOT = 2.0


class Dependence:
    def __init__(self, plan: Plan, fit: Fit, loss_share: float) -> None:
        """`loss_share` is the model's held-out loss over that of the intercept alone."""
        self.plan, self.fit, self.loss_share = plan, fit, loss_share
        # So many rows hold a few hundred pairs, even if each entity has only two rows.
        size = min(len(plan.train), max(2_000, int(20 * len(plan.train) ** 0.5)))
        self.rows = np.random.default_rng(0).choice(plan.train, size, replace=False)
        self.columns: list[Column] = _candidates(plan, self.rows[:_PROBE_ROWS])

    @cached_property
    def _y(self) -> Floats:
        """Censored times have no order, so their log-rank scores stand for them."""
        plan = self.plan
        if not plan.family.has_risk_sets:
            return plan.y
        y, sets = spill.full(len(plan.y), 0), RiskSets.of(spill.take(plan.y, plan.train), None)
        y[plan.train] = -sets.at(np.broadcast_to(0.0, len(plan.train))).slopes()
        return y

    @cached_property
    def _sorted(self) -> tuple[Floats, Floats, float]:
        """Each column's values in order; how unlike the targets of neighbours in that order are,
        where 1 is what any two rows give on average; and the standard deviation of that."""
        values = _gathered(self.columns, self.rows)
        values[(values == GAP_CODE) & np.array([[c.is_coded] for c in self.columns])] = np.nan
        order = values.argsort(axis=1)
        values.sort(axis=1)
        y = self._y[self.rows]
        if self.plan.outputs > 1:
            usual = 1 - np.square(np.bincount(y.astype(np.intp)) / len(y)).sum()
            return values, (np.diff(y[order]) != 0) / usual, np.sqrt(1 / usual - 1)
        y = mid_ranks(y)
        return values, np.square(np.diff(y[order])) / 2, np.sqrt(np.mean(y**4) / 2 + 0.5)

    @cached_property
    def _steps(self) -> Floats:
        """(columns, 2, steps): between the file's first rows, and between rows from all over it."""
        count, probe = self.plan.table.n_rows, np.arange(_PROBE_ROWS)
        probe = np.concatenate([np.minimum(probe, count - 1), probe * count // _PROBE_ROWS])
        seen = _gathered(self.columns, probe)
        return np.diff(seen.reshape(len(seen), 2, -1))

    def _matters(self, likeness: float, pairs: int, learned: float = 1) -> bool:
        """`likeness` is the share of the target's variance that neighbours have in common."""
        return likeness * pairs**0.5 > _STANDARD_ERRORS * self._sorted[2] and is_much_worse(
            self.loss_share + _OVERSHOOT * likeness * learned, self.loss_share
        )

    def entity(self) -> Column | None:
        """The column whose rows are most alike within one value, or else one that has traits."""
        if not self.columns:
            return None
        values, unlike, _ = self._sorted
        is_same = values[:, 1:] == values[:, :-1]
        pairs = is_same.sum(axis=1)
        likeness = 1 - np.vecdot(unlike, is_same) / np.maximum(pairs, 1)
        # A model can't learn more entities by heart than it has free weights.
        learned = np.minimum(self.fit.freedom / (len(self.rows) - pairs), 1)
        # In a column of quantities, the next value's rows are nearly as alike as the same value's.
        is_step = values[:, 1:] > values[:, :-1]
        nearby = 1 - np.vecdot(unlike, is_step) / np.maximum(is_step.sum(axis=1), 1)
        for at in np.argsort(-likeness).tolist():
            column: Column = self.columns[at]
            if (
                column.type != "date"
                and self._matters(float(likeness[at]), int(pairs[at]), float(learned[at]))
                and (self._is_code(column) or nearby[at] < 0.75 * likeness[at])
                and self._names_entities(column)
            ):
                return column
        counts = len(self.rows) - pairs
        in_runs = (2 * (self._steps[:, 0] == 0).sum(axis=1) > _PROBE_ROWS) & (
            counts <= self.fit.freedom
        )
        finest = sorted(
            np.flatnonzero(in_runs & (counts >= _FEWEST_ENTITIES)), key=lambda at: -counts[at]
        )
        return next((c for c in (self.columns[at] for at in finest) if self._has_traits(c)), None)

    def _has_traits(self, column: Column) -> bool:
        """Whether the file is written entity by entity, with features that are fixed for each and
        that the model leans on. Other columns can hide such an entity's effect on the target."""
        head = column.gather(slice(_HEAD_ROWS))
        stays = head[1:] == head[:-1]
        if (
            column.type == "date"
            or _are_years(head)
            or len(head) - stays.sum() > 2 * len(np.unique(head))
        ):
            return False
        strongest = sorted(self.fit.spreads, key=lambda name: -self.fit.spreads[name])[
            :_MOST_NUMBERS
        ]
        changes = (np.diff(self.plan.table[name].gather(slice(_HEAD_ROWS))) for name in strongest)
        traits = [
            n for n, d in zip(strongest, changes, strict=True) if not (abs(d[stays]) > 0).any()
        ]
        return len({*traits} - {column.name}) >= 2 and self._leans_on(traits)

    def _leans_on(self, names: list[str]) -> bool:
        spreads = self.fit.spreads
        own = np.square([spreads.get(name, 0) for name in names]).sum()
        share = own / np.square(list(spreads.values())).sum() * (1 - self.loss_share)
        return is_much_worse(self.loss_share + _OVERSHOOT * share, self.loss_share)

    def _is_code(self, column: Column) -> bool:
        return column.is_coded or column.name in self.plan.spec.features.categorical

    def _names_entities(self, column: Column) -> bool:
        rows = self.plan.train[~column.gaps()[self.plan.train]]
        keys, group = spill.coded(column.gather(rows))
        sizes = spill.counts(group, len(keys))
        # The count of equally large groups in which two rows would meet as often.
        count = len(rows) ** 2 / np.square(sizes, dtype=float).sum()
        if count < _FEWEST_ENTITIES or 2 * sizes[sizes > 1].sum() < len(rows):
            return False
        # Levels that rows fall into by chance are a category, unless they far outnumber their
        # rows. A panel gives itself away by equal sizes, or by being written entity by entity.
        size, runs = len(rows) / count, 1 + np.count_nonzero(np.diff(column.values))
        is_panel = runs <= 2 * len(sizes) or (count >= size and sizes.var() < size / 4)
        if not is_panel and count < _ENTITIES_A_ROW * size:
            return False
        if self._is_code(column):
            return True
        # Whole groups, as many as fit.
        most = np.searchsorted(np.cumsum(sizes), spill.rows_that_fit(len(rows), _BYTES_A_ROW)) + 1
        first = group < most
        return _is_unordered(group[first], sizes[:most], mid_ranks(self._y[rows[first]]))

    def time(self) -> Column | None:
        """The date, or else the number that counts time, along which the target changes most."""
        found = [(self.columns[at].type == "date", share, at) for at, share in self._times()]
        return self.columns[max(found)[2]] if found else None

    def _times(self) -> Iterator[tuple[int, float]]:
        if not self.columns:
            return
        # The file's first rows show a panel's time, and rows from all over it a sorted file's.
        ups, downs = (self._steps > 0).sum(axis=2), (self._steps < 0).sum(axis=2)
        rises = ((ups > 0) & (ups >= 4 * downs)).any(axis=1).tolist()
        falls = ((downs > 0) & (downs >= 4 * ups)).any(axis=1).tolist()
        for at, column in enumerate(self.columns):
            if column.is_coded or not (column.type == "date" or rises[at] or falls[at]):
                continue
            values, unlike = self._sorted[0][at], self._sorted[1][at]
            likeness = 1 - float(unlike.mean())
            if not (self._matters(likeness, len(unlike)) or self._leans_on([column.name])):
                continue
            if (
                column.type == "date"
                or _are_years(values)
                or (not downs[at, 1] and self._is_series)
            ):
                yield at, likeness

    @cached_property
    def _is_series(self) -> bool:
        """Whether the model errs alike on neighbours in a file that isn't sorted by its target."""
        order = np.argsort(
            self.plan.train[: spill.rows_that_fit(len(self.plan.train), _BYTES_A_ROW)]
        )
        y, eta = self._y[self.plan.train[order]], self.fit.out_of_fold_eta
        ups, downs = np.count_nonzero(y[1:] > y[:-1]), np.count_nonzero(y[1:] < y[:-1])
        has_errors = self.plan.outputs == 1 and not self.plan.family.has_risk_sets
        if eta is None or not has_errors or min(ups, downs) < 10 + max(ups, downs) / 4:
            return False
        errors = mid_ranks(np.nan_to_num(y - self.fit.predictor.response(eta[:, order])[0]))
        return bool(errors[1:] @ errors[:-1] > _STANDARD_ERRORS * len(errors) ** 0.5)


def _gathered(columns: list[Column], rows: Ints) -> Floats:
    values = np.empty((len(columns), len(rows)))
    for line, column in zip(values, columns, strict=True):
        line[:] = column.gather(rows)
        column.release()
    return values


def _candidates(plan: Plan, probe: Ints) -> list[Column]:
    """Dates, whole numbers and columns of many levels, whether they are features or not."""
    spec = plan.spec
    taken = {plan.target, spec.weight_column, spec.offset_column, spec.exposure_column}
    taken.add(spec.event_column)
    found, numbers = [], list[Column]()
    for name, column in plan.table.columns.items():
        if column.type == "number":
            if len(numbers) < _MOST_NUMBERS and name not in taken:
                numbers.append(column)
        elif name not in taken and (
            column.type == "date" or len(column.levels) >= _FEWEST_ENTITIES
        ):
            found.append(column)
    seen = _gathered(numbers, probe)
    is_fractional = np.asarray((seen > np.floor(seen)).any(axis=1)).tolist()
    return found + [c for c, skip in zip(numbers, is_fractional, strict=True) if not skip]


def _are_years(values: Floats) -> bool:
    return bool(YEARS[0] <= np.fmin.reduce(values) and np.fmax.reduce(values) <= YEARS[1])


def _is_unordered(group: Ints, sizes: Ints, y: Floats) -> bool:
    """Whether groups with neighbouring numbers differ about as much as any two, as codes do."""
    means = np.bincount(group, y) / sizes
    within = np.square(y - means[group]).sum() / (len(y) - len(sizes))
    noise = 1 / sizes[1:] + 1 / sizes[:-1]
    steps = np.mean(np.square(np.diff(means)) / noise)
    is_clear = steps > within * (
        1 + _STANDARD_ERRORS * np.sqrt(3 / len(noise) + 2 / (len(y) - len(sizes)))
    )
    return bool(is_clear and (steps - within) / np.mean(2 / noise) > (1 - within) / 2)
