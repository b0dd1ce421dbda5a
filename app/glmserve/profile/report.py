"""Puts a table's profile together, with the target's classes or its shapes."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from glmserve.arrays import Floats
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
from glmserve.profile.suggestions import as_spec, obstacle, suggest
from glmserve.profile.summaries import MOST_HISTOGRAMS, defined, histogram, moments, summarise
from glmserve.refusals import column_named
from glmserve.schemas.profile import (
    CorrelatedPair,
    Correlations,
    LevelCount,
    Profile,
    TargetProfile,
    TargetShape,
)
from glmserve.table import GAP_CODE, Column, Table

WEAK_BELOW = 0.1
CORRELATED_ABOVE = 0.7
MOST_IN_MATRIX = 50
MOST_COMPARED = 1_000
MOST_PAIRS = 100


def profile(table: Table, dataset_id: str, target: str | None) -> Profile:
    outcome = None if target is None else _labelled(column_named(table, target, "target"))
    features = [column for column in table if column.name != target]
    summaries = summarise(list(table), table.n_rows)
    rows = np.arange(table.n_rows) if outcome is None else np.flatnonzero(~outcome.gaps())
    unusable = find_unusable(features, rows, outcome, True) if features and len(rows) else {}
    for name, reason in unusable.items():
        summaries[name].left_out = reason

    strength = {}
    if outcome is not None and len(outcome.levels) <= MOST_LEVELS:
        strength = with_target(features, outcome)
    for name, figure in strength.items():
        summaries[name].target_correlation = figure

    usable = [column for column in features if column.name not in unusable]
    correlations, pairs, warnings = _between_columns(usable, outcome, strength, table.n_rows)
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
    if outcome is None:
        return answer
    answer.target = _describe_target(outcome)
    others = [summaries[column.name] for column in features]
    if detail := obstacle(outcome, others):
        answer.warnings.append(Notice(code="no_suggestion", detail=detail, column=outcome.name))
    else:
        answer.suggestions = suggest(outcome, answer.target, others)
        answer.suggested_spec = as_spec(dataset_id, outcome.name, answer.suggestions)
    return answer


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


def _describe_target(column: Column) -> TargetProfile:
    ordered = np.sort(column.values[~column.gaps()])
    distinct, counts = np.unique(ordered, return_counts=True)
    if column.is_coded or len(distinct) == 2:
        numbers = (int(x) if x.is_integer() else x for x in distinct.tolist())
        labels: Sequence[Label] = column.levels or tuple(numbers)
        classes = [
            LevelCount(level=label, count=count)
            for label, count in zip(labels[:MOST_LEVELS], counts.tolist(), strict=False)
        ]
        return TargetProfile(name=column.name, task="classification", classes=classes)
    if not len(ordered):
        return TargetProfile(name=column.name, task="regression")

    shapes = [_shape("none", ordered)]
    # log1p is for a target with zeros: beside log it would make the choice depend on the unit.
    low = ordered[0]
    allowed: dict[TransformName, bool] = {"sqrt": low >= 0, "log": low > 0, "log1p": low == 0}
    shapes += [_shape(name, TRANSFORMS[name].of(ordered)) for name in allowed if allowed[name]]
    best = min(shapes, key=lambda shape: np.inf if shape.skew is None else abs(shape.skew))
    return TargetProfile(
        name=column.name,
        task="regression",
        skew=shapes[0].skew,
        histogram=shapes[0].histogram,
        transforms=shapes,
        suggested_transform=None if best.name == "none" else best.name,
    )


def _shape(name: Literal["none", TransformName], ordered: Floats) -> TargetShape:
    (skew,) = defined(moments(ordered[None])[2])
    return TargetShape(name=name, skew=skew, histogram=histogram(ordered))
