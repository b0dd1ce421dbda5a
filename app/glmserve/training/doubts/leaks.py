"""Signs that a model's scores are too good to be true."""

from typing import NamedTuple

import numpy as np

from glmserve import spill
from glmserve.arrays import Bools, Floats, Ints
from glmserve.evaluation.row_hashes import Hashes
from glmserve.features.target_traits import NEAR_PERFECT
from glmserve.json_types import Notice
from glmserve.model.risk_sets import events_of
from glmserve.schemas.model import Importance
from glmserve.schemas.report import Report, Scores
from glmserve.table import Column
from glmserve.training.plan import Plan
from glmserve.wording import counted, listed, quoted

FEW_COLUMNS = 3
MANY_ROWS = 1_000
REPEATED_SHARE = 0.01
# A smooth model blurs a sharp cut in one column, so columns are looked at from a lower score.
_WORTH_A_LOOK = 0.95
_NEAR_PERFECT_ORDER = 0.98
# The shares of a class that are missed and of the other rows that are taken for it, summed.
_FEW_ERRORS = 0.01
# Fewer rows can lie at one end of some column by chance.
_FEWEST_OF_A_CLASS = 5
_MOST_COLUMNS, _MOST_ROWS = 200, 20_000
_FORMULA_COLUMNS, _FORMULA_ROWS = 20, 2_000
_BYTES_A_ROW = 60
_SAME_TIMES, _FEWEST_SAME_TIMES = 0.25, 10
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def leak_warnings(
    plan: Plan, importance: list[Importance], train: Scores, report: Report
) -> list[Notice]:
    leak = _target_leak(plan, importance, train, report) or _known_afterwards(plan, importance)
    return [notice for notice in (leak, _repeated_rows(plan)) if notice]


def _known_afterwards(plan: Plan, importance: list[Importance]) -> Notice | None:
    """A column can give away half of a Cox model's target, and leave its concordance well below 1.

    A cause of death tells who had the event. The time to another outcome ends with the follow-up.
    """
    if not plan.family.has_risk_sets:
        return None
    rows = np.concatenate([plan.train, plan.test])
    rows = rows[:: len(rows) // _MOST_ROWS + 1]
    times, events = np.abs(plan.y[rows]), events_of(plan.y[rows]).astype(np.intp)
    # Among many columns, some would set a few rows apart by chance.
    can_tell = np.bincount(events, minlength=2).min() >= 2 * _FEWEST_OF_A_CLASS
    signs = {}
    for name in [one.name for one in importance if one.spread][:_MOST_COLUMNS]:
        column = plan.table[name]
        if column.type == "number" and _often_equal(column.values[rows], times):
            signs[name] = f"{quoted(name)} often equals {quoted(plan.target)}"
        elif can_tell and _sets_apart(column, rows, events).any():
            signs[name] = f"{quoted(name)} tells which rows had the event"
    if not signs:
        return None
    return Notice(
        code="target_leak",
        detail=f"{'; '.join(list(signs.values())[:5])}. If such a column is known only after the "
        "follow-up begins, the scores and hazard ratios are wrong: put it in features.exclude.",
        column=next(iter(signs)),
    )


def _often_equal(values: Floats, times: Floats) -> bool:
    """Far more often than two columns of few values are by chance."""
    same, ordered = values == times, np.sort(times)
    alike = np.searchsorted(ordered, values, "right") - np.searchsorted(ordered, values)
    is_often = same.mean() - alike.mean() / len(times) >= _SAME_TIMES
    return bool(is_often and same.sum() >= _FEWEST_SAME_TIMES)


def _target_leak(
    plan: Plan, importance: list[Importance], train: Scores, report: Report
) -> Notice | None:
    # Plain accuracy would be near-perfect for any model of a very rare class.
    sides = train, report.metrics
    score = min(max(s.r2 or 0, s.balanced_accuracy or 0, s.concordance or 0) for s in sides)
    # With about as many columns as rows, anything fits the training rows.
    if report.source == "train" and len(plan.train) < 3 * len(importance):
        return None
    names = []
    if plan.classes and score >= _WORTH_A_LOOK:
        names = _giveaways(plan, importance)
    elif plan.family.has_risk_sets:
        # Penalties keep a leak's risks finite, so a few close pairs stay in the wrong order.
        score = NEAR_PERFECT if score >= _NEAR_PERFECT_ORDER else score
    elif plan.spec.is_additive and not plan.classes and score < NEAR_PERFECT:
        names = _formula(plan, importance)
    if not names and importance and score >= NEAR_PERFECT:
        spreads = np.array([column.spread for column in importance])
        shares = np.cumsum((spreads / spreads[0]) ** 2)
        n_drivers = int(np.searchsorted(shares, 0.95 * shares[-1])) + 1
        # Many honest measurements together can separate the classes of a small table.
        if not plan.classes or n_drivers <= FEW_COLUMNS or len(plan.train) >= MANY_ROWS:
            names = [column.name for column in importance[: (spreads > spreads[0] / 20).sum()]]
    if not names:
        return None
    return Notice(
        code="target_leak",
        detail=f"{quoted(plan.target)} can be predicted almost perfectly, from "
        f"{listed(names, 5)}. If such a column is derived from the target, or is known only "
        "afterwards, put it in features.exclude.",
        column=names[0],
    )


def _formula(plan: Plan, importance: list[Importance]) -> list[str]:
    """The numbers of which the target is a sum or a product.

    The additive model tames extreme values, so its own score can hide an exact formula.
    """
    rows = np.concatenate([plan.train, plan.test])
    rows = rows[:: len(rows) // _FORMULA_ROWS + 1]
    names = [one.name for one in importance if plan.table[one.name].type == "number"]
    names = names[: min(_FORMULA_COLUMNS, len(rows) // 10)]
    values = np.array([plan.y[rows], *(plan.table[name].gather(rows) for name in names)])
    for scale in (values, np.log(values)):
        is_whole = np.isfinite(scale).mean(axis=1) > 0.9
        known = scale[is_whole][:, np.isfinite(scale[is_whole]).all(axis=0)]
        if not is_whole[0] or not 1 < len(known) <= known.shape[1] / 5:
            continue
        known -= known.mean(axis=1, keepdims=True)
        y, *x = np.nan_to_num(known / known.std(axis=1, keepdims=True))
        weights = np.linalg.lstsq(np.transpose(x), y)[0]
        # In both halves, since one huge row would make any line look perfect.
        halves = [(weights @ x - y)[k::2].var() / y[k::2].var() for k in (0, 1)]
        if all(share <= 1 - NEAR_PERFECT for share in halves):
            used, sizes = np.array(names, object)[is_whole[1:]], np.abs(weights)
            return [used[at] for at in np.argsort(-sizes) if sizes[at] > sizes.max() / 20]
    return []


def _giveaways(plan: Plan, importance: list[Importance]) -> list[str]:
    """The columns that each set a class apart, if between them they do so for every class.

    Those that the model does without count too: they would take the others' place.
    """
    rows = np.concatenate([plan.train, plan.test])
    rows = rows[:: len(rows) // _MOST_ROWS + 1]
    y = np.unique(plan.y[rows], return_inverse=True)[1]
    names = list(dict.fromkeys([one.name for one in importance] + plan.features))[:_MOST_COLUMNS]
    apart = [_sets_apart(plan.table[name], rows, y) for name in names[: FEW_COLUMNS * plan.outputs]]
    # The last class is whatever the others are not.
    if np.any(apart, axis=0).sum() < max(y.max(), 1):
        return []
    apart += [_sets_apart(plan.table[name], rows, y) for name in names[len(apart) :]]
    return [name for name, own in zip(names, apart, strict=True) if own.any()]


def _sets_apart(column: Column, rows: Ints, y: Ints) -> Bools:
    """By class: whether some levels, or the values beyond one cut, find it almost without error."""
    value = np.unique(column.gather(rows), return_inverse=True)[1]
    sizes = np.bincount(y)
    own = np.bincount(value * len(sizes) + y, minlength=(value.max() + 1) * len(sizes))
    own = own.reshape(-1, len(sizes))
    hits, alarms = own / sizes, (own.sum(axis=1, keepdims=True) - own) / (len(y) - sizes)
    if column.is_coded or len(own) <= 2 * len(sizes):
        # A level of one row is pure whatever the column says.
        is_shared = own.sum(axis=1) > 1
        errors = np.minimum(hits, alarms)[is_shared].sum(axis=0)
        errors += (hits + alarms)[~is_shared].sum(axis=0) / 2
    else:
        errors = 1 - np.abs(np.cumsum(hits - alarms, axis=0)).max(axis=0)
    return np.asarray((errors < _FEW_ERRORS) & (sizes >= _FEWEST_OF_A_CLASS))


def _repeated_rows(plan: Plan) -> Notice | None:
    test, twins = _twins(plan)
    if len(test) < max(2, REPEATED_SHARE * len(plan.test)):
        return None
    # With few distinct rows, features coincide by chance; then the targets often differ.
    differ = plan.y[test] != plan.y[twins]
    some = plan.train[spill.sample(len(plan.train), _BYTES_A_ROW)]
    counts = np.unique(plan.y[some], return_counts=True)[1]
    differ_by_chance = 1 - np.sum((counts / counts.sum()) ** 2)
    if differ.mean() > differ_by_chance / 10:
        return None
    return Notice(
        code="repeated_rows",
        detail=f"{int((~differ).sum()):,} of the {counted(len(plan.test), 'test row')} repeat a "
        "training row, target included, so the test scores may be too good. Remove the copies, "
        "or keep them together with split.group_column.",
    )


def _twins(plan: Plan) -> tuple[Ints, Ints]:
    """The test rows whose features equal a training row's, and such a row for each.

    Rows are hashed a few columns at a time and dropped once they have no match, so most tables
    are settled by their first columns.
    """
    train, test = (
        _Hashed(rows, np.zeros(len(rows), np.uint64)) for rows in (plan.train, plan.test)
    )
    start = 0
    while start < len(plan.features) and len(test.rows):
        stop = 4 * start + 2
        columns = [plan.table[name] for name in plan.features[start:stop]]
        train, test = train.mixed_with(columns), test.mixed_with(columns)
        shared = _shared(train.hashes, test.hashes)
        train, test, start = train.among(shared), test.among(shared), stop
    known = np.unique(test.hashes)
    twins = np.empty(len(known), np.intp)
    for at in spill.blocks(len(train.rows) if len(known) else 0)[::-1]:
        own, first = np.unique(train.hashes[at], return_index=True)
        twins[known.searchsorted(own)] = train.rows[at][first]
    return test.rows, twins[known.searchsorted(test.hashes)]


class _Hashed(NamedTuple):
    rows: Ints
    hashes: Hashes

    def mixed_with(self, columns: list[Column]) -> "_Hashed":
        def of_block(rows: Ints, hashes: Hashes) -> Hashes:
            for column in columns:
                # Adding 0.0 makes a float of a code, and 0 of -0.
                hashes = (hashes ^ (column.gather(rows) + 0.0).view(np.uint64)) * _MIXER
                hashes ^= hashes >> np.uint64(32)
            return hashes

        return _Hashed(self.rows, spill.each(of_block, *self))

    def among(self, ascending: Hashes) -> "_Hashed":
        found = _is_among(self.hashes, ascending)
        return _Hashed(spill.kept(self.rows[found]), spill.kept(self.hashes[found]))


def _shared(train: Hashes, test: Hashes) -> Hashes:
    """Ascending, and each once."""
    train, test = np.sort(train), np.sort(test)
    return np.unique(test[_is_among(test, train)])


def _is_among(hashes: Hashes, ascending: Hashes) -> Bools:
    if not len(ascending):
        return np.zeros(len(hashes), np.bool_)
    return spill.each(
        lambda own: ascending.take(ascending.searchsorted(own), mode="clip") == own, hashes
    )
