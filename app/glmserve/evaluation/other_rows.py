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
_MOST_STRANGE = 100_000
_CELLS_AT_ONCE = 1 << 22
_FIX = "Correct or remove such rows."


def evaluation_inputs(predictor: Predictor, evidence: Evidence | None, table: Table) -> list[Input]:
    """The columns that `evaluate` reads, with the types that it needs them in."""
    return labelled_inputs(predictor, weight_column_of(predictor, evidence), table)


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
    predictor = at_threshold(predictor, threshold)
    warnings: list[Notice] = []
    rows, sample = labelled_sample(
        predictor, table, weight_column_of(predictor, evidence), warnings
    )
    sample = sample.with_noise(table, rows)
    offset = offsets_of(predictor, table, rows)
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
    findings = Findings(predictor)
    found = scored_rows(predictor, table, weight_column, findings, among)
    warnings += findings.warnings()
    return found


class Findings:
    """What is left out or doubtful among a table's rows, gathered over its blocks."""

    def __init__(self, predictor: Predictor) -> None:
        self.scorer, self.notices = Scorer(predictor), NoticeTally(TrainingRanges(predictor))
        self.scored = self.unlabelled = self.unknown = 0
        self.strange: dict[Label, None] = {}
        """The classes that the model doesn't know."""
        self.has_weights = False
        self.absent_weights: str | None = None

    def warnings(self) -> list[Notice]:
        """Raises if too few rows could be scored."""
        predictor, found = self.scorer.predictor, []
        target = predictor.target
        if not self.scored + self.unknown:
            raise InvalidInput(
                "too_few_rows",
                f"No row has a value for {quoted(target)}"
                f"{' and a weight above 0' * self.has_weights}, so there is nothing to score.",
            )
        if self.unlabelled:
            detail = (
                f"Left out {counted(self.unlabelled, 'row')} with no value for {quoted(target)}."
            )
            found.append(Notice(code="rows_dropped", detail=detail, column=target))
        if name := self.absent_weights:
            detail = f"The dataset has no weight column {quoted(name)}, so every row counts once."
            found.append(Notice(code="weights_absent", detail=detail, column=name))
        if self.unknown:
            cause = (
                f"{quoted(target)} has a class that the model doesn't know in "
                f"{counted(self.unknown, 'row')}: {listed(list(self.strange))}."
            )
            if self.unknown > MAX_UNKNOWN_SHARE * (self.scored + self.unknown):
                fix = f"The model's classes are {listed(predictor.classes or [])}. {_FIX}"
                raise InvalidInput("unknown_class", f"{cause} {fix}")
            detail = f"{cause} The report leaves such rows out."
            found.append(Notice(code="unseen_class", detail=detail, column=target))
        return found + self.notices.notices()


def at_threshold(predictor: Predictor, threshold: float | None) -> Predictor:
    if threshold is None:
        return predictor
    check_threshold(threshold, predictor.positive_class)
    return predictor.model_copy(update={"threshold": threshold})


def scored_rows(
    predictor: Predictor,
    table: Table,
    weight_column: str | None,
    findings: Findings,
    among: Ints | None = None,
) -> tuple[Ints, Sample]:
    """As `labelled_sample`, for a table or a block of one, which may have no such rows."""
    target = table[predictor.target]
    rows = np.flatnonzero(has_target(target))
    findings.unlabelled += len(target) - len(rows)
    if among is not None:
        rows = np.intersect1d(rows, among, assume_unique=True)
    weights = _weights(table, weight_column, rows, findings)
    if weights is not None:
        rows = rows[weights[rows] > 0]
    if predictor.classes is None:
        y = _quantities(predictor, target, rows)
        if own := predictor.survival:
            y = follow_up(y, _events(own, table[own.event_column], rows))
    else:
        rows, y = _classes(predictor, target, rows, findings)
    if not len(rows):
        return rows, Sample(predictor, y, np.empty((0, 0)), None)

    findings.scored += len(rows)
    eta = _linear(table, rows, findings)
    weights = None if weights is None else weights[rows]
    return rows, Sample(predictor, y, eta, weights, _exposure_weights(predictor, table, rows))


@np.errstate(over="ignore", invalid="ignore")
def scores_on(table: Table, rows: Ints, sample: Sample) -> Scores:
    """With the best constant for these very rows as the baseline, which is fair to any model."""
    offset = offsets_of(sample.predictor, table, rows)
    return scores_of(sample, sample.with_baseline(sample.baseline_intercepts(offset), offset))


def offsets_of(predictor: Predictor, table: Table, rows: Ints) -> Floats | None:
    names = {"offset_column": predictor.offset_column, "exposure_column": predictor.exposure_column}
    offset = row_offsets({role: table[name] for role, name in names.items() if name}, rows)
    return None if offset is None else offset[rows]


def _count_trained(
    fingerprint: Fingerprint, table: Table, rows: Ints, warnings: list[Notice]
) -> int:
    shared = overlap(fingerprint, table)
    if count := shared.count_among(rows):
        about = "" if shared.untold is None else "about "
        detail = (
            f"The model was trained on {about}{count:,} of these {counted(len(rows), 'row')}, so "
            "the figures are optimistic. Evaluate it on newer rows, or read its own report."
        )
        if shared.is_estimate:
            detail += (
                " Different rows are often equal in every column, so the count may be too high."
            )
        warnings.append(Notice(code="training_rows", detail=detail))
    return count


def weight_column_of(predictor: Predictor, evidence: Evidence | None) -> str | None:
    return evidence.weight_column if evidence else predictor.total_column


def _has_column(table: Table, name: str) -> bool:
    return level_key(name) in map(level_key, table.columns)


def _weights(table: Table, name: str | None, rows: Ints, findings: Findings) -> Floats | None:
    if name is None or name not in table:
        findings.absent_weights = name
        return None
    findings.has_weights = True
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
    predictor: Predictor, target: Column, rows: Ints, findings: Findings
) -> tuple[Ints, Floats]:
    """The rows whose class the model knows, and their classes coded as in training."""
    classes = predictor.classes or []
    y, strange = _positions(classes, target, rows)
    findings.unknown += int((y < 0).sum())
    if len(findings.strange) < _MOST_STRANGE:
        findings.strange |= dict.fromkeys(strange)
    rows, y = rows[y >= 0], y[y >= 0]
    if predictor.positive_class is not None:
        y = y == classes.index(predictor.positive_class)
    return rows, y.astype(float)


def _linear(table: Table, rows: Ints, findings: Findings) -> Floats:
    """With the notices that predicting these rows would give."""
    scorer, parts = findings.scorer, []
    inputs, target = scorer.predictor.inputs, table[scorer.predictor.target]
    columns = Table([target, *(table[entry.name] for entry in inputs if entry.name in table)])
    for own in np.array_split(rows, len(rows) * len(inputs) // _CELLS_AT_ONCE + 1):
        for batch in scorer.layout.batches(columns.take(own), scorer.batch_rows(len(inputs))):
            first = batch.positions[0]
            batch.positions = target.first_row + own[first : first + len(batch.positions)]
            findings.notices.add(batch)
            parts.append(scorer.score(batch))
    eta = np.concatenate(parts, axis=1)
    if len(wild := target.first_row + rows[~np.isfinite(eta).all(axis=0)]):
        detail = f"Row {wild[0] + 1} has a value so large that its prediction overflows. {_FIX}"
        raise InvalidInput("overflow", detail)
    return eta
