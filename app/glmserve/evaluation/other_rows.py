"""A stored model's report on another table of labelled rows."""

import numpy as np

from glmserve.arrays import Bools, Floats, Ints
from glmserve.errors import InvalidInput
from glmserve.evaluation.balance import balance_of
from glmserve.evaluation.classification import check_threshold
from glmserve.evaluation.evidence import gather_evidence, scores_of
from glmserve.evaluation.fingerprint import overlap
from glmserve.evaluation.sample import Sample
from glmserve.json_types import Label, Notice
from glmserve.model.cells import CellReader, level_key
from glmserve.model.families import family_of
from glmserve.model.inputs import Input
from glmserve.model.labels import distinct_labels, has_target
from glmserve.model.predictor import Predictor
from glmserve.model.risk_sets import follow_up
from glmserve.model.row_roles import exposure_weights, row_offsets, row_weights
from glmserve.model.survival import Survival
from glmserve.prediction.notices import NoticeTally, TrainingRanges
from glmserve.prediction.scorer import Scorer
from glmserve.refusals import refuse_values
from glmserve.schemas.fingerprint import Fingerprint
from glmserve.schemas.report import Evidence, Report, Scores
from glmserve.table import Column, Table
from glmserve.wording import counted, listed, quoted

# Leaving out more would flatter the model, and suggests that the labels are coded differently.
MAX_UNKNOWN_SHARE = 0.05
_FIX = "Correct or remove such rows."


def evaluation_inputs(predictor: Predictor, evidence: Evidence | None, table: Table) -> list[Input]:
    """The columns that `evaluate` reads, with the types that it needs them in."""
    return labelled_inputs(predictor, _weight_column(predictor, evidence), table)


def labelled_inputs(predictor: Predictor, weight_column: str | None, table: Table) -> list[Input]:
    if not _has_column(table, predictor.target):
        raise InvalidInput(
            "missing_column",
            f"The dataset has no column {quoted(predictor.target)}, which is the model's target. "
            "Evaluation needs the true values; use predict for rows without them.",
        )
    wanted = {entry.name: entry for entry in predictor.inputs}
    wanted[predictor.target] = Input(
        name=predictor.target,
        type="number" if predictor.classes is None else "category",
        format=predictor.target_format,
        levels=[str(label) for label in predictor.classes or []],
    )
    if own := predictor.survival:
        marks, levels = own.event_column, list(map(str, (own.event_value, *own.censored_values)))
        if not _has_column(table, marks):
            detail = f"The dataset has no column {quoted(marks)}, which says how each time ended."
            raise InvalidInput("missing_column", detail)
        wanted[marks] = Input(name=marks, type="category", format=own.event_format, levels=levels)
    if weight_column and _has_column(table, weight_column):
        wanted[weight_column] = Input(name=weight_column, type="number")
    return list(wanted.values())


@np.errstate(over="ignore", invalid="ignore")
def evaluate(
    predictor: Predictor,
    evidence: Evidence | None,
    table: Table,
    threshold: float | None,
    fingerprint: Fingerprint | None = None,
) -> Report:
    """The table has been conformed to `evaluation_inputs`. An imported model has no evidence."""
    if threshold is not None:
        check_threshold(threshold, predictor.positive_class)
        predictor = predictor.model_copy(update={"threshold": threshold})
    warnings: list[Notice] = []
    rows, sample = labelled_sample(predictor, table, _weight_column(predictor, evidence), warnings)
    sample = sample.with_noise(table, rows)
    offset = _offsets(predictor, table, rows)
    if evidence is None:
        baseline = sample.baseline_intercepts(offset)
        detail = "The model was imported without its baseline, so that was learned on these rows."
        warnings.append(Notice(code="baseline_from_these_rows", detail=detail))
    else:
        baseline = evidence.baseline_intercepts
    class_weights = evidence.class_weights if evidence else None
    report = gather_evidence(sample, offset, "dataset", baseline, class_weights).report
    balance = evidence.report.balance if evidence else None
    ranked = [column.name for column in balance.columns] if balance else []
    report.balance = balance_of(sample, table, rows, ranked)
    if fingerprint is not None:
        report.training_rows = _count_trained(fingerprint, table, rows, warnings)
    report.warnings = warnings + report.warnings
    return report


@np.errstate(over="ignore", invalid="ignore")
def labelled_sample(
    predictor: Predictor,
    table: Table,
    weight_column: str | None,
    warnings: list[Notice],
    among: Ints | None = None,
) -> tuple[Ints, Sample]:
    """The rows that can be scored, and the model's answers for them."""
    target = table[predictor.target]
    rows = _labelled_rows(target, warnings)
    if among is not None:
        rows = np.intersect1d(rows, among, assume_unique=True)
    weights = _weights(table, weight_column, rows, warnings)
    if weights is not None:
        rows = rows[weights[rows] > 0]
    if not len(rows):
        raise InvalidInput(
            "too_few_rows",
            f"No row has a value for {quoted(target.name)}"
            f"{'' if weights is None else ' and a weight above 0'}, so there is nothing to score.",
        )
    if predictor.classes is None:
        y = _quantities(predictor, target, rows)
        if own := predictor.survival:
            y = follow_up(y, _events(own, table[own.event_column], rows))
    else:
        rows, y = _classes(predictor, target, rows, warnings)

    eta = _linear(predictor, table, rows, warnings)
    weights = None if weights is None else weights[rows]
    return rows, Sample(predictor, y, eta, weights, _exposure_weights(predictor, table, rows))


@np.errstate(over="ignore", invalid="ignore")
def scores_on(table: Table, rows: Ints, sample: Sample) -> Scores:
    """With the best constant for these very rows as the baseline, which is fair to any model."""
    offset = _offsets(sample.predictor, table, rows)
    return scores_of(sample, sample.with_baseline(sample.baseline_intercepts(offset), offset))


def _offsets(predictor: Predictor, table: Table, rows: Ints) -> Floats | None:
    names = {"offset_column": predictor.offset_column, "exposure_column": predictor.exposure_column}
    offset = row_offsets({role: table[name] for role, name in names.items() if name}, rows)
    return None if offset is None else offset[rows]


def _count_trained(
    fingerprint: Fingerprint, table: Table, rows: Ints, warnings: list[Notice]
) -> int:
    shared = overlap(fingerprint, table)
    count = 0 if shared.is_chance else int(shared.trained[rows].sum())
    if count:
        detail = (
            f"The model was trained on {count:,} of these {counted(len(rows), 'row')}, so the "
            "figures are optimistic. Evaluate it on newer rows, or read its own report."
        )
        if shared.is_estimate:
            detail += (
                " Different rows are often equal in every column, so the count may be too high."
            )
        warnings.append(Notice(code="training_rows", detail=detail))
    return count


def _weight_column(predictor: Predictor, evidence: Evidence | None) -> str | None:
    return evidence.weight_column if evidence else predictor.total_column


def _has_column(table: Table, name: str) -> bool:
    return level_key(name) in map(level_key, table.columns)


def _labelled_rows(target: Column, warnings: list[Notice]) -> Ints:
    rows = np.flatnonzero(has_target(target))
    if dropped := len(target.values) - len(rows):
        detail = f"Left out {counted(dropped, 'row')} with no value for {quoted(target.name)}."
        warnings.append(Notice(code="rows_dropped", detail=detail, column=target.name))
    return rows


def _weights(table: Table, name: str | None, rows: Ints, warnings: list[Notice]) -> Floats | None:
    if name is None:
        return None
    if name not in table:
        detail = f"The dataset has no weight column {quoted(name)}, so every row counts once."
        warnings.append(Notice(code="weights_absent", detail=detail, column=name))
        return None
    column = table[name]
    refuse_values(column, rows, column.gaps()[rows], "Every row needs a weight", _FIX)
    return row_weights({"weight_column": column}, rows)


def _exposure_weights(predictor: Predictor, table: Table, rows: Ints) -> Floats | None:
    # A model of the first format was fitted, and scored, with its exposure as an offset alone.
    if predictor.exposure_column is None or predictor.format_version == 1:
        return None
    family = family_of(predictor.family, predictor)
    weights = exposure_weights(family, table[predictor.exposure_column], rows)
    return None if weights is None else weights[rows]


def _quantities(predictor: Predictor, target: Column, rows: Ints) -> Floats:
    y: Floats = target.values[rows]
    domain = family_of(predictor.family, predictor).domain
    need = f"A {predictor.family} model needs a target {domain}"
    refuse_values(target, rows, domain.excludes(y), need, _FIX)
    return y


def _events(survival: Survival, column: Column, rows: Ints) -> Bools:
    """A value that training never saw is refused: taking it for censored could be wrong."""
    known = [survival.event_value, *survival.censored_values]
    need = "Every row needs to say how its time ended"
    refuse_values(column, rows, ~has_target(column)[rows], need, _FIX)
    positions, strange = _positions(known, column, rows)
    if strange:
        raise InvalidInput(
            "invalid_values",
            f"{quoted(column.name)} has {listed(strange)}, but the model was trained with "
            f"{listed(known)}, of which the first marks the event. {_FIX}",
        )
    return np.asarray(positions == 0)


def _positions(known: list[Label], column: Column, rows: Ints) -> tuple[Ints, list[Label]]:
    """Each row's place among the known labels, or -1; and the labels that have none."""
    labels, stored = distinct_labels(column, rows)
    reader = CellReader("category", [str(label) for label in known])
    places = np.array([reader.read(label) for label in labels], dtype=np.intp)
    strange = [labels[place] for place in np.flatnonzero(places < 0)]
    return places[np.searchsorted(stored, column.values[rows])], strange


def _classes(
    predictor: Predictor, target: Column, rows: Ints, warnings: list[Notice]
) -> tuple[Ints, Floats]:
    """The rows whose class the model knows, and their classes coded as in training."""
    classes = predictor.classes or []
    y, strange = _positions(classes, target, rows)
    if unknown := int((y < 0).sum()):
        cause = (
            f"{quoted(target.name)} has a class that the model doesn't know in "
            f"{counted(unknown, 'row')}: {listed(strange)}."
        )
        if unknown > MAX_UNKNOWN_SHARE * len(rows):
            fix = f"The model's classes are {listed(classes)}. {_FIX}"
            raise InvalidInput("unknown_class", f"{cause} {fix}")
        detail = f"{cause} The report leaves such rows out."
        warnings.append(Notice(code="unseen_class", detail=detail, column=target.name))
        rows, y = rows[y >= 0], y[y >= 0]
    if predictor.positive_class is not None:
        y = y == classes.index(predictor.positive_class)
    return rows, y.astype(float)


def _linear(predictor: Predictor, table: Table, rows: Ints, warnings: list[Notice]) -> Floats:
    """With the warnings that predicting these rows would give."""
    scorer, notices, parts = Scorer(predictor), NoticeTally(TrainingRanges(predictor)), []
    for batch in scorer.layout.batches(table, scorer.batch_rows(len(predictor.inputs)), rows):
        notices.add(batch)
        parts.append(scorer.score(batch))
    warnings += notices.notices()
    eta = np.concatenate(parts, axis=1)
    if len(wild := rows[~np.isfinite(eta).all(axis=0)]):
        detail = f"Row {wild[0] + 1} has a value so large that its prediction overflows. {_FIX}"
        raise InvalidInput("overflow", detail)
    return eta
