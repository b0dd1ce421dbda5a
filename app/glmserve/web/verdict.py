"""How good a model is, in words and in a few figures. Its family says which scores suit it."""

from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from glmserve.baselines import best_constant_scores
from glmserve.model.families import family_of
from glmserve.schemas.model import ModelFacts
from glmserve.schemas.report import Report
from glmserve.web.wording import digits_apart, metric_name, number, percent, score
from glmserve.wording import counted

_ROWS = {
    "test": "On {rows} held out for testing",
    "out_of_fold": "On {rows}, each predicted by a fit that left it out",
    "train": "On the {rows} that it was trained on, which flatter it",
    "dataset": "On {rows}",
}
_BASELINE = "a baseline that ignores every column"


class Tile(NamedTuple):
    name: str
    value: str
    note: str


def baseline_scores(report: Report) -> dict[str, float | None]:
    scores = dict(report.baseline)
    if matrix := report.confusion_matrix:
        scores |= best_constant_scores(matrix.labels, matrix.counts, report.positive_class)
    return scores


def score_tiles(report: Report, metrics: Sequence[str]) -> list[Tile]:
    scores, baseline = dict(report.metrics), baseline_scores(report)
    return [_tile(name, scores[name], baseline[name]) for name in metrics]


def _tile(metric: str, value: float | None, baseline: float | None) -> Tile:
    is_tie = number(value, 5) == number(baseline, 5)
    digits = 3 if is_tie else digits_apart((value, baseline), 3)
    note = "" if baseline is None else f"baseline {score(baseline, True, digits)}"
    return Tile(metric_name(metric), score(value, digits=digits), note)


def headline(facts: ModelFacts, report: Report) -> list[Tile]:
    suited = family_of(facts.family, facts).headline_metrics
    tiles = score_tiles(report, [name for name in suited if _has(report, name)])
    if (error := _median_error(facts, report)) is not None:
        tiles.insert(1, Tile("Median error", number(error, 3), "half are smaller"))
    if (balance := report.balance) and "deviance" in suited:
        if balance.gini is not None:
            tiles.append(Tile("Gini", score(balance.gini), "guessing 0"))
        counted_up = "events" if report.survival else "totals"
        tiles.append(Tile("Actual ÷ predicted", score(balance.total.ratio), f"of the {counted_up}"))
    return tiles


def verdict(facts: ModelFacts, report: Report) -> str:
    suited = family_of(facts.family, facts).headline_metrics
    if report.confusion_matrix is not None:
        sentences = _of_classes(report)
    elif "concordance" in suited:
        sentences = _of_concordance(report)
    elif "pinball" in suited:
        sentences = _of_quantile(facts, report)
    elif "rmse" in suited:
        sentences = _of_squared_error(facts, report)
    else:
        sentences = _of_deviance(facts, report)
    first, *rest = sentences
    rows = _ROWS[report.source].format(rows=counted(report.rows, "row"))
    return " ".join([f"{rows}, {first}.", *(f"{text[0].upper()}{text[1:]}." for text in rest)])


def _has(report: Report, metric: str) -> bool:
    return getattr(report.metrics, metric) is not None


def _median_error(facts: ModelFacts, report: Report) -> float | None:
    """It says nothing of a quantile, which is meant to miss, or of counts that are mostly 0."""
    suited = family_of(facts.family, facts).headline_metrics
    if not (report.residuals and report.predicted_vs_actual) or "pinball" in suited:
        return None
    is_telling = "rmse" in suited or median(report.predicted_vs_actual.actual) > 0
    return report.residuals.median_size if is_telling else None


def _typical_error(facts: ModelFacts, error: float) -> str:
    return f"its predictions of {facts.spec.target} are typically off by {number(error, 3)}"


def _of_squared_error(facts: ModelFacts, report: Report) -> Iterator[str]:
    if (error := _median_error(facts, report)) is not None:
        yield _typical_error(facts, error)
    else:
        mean = number(report.metrics.mae, 3)
        yield f"its predictions of {facts.spec.target} are off by {mean} on average"
    if report.metrics.rmse is not None and report.baseline.rmse:
        # Unlike the error's interval, that of R² allows for rows that are hard for both.
        doubt = _doubt(report, "r2", report.baseline.r2)
        gain = _gain(report.metrics.rmse / report.baseline.rmse, doubt)
        yield f"its RMSE, in which large errors count for more, is {gain}"


def _of_deviance(facts: ModelFacts, report: Report) -> Iterator[str]:
    if (error := _median_error(facts, report)) is not None:
        yield _typical_error(facts, error)
    elif (balance := report.balance) and len(balance.deciles) == 10:
        low, high = ((band.actual or 0) / (band.exposure or 1) for band in balance.deciles[::9])
        whole = "exposure" if facts.spec.exposure_column else "rows"
        if low:
            yield (
                f"the tenth of the {whole} that it rates highest has {number(high / low, 2)} times "
                f"the {facts.spec.target} of the tenth that it rates lowest"
            )
    loss, baseline = report.metrics.deviance, report.baseline.deviance
    if loss is None or not baseline:
        yield "its deviance can't be set against a baseline's"
        return
    doubt = _doubt(report, "pseudo_r2", 0)
    yield f"its deviance is {_gain(loss / baseline, doubt)}"


def _gain(ratio: float, doubt: str) -> str:
    if abs(1 - ratio) < 0.001:
        return f"no better than that of {_BASELINE}"
    if ratio > 1:
        return f"{percent(ratio - 1)} above that of {_BASELINE}, which is worse"
    return f"{percent(1 - ratio)} below that of {_BASELINE}{doubt}"


def _of_quantile(facts: ModelFacts, report: Report) -> Iterator[str]:
    yield (
        f"{facts.spec.target} is at or below its prediction {percent(report.metrics.share_below)} "
        f"of the time, where {percent(facts.spec.quantile)} is the aim"
    )
    if (loss := report.metrics.pinball) is not None and (baseline := report.baseline.pinball):
        yield f"its loss is {percent(loss / baseline)} of that of {_BASELINE}"


def _of_concordance(report: Report) -> Iterator[str]:
    if (share := report.metrics.concordance) is None:
        yield "no two rows show which had its event first, so it can't be scored"
        return
    yield f"in {percent(share)} of pairs it gives the higher risk to the row whose event is first"
    baseline = report.baseline.concordance
    doubt = _doubt(report, "concordance", baseline) if share > (baseline or 0) else ""
    yield f"{_BASELINE} gets {percent(baseline)}{doubt}"


def _of_classes(report: Report) -> Iterator[str]:
    matrix = report.confusion_matrix
    assert matrix
    accuracy, baseline = report.metrics.accuracy, baseline_scores(report)["accuracy"]
    commonest, _ = max(zip(matrix.labels, matrix.counts, strict=True), key=lambda row: sum(row[1]))
    doubt = _doubt(report, "accuracy", baseline) if (accuracy or 0) > (baseline or 0) else ""
    at = (
        ""
        if report.threshold in (None, 0.5)
        else f" at a threshold of {number(report.threshold, 3)}"
    )
    yield f"it picks the right class {percent(accuracy)} of the time{at}"
    yield f"always answering {commonest} gets {percent(baseline)}{doubt}"
    if not report.per_class and report.metrics.roc_auc is not None:
        yield (
            f"it ranks a row of class {report.positive_class} above one of the other class "
            f"in {percent(report.metrics.roc_auc)} of pairs; guessing gives 50%"
        )


def _doubt(report: Report, metric: str, baseline: float | None) -> str:
    if metric in report.intervals_withheld:
        return ", though the rows are too few to say how surely"
    interval = report.intervals.get(metric)
    within = interval and baseline is not None and interval.lower <= baseline <= interval.upper
    return ", a gap that could be chance" if within else ""
