"""Puts a table's profile together, with the target's classes or its shapes."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Literal

import numpy as np

from glmserve import sampling
from glmserve.arrays import Floats
from glmserve.features.censoring import censored_target
from glmserve.features.unusable import find_unusable
from glmserve.json_types import Label, Notice, TransformName
from glmserve.model.labels import has_target
from glmserve.model.transforms import TRANSFORMS
from glmserve.profile.correlations import (
    MOST_LEVELS,
    as_numbers,
    is_scale,
    pearson,
    row_step,
    with_target,
)
from glmserve.profile.standing_rows import is_long, standing_rows
from glmserve.profile.suggestions import as_spec, obstacle, suggest
from glmserve.profile.summaries import (
    MOST_HISTOGRAMS,
    defined,
    histogram,
    moments,
    summarise,
    tallied_histogram,
    tallied_moments,
)
from glmserve.profile.tallies import MOST_DISTINCT, NumberTally, value_counts
from glmserve.refusals import column_named
from glmserve.schemas.profile import (
    ColumnProfile,
    CorrelatedPair,
    Correlations,
    LevelCount,
    Profile,
    TargetProfile,
    TargetShape,
)
from glmserve.settings import Limits
from glmserve.table import GAP_CODE, Column, Table

WEAK_BELOW = 0.1
CORRELATED_ABOVE = 0.7
MOST_IN_MATRIX = 50
MOST_COMPARED = 1_000
MOST_PAIRS = 100
_LIMITS = Limits()


def profile(table: Table, dataset_id: str, target: str | None, limits: Limits = _LIMITS) -> Profile:
    whole = None if target is None else column_named(table, target, "target")
    summaries = summarise(list(table), table.n_rows)
    has_classes = whole is not None and summaries[whole.name].distinct <= 2 * MOST_LEVELS
    standing = standing_rows(table, whole, has_classes, limits.scratch_dir)
    outcome = None if target is None else _labelled(standing[target])
    features = [column for column in standing if column.name != target]
    if is_long(table):
        unusable = _unusable_in_long(table, standing, whole, summaries)
    else:
        unusable = _unusable(features, outcome)
    for name, reason in unusable.items():
        summaries[name].left_out = reason

    strength = {}
    if outcome is not None and len(outcome.levels) <= MOST_LEVELS:
        strength = with_target(features, outcome)
    for name, figure in strength.items():
        summaries[name].target_correlation = figure

    usable = [column for column in features if column.name not in unusable]
    correlations, pairs, warnings = _between_columns(usable, outcome, strength, standing.n_rows)
    if is_long(table):
        limit = (
            f"Quartiles, correlations and suggestions are from {sampling.SAMPLE_ROWS:,} rows, "
            f"and a count of more than {MOST_DISTINCT:,} distinct numbers is an estimate."
        )
        warnings.append(_limited(limit))
    if sum(not column.is_coded for column in table) > MOST_HISTOGRAMS:
        warnings.append(_limited(f"Only the first {MOST_HISTOGRAMS} columns have histograms."))
    answer = Profile(
        dataset=dataset_id,
        rows=table.n_rows,
        columns=list(summaries.values()),
        two_valued=[name for name, summary in summaries.items() if summary.two_valued],
        correlations=correlations,
        correlated_pairs=pairs,
        weak_features=[one.name for one in usable if abs(strength.get(one.name, 1)) < WEAK_BELOW],
        target=None,
        suggested_spec=None,
        suggestions=[],
        warnings=warnings,
    )
    if outcome is None or whole is None:
        return answer
    answer.target = _describe_target(outcome, whole)
    others = [summaries[column.name] for column in features]
    if detail := obstacle(outcome, others):
        answer.warnings.append(Notice(code="no_suggestion", detail=detail, column=outcome.name))
    else:
        answer.suggestions = suggest(outcome, answer.target, others)
        answer.suggested_spec = as_spec(dataset_id, outcome.name, answer.suggestions)
        answer.warnings += censored_target(outcome, features)
    return answer


def _unusable(features: Sequence[Column], target: Column | None) -> dict[str, str]:
    if not features:
        return {}
    rows = np.arange(len(features[0])) if target is None else np.flatnonzero(~target.gaps())
    return find_unusable(features, rows, target, True) if len(rows) else {}


def _unusable_in_long(
    table: Table, sample: Table, target: Column | None, summaries: dict[str, ColumnProfile]
) -> dict[str, str]:
    """Some rows suggest the reason, and the exact counts must bear it out."""
    names = [name for name in table.columns if target is None or name != target.name]
    outcome = target and _labelled(sample[target.name])
    found = _unusable([sample[name] for name in names], outcome)
    if target is not None:
        outcome = _labelled(*sampling.picked([target], range(sampling.SAMPLE_ROWS)))
    for name in names:
        own = summaries[name]
        if own.type == "number" and 2 * own.distinct > own.count:
            # Only rows in a run show whether numbers count them.
            found |= _unusable([table[name].take(slice(sampling.SAMPLE_ROWS))], outcome)
        kind = found.get(name, "").partition(":")[0]
        if kind in ("empty", "constant"):
            if own.count and (own.distinct > 1 or own.missing or kind == "empty"):
                del found[name]
        elif kind and own.type != "text" and 2 * own.distinct <= own.count:
            del found[name]
        elif kind and table[name].is_coded:
            found[name] = f"{kind}: {own.distinct:,} different values in {own.count:,} rows"
    return found


def _between_columns(
    features: Sequence[Column], target: Column | None, strength: dict[str, float], rows: int
) -> tuple[Correlations, list[CorrelatedPair], list[Notice]]:
    """Where not all columns can be compared, those closest to the target are."""
    scales = [column for column in features if is_scale(column)]
    ranked = sorted(range(len(scales)), key=lambda at: -abs(strength.get(scales[at].name, 0)))
    chosen = sorted(ranked[:MOST_COMPARED])
    columns = [scales[at] for at in chosen]
    drawn = np.searchsorted(chosen, sorted(ranked[:MOST_IN_MATRIX])).tolist()
    if target is not None and is_scale(target):
        drawn.append(len(columns))
        columns.append(target)
    if not columns:
        return Correlations(names=[], matrix=[]), [], []

    step = row_step(rows, len(columns))
    values = np.stack([as_numbers(column, slice(None, None, step)) for column in columns])
    matrix = pearson(values, values)
    correlations = Correlations(
        names=[columns[at].name for at in drawn],
        matrix=[defined(line) for line in matrix[np.ix_(drawn, drawn)]],
    )
    sizes = np.triu(np.abs(matrix[: len(chosen), : len(chosen)]), 1)
    first, second = np.nonzero(sizes > CORRELATED_ABOVE)
    strongest = np.argsort(-sizes[first, second], kind="stable")[:MOST_PAIRS]
    pairs = [
        CorrelatedPair(a=columns[a].name, b=columns[b].name, correlation=matrix[a, b])
        for a, b in zip(first[strongest], second[strongest], strict=True)
    ]

    which = "that come first" if target is None else "closest to the target"
    limits = (
        (len(scales) > MOST_IN_MATRIX, f"The matrix has the {MOST_IN_MATRIX} columns {which}."),
        (len(scales) > MOST_COMPARED, f"Pairs are among the {MOST_COMPARED:,} columns {which}."),
        (
            len(first) > MOST_PAIRS,
            f"The strongest {MOST_PAIRS} of {len(first):,} pairs are listed.",
        ),
        (step > 1, f"Correlations between columns use one row in {step}."),
    )
    return correlations, pairs, [_limited(detail) for applies, detail in limits if applies]


def _limited(detail: str) -> Notice:
    return Notice(code="profile_limited", detail=detail)


def _labelled(column: Column) -> Column:
    """The target as training sees it: NA and its like are gaps, not levels."""
    if not column.is_coded:
        return column
    present = has_target(column)
    used, codes = np.unique(column.values[present], return_inverse=True)
    values = np.full(len(present), GAP_CODE, dtype=np.int32)
    values[present] = codes
    return Column(column.name, "category", values, tuple(column.levels[code] for code in used))


def _describe_target(column: Column, whole: Column) -> TargetProfile:
    """`column` has the rows that stand for the `whole`."""
    ordered = np.sort(column.values[~column.gaps()])
    distinct, counts = np.unique(ordered, return_counts=True)
    if column.is_coded or len(distinct) == 2:
        numbers = (int(x) if x.is_integer() else x for x in distinct.tolist())
        labels: Sequence[Label] = column.levels or tuple(numbers)
        if is_long(whole):
            codes = [bisect_left(whole.levels, level) for level in column.levels[:MOST_LEVELS]]
            counts = value_counts(whole, np.array(codes) if column.is_coded else distinct)
        classes = [
            LevelCount(level=label, count=count)
            for label, count in zip(labels[:MOST_LEVELS], counts.tolist(), strict=False)
        ]
        return TargetProfile(name=column.name, task="classification", classes=classes)
    if not len(ordered):
        return TargetProfile(name=column.name, task="regression")

    shapes = [_shape("none", ordered, whole)]
    # log1p is for a target with zeros: beside log it would make the choice depend on the unit.
    low = whole.extremes()[0]
    allowed: dict[TransformName, bool] = {"sqrt": low >= 0, "log": low > 0, "log1p": low == 0}
    shapes += [_shape(name, ordered, whole) for name in allowed if allowed[name]]
    best = min(shapes, key=lambda shape: np.inf if shape.skew is None else abs(shape.skew))
    return TargetProfile(
        name=column.name,
        task="regression",
        skew=shapes[0].skew,
        histogram=shapes[0].histogram,
        transforms=shapes,
        suggested_transform=None if best.name == "none" else best.name,
    )


def _shape(name: Literal["none", TransformName], ordered: Floats, whole: Column) -> TargetShape:
    change = np.asarray if name == "none" else TRANSFORMS[name].of
    if is_long(whole):
        tally = NumberTally(whole, change)
        return TargetShape(
            name=name, skew=tallied_moments(tally)[2], histogram=tallied_histogram(tally)
        )
    (skew,) = defined(moments((values := change(ordered))[None])[2])
    return TargetShape(name=name, skew=skew, histogram=histogram(values))
