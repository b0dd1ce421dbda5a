"""Which models' scores can be ranked, which is the best, and how their specs differ."""

import json
from dataclasses import dataclass
from typing import NamedTuple

from glmserve.schemas.model import ModelFacts
from glmserve.schemas.registry import ModelSummary
from glmserve.schemas.report import Report, Scores
from glmserve.web.charts.extract import Extract
from glmserve.web.form_fields import values_by_path
from glmserve.web.wording import score

_LOWER_IS_BETTER = {"mse", "rmse", "mae", "deviance", "pinball", "log_loss"}
_OF_ONE_LOSS = {"deviance", "pinball", "pseudo_r2"}
_DIGITS = 4
# The page shows these by itself, but for the precedent, which nobody chose.
_NOT_OPTIONS = {"dataset", "name", "target", "family", "precedent"}


@dataclass(frozen=True)
class Entrant:
    model: ModelSummary
    extract: Extract
    test_values_digest: str | None

    @property
    def facts(self) -> ModelFacts:
        return self.extract.facts

    @property
    def report(self) -> Report:
        return self.extract.report

    @property
    def leaks(self) -> bool:
        return any(warning.code == "target_leak" for warning in self.facts.warnings)

    def has_test_rows_of(self, other: "Entrant") -> bool:
        if self.facts.test_rows_digest == other.facts.test_rows_digest:
            return True
        return (
            self.test_values_digest is not None
            and self.test_values_digest == other.test_values_digest
        )


class Figure(NamedTuple):
    text: str
    is_best: bool


def caveat(entrants: list[Entrant]) -> str | None:
    """Why the scores can't simply be ranked."""
    models = [entrant.facts for entrant in entrants]
    if len({(one.spec.target, one.spec.event_column, one.spec.event_value) for one in models}) > 1:
        return "These models predict different targets, so their scores can't be ranked."
    if any(model.test_rows_digest is None for model in models):
        return "Not all of these models have test rows, so some scores come from training rows."
    if not any(all(map(one.has_test_rows_of, entrants)) for one in entrants):
        is_known = all(one.test_values_digest for one in entrants)
        is_known |= len({model.spec.dataset for model in models}) == 1
        return (
            f"These models {'were' if is_known else 'may have been'} tested on different rows, so "
            "a gap between their scores may come from the rows. Train them on one dataset, with "
            "the same split."
        )
    if len({(model.positive_class, model.spec.weight_column) for model in models}) > 1:
        return "These models differ in their positive class or row weights, and so do their scores."
    return None


def score_rows(entrants: list[Entrant], is_ranked: bool) -> dict[str, list[Figure]]:
    """A winner leads alone in the digits shown, among two or more models that don't leak."""
    # Each family measures deviance in its own way.
    losses = {
        (
            one.family,
            one.spec.tweedie_power,
            one.spec.quantile,
            one.dispersion,
            one.spec.exposure_column,
        )
        for one in (entrant.facts for entrant in entrants)
    }
    rows = {}
    for metric in Scores.model_fields:
        values = [getattr(entrant.report.metrics, metric) for entrant in entrants]
        repeats = metric == "deviance" and values == [one.report.metrics.mse for one in entrants]
        if repeats or all(value is None for value in values):
            continue
        texts = [score(value, digits=_DIGITS) for value in values]
        rivals = [at for at, one in enumerate(entrants) if values[at] is not None and not one.leaks]
        rivals.sort(key=values.__getitem__, reverse=metric not in _LOWER_IS_BETTER)
        has_winner = is_ranked and len(rivals) > 1 and texts[rivals[0]] != texts[rivals[1]]
        has_winner &= metric != "share_below" and (metric not in _OF_ONE_LOSS or len(losses) == 1)
        rows[metric] = [
            Figure(text, has_winner and at == rivals[0]) for at, text in enumerate(texts)
        ]
    return rows


def warnings_by_text(entrants: list[Entrant]) -> dict[str, list[Entrant]]:
    """Those of leaks first."""
    found: dict[str, list[Entrant]] = {}
    given = [(warning, one) for one in entrants for warning in one.facts.warnings]
    for warning, entrant in sorted(given, key=lambda pair: pair[0].code != "target_leak"):
        found.setdefault(warning.detail, []).append(entrant)
    return found


def spec_differences(entrants: list[Entrant]) -> dict[str, list[str]]:
    """By option, its value for each model."""
    specs = [_options(entrant.facts) for entrant in entrants]
    paths = dict.fromkeys(path for spec in specs for path in spec)
    rows = {path: [spec.get(path, "–") for spec in specs] for path in paths}
    return {path: row for path, row in rows.items() if len(set(row)) > 1}


def _options(facts: ModelFacts) -> dict[str, str]:
    unused = {"penalty"} if facts.spec.is_additive else set()
    values = values_by_path(facts.spec.model_dump(mode="json", exclude=_NOT_OPTIONS | unused))
    return {
        path: _in_words(value)
        for path, value in values.items()
        if value not in (None, []) and not isinstance(value, dict)
    }


def _in_words(value: object) -> str:
    if isinstance(value, list) and not any(isinstance(one, list | dict) for one in value):
        return ", ".join(map(_in_words, value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
