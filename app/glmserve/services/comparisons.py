"""A version of a name beside the live one, on rows that neither was trained on."""

from dataclasses import dataclass

import numpy as np

from glmserve.arrays import Bools, Ints
from glmserve.errors import InvalidInput, NotFound
from glmserve.evaluation.fingerprint import PlaceCheck, in_trained_groups, overlap
from glmserve.evaluation.many_rows import rows_at_once
from glmserve.evaluation.other_rows import labelled_inputs, labelled_sample, scores_on
from glmserve.evaluation.sample import Sample
from glmserve.evaluation.versions import FEWEST_ROWS, clusters_of, loss_difference
from glmserve.ingest.conform import conform, conformed_blocks
from glmserve.json_types import Notice
from glmserve.model.cells import level_key
from glmserve.model.compatibility import breaking_changes, quantity_change
from glmserve.model.inputs import Input, match_columns
from glmserve.model.predictor import Predictor
from glmserve.sampling import picked
from glmserve.schemas.comparison import LossDifference, VersionComparison
from glmserve.schemas.fingerprint import Fingerprint
from glmserve.schemas.registry import ModelSummary, NamedModel
from glmserve.schemas.spec import Spec
from glmserve.services.datasets import Datasets
from glmserve.services.models import Models
from glmserve.services.provenance import Provenance
from glmserve.store.documents import read_predictor
from glmserve.store.store import Store
from glmserve.table import Column, Table
from glmserve.training.fingerprinting import training_fingerprint
from glmserve.wording import counted, listed

_GIVE_ROWS = "Set dataset to labelled rows that neither was trained on."
# Most rows of a version's own dataset can't be scored, so more are drawn than a report takes.
_DRAWN_A_SCORED = 4


@dataclass
class _Version:
    model: ModelSummary
    predictor: Predictor
    spec: Spec | None
    """None if it was imported."""

    @property
    def weight_column(self) -> str | None:
        return self.spec.weight_column if self.spec else self.predictor.total_column


def _impossible(detail: str) -> InvalidInput:
    return InvalidInput("not_comparable", detail)


class Comparisons:
    def __init__(
        self, store: Store, datasets: Datasets, models: Models, provenance: Provenance
    ) -> None:
        self._store = store
        self._datasets = datasets
        self._models = models
        self._provenance = provenance

    def compare(
        self,
        name: str,
        version: int | None = None,
        model_id: str | None = None,
        dataset: str | None = None,
    ) -> VersionComparison:
        """Without a version or a model's id, of the newest version."""
        named = self._store.names.get(name)
        chosen = _choose(named, version, model_id)
        live, other = (self._load(id) for id in (named.live_model_id, chosen.id))
        answer = VersionComparison(
            name=name,
            version=chosen.version or 0,
            live_version=named.live_version,
            verdict="not_comparable",
            detail="",
            dataset=dataset,
            breaking_changes=breaking_changes(live.predictor, other.predictor),
        )
        if dataset is not None:
            self._datasets.get(dataset)
        try:
            _check_alike(live, other)
            self._score(answer, live, other)
        except InvalidInput as error:
            answer.detail = error.detail
        return answer

    def _load(self, model_id: str) -> _Version:
        facts = self._models.facts(model_id)
        model, predictor = self._models.summary(model_id), self._models.predictor(model_id)
        return _Version(model, predictor, facts.spec if facts else None)

    def _score(self, answer: VersionComparison, live: _Version, other: _Version) -> None:
        is_chosen, pair = answer.dataset is not None, (live, other)
        newer = live if answer.live_version > answer.version else other
        answer.dataset, table = self._rows(answer.dataset, newer)
        weight = live.weight_column or other.weight_column
        known = [self._fingerprint(one, table.n_rows, answer, is_chosen) for one in pair]
        inputs = [labelled_inputs(one.predictor, weight, table) for one in pair]
        splits = [one.spec.split for one in pair if one.spec]
        whole, drawn = table, _drawn(table, pair, answer)
        table = whole if drawn is None else picked(whole, drawn)
        tables, seen = [conform(table, own) for own in inputs], np.zeros(table.n_rows, bool)
        for one, fingerprint, read, own in zip(pair, known, inputs, tables, strict=True):
            if fingerprint and drawn is not None:
                fingerprint = _for_sample(fingerprint, whole, read, own, drawn)
            if fingerprint:
                seen |= _seen(one, fingerprint, own, answer)
        group = _first_of(table, [split.group_column for split in splits])
        if group is not None:
            seen |= np.isin(group.values, group.values[seen])
        rows = np.flatnonzero(~seen)
        _check_enough(rows, table, group, drawn is not None)

        def samples(rows: Ints) -> list[tuple[Ints, Sample]]:
            both = zip(pair, tables, strict=True)
            return [labelled_sample(one.predictor, own, weight, [], rows) for one, own in both]

        (rows, first), (others, second) = samples(rows)
        if not np.array_equal(rows, others):
            (rows, first), (_, second) = samples(np.intersect1d(rows, others))
        _check_enough(rows, table, group, drawn is not None)
        time = _first_of(table, [split.time_column for split in splits])
        answer.difference = loss_difference(first, second, clusters_of(rows, group, time))
        answer.rows = len(rows)
        answer.live_scores = scores_on(tables[0], rows, first)
        answer.scores = scores_on(tables[1], rows, second)
        _give_verdict(answer, answer.difference)

    def _rows(self, dataset: str | None, newer: _Version) -> tuple[str, Table]:
        """Those that were asked for, or else the newer version's, as that one reads them."""
        version, spec = newer.model.version, newer.spec
        if dataset is not None and not (spec and spec.dataset == dataset):
            precedent = self._provenance.precedent(newer.model.id)
            return dataset, self._datasets.table_like(dataset, precedent)
        if spec is None:
            raise _impossible(
                f"Version {version} was imported, so it has no test rows. {_GIVE_ROWS}"
            )
        try:
            return spec.dataset, self._datasets.table_like(spec.dataset, spec.precedent)
        except NotFound:
            raise _impossible(
                f"The dataset of version {version} was deleted. {_GIVE_ROWS}"
            ) from None

    def _fingerprint(
        self, one: _Version, n_rows: int, answer: VersionComparison, is_chosen: bool
    ) -> Fingerprint | None:
        """Of the rows that it can't be scored on. A refitted model gives way to the split's own."""
        model, version = one.model, one.model.version
        facts = self._models.facts(model.id) if model.dataset == answer.dataset else None
        scored = self._store.models.document(model.id, "split_predictor") if facts else None
        plan = self._provenance.plan(facts) if facts and scored else None
        if scored and plan and plan.table.n_rows == n_rows:
            one.predictor = read_predictor(scored)
            detail = (
                f"Version {version} was refitted on all these rows, so the model of its "
                "training rows alone is scored in its place."
            )
            answer.warnings.append(Notice(code="scored_before_refit", detail=detail))
            return training_fingerprint(plan, one.predictor)
        if found := self._provenance.fingerprint(model.id):
            return found
        unknown = self._provenance.why_no_fingerprint(model)
        if not is_chosen:
            raise _impossible(
                f"The training rows of version {version} are unknown: {unknown}. {_GIVE_ROWS}"
            )
        detail = (
            f"The training rows of version {version} are unknown: {unknown}. If some of them "
            "are in this dataset, the comparison flatters it."
        )
        answer.warnings.append(Notice(code="training_rows_unknown", detail=detail))
        return None


def _drawn(table: Table, pair: tuple[_Version, _Version], answer: VersionComparison) -> Ints | None:
    """Some rows of a large table. None for all."""
    most = _DRAWN_A_SCORED * rows_at_once(pair[0].predictor)
    # If only one knows its groups, any row that the other was trained on rules a group out.
    groups = {one.spec.split.group_column if one.spec else None for one in pair}
    if table.n_rows <= most or len(groups) > 1:
        return None
    detail = f"The comparison looked at a random {most:,} of the {table.n_rows:,} rows."
    answer.warnings.append(Notice(code="scored_on_sample", detail=detail))
    return np.sort(np.random.default_rng(0).choice(table.n_rows, most, False, shuffle=False))


def _for_sample(
    fingerprint: Fingerprint, table: Table, inputs: list[Input], sample: Table, rows: Ints
) -> Fingerprint:
    check = PlaceCheck(fingerprint)
    if 0 < check.rows_wanted <= table.n_rows:
        for block in conformed_blocks(table, inputs, len(rows)):
            check.add(block)
    return check.for_sample(sample, rows)


def _seen(
    one: _Version, fingerprint: Fingerprint, table: Table, answer: VersionComparison
) -> Bools:
    shared = overlap(fingerprint, table)
    if shared.is_estimate:
        detail = (
            "Different rows are often equal in every column, so those that version "
            f"{one.model.version} was trained on could be told only by how often each occurs."
        )
        answer.warnings.append(Notice(code="rows_alike", detail=detail))
    # Its groups are all known, and hold the training rows that the hashes can't tell.
    in_groups = in_trained_groups(fingerprint, table)
    return shared.trained | in_groups if in_groups.any() else shared.suspects


def _choose(named: NamedModel, version: int | None, model_id: str | None) -> ModelSummary:
    for model in named.versions:
        if version in (None, model.version) and model_id in (None, model.id):
            return model
    raise NotFound(
        "model_not_found",
        f"{named.name!r} has no such version. "
        f"It has {listed([one.version for one in named.versions])}.",
    )


def _check_alike(live: _Version, other: _Version) -> None:
    version = other.model.version
    if live.model.id == other.model.id:
        raise _impossible(f"Version {version} is the live one. Name another version.")
    if change := quantity_change(live.predictor, other.predictor):
        raise _impossible(f"Version {version} {change}, so the two have no score in common.")
    ours, theirs = (one.predictor.classes or [] for one in (other, live))
    if {level_key(str(label)) for label in ours} != {level_key(str(label)) for label in theirs}:
        raise _impossible(
            f"Version {version} has the classes {listed(ours)}, not {listed(theirs)}, so the two "
            "have no score in common."
        )


def _first_of(table: Table, names: list[str | None]) -> Column | None:
    found = match_columns(list(table.columns), [name for name in names if name])
    return next((table[name] for name in found.values()), None)


def _check_enough(rows: Ints, table: Table, group: Column | None, is_sample: bool) -> None:
    if len(rows) < FEWEST_ROWS:
        kind = "" if group is None else f", nor on another row of their {listed([group.name])}"
        subject = "The dataset's sample" if is_sample else "The dataset"
        raise _impossible(
            f"{subject} has {counted(table.n_rows, 'row')}, of which {len(rows)} can be scored "
            f"because neither version was trained on them{kind}. A comparison needs {FEWEST_ROWS}. "
            f"{_GIVE_ROWS}"
        )


def _give_verdict(answer: VersionComparison, difference: LossDifference) -> None:
    lower, upper = difference.lower, difference.upper
    answer.verdict = "better" if upper < 0 else "worse" if lower > 0 else "no_clear_difference"
    standing = "not clearly better or worse" if lower <= 0 <= upper else answer.verdict
    size = "is the same"
    if lower or upper:
        # A live version without any loss leaves nothing to take a share of.
        base, form = (difference.live_loss, "+.1%") if difference.live_loss > 0 else (1, "+.3g")
        change, low, high = (format(x / base, form) for x in (difference.estimate, lower, upper))
        size = f"changes by {change} (95% interval {low} to {high})"
    answer.detail = (
        f"Version {answer.version} is {standing} than version {answer.live_version}. On "
        f"{counted(answer.rows, 'row')} that neither was trained on, the {difference.loss} {size}."
    )
