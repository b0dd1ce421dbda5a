"""Totals as the answer that a person reads."""

from collections.abc import Iterator, Sequence
from typing import Any

from glmserve.arrays import Floats
from glmserve.drift.counting import Parts, RowCounter, no_totals
from glmserve.drift.movement import column_effects, moved_output
from glmserve.drift.stability import Judge
from glmserve.prediction.answers import Answerer
from glmserve.schemas.drift import BinShares, ColumnDrift, Drift, PredictionDrift
from glmserve.table import Table
from glmserve.wording import counted, listed, quoted

_CAUSES_NAMED, _LEAST_CAUSE = 3, 0.1


def table_totals(counter: RowCounter, answerer: Answerer, table: Table) -> Floats:
    """The table has been conformed to the model's inputs. It fails where predicting it would."""
    totals = no_totals(counter.record)
    first, layout = next((column.first_row for column in table), 0), counter.scorer.layout
    for batch in layout.batches(table, answerer.batch_rows(), first_position=first):
        totals += counter.totals(batch, answerer.answer(batch).eta)
    return totals


def drift_of(model_id: str, counter: RowCounter, totals: Floats) -> Drift:
    record, predictor = counter.record, counter.scorer.predictor
    parts = Parts.of(totals, record)
    output = moved_output(record, parts)
    *stabilities, of_prediction = _stabilities(counter, parts)
    effects: list[float | None] = [None] * len(record.columns)
    training_mean, mean, unexplained = record.mean_predictions[output], None, None
    if parts.rows:
        found = column_effects(predictor, record, parts, output)
        effects, mean = found.tolist(), float(parts.predictions[output] / parts.rows)
        unexplained = mean - training_mean - float(found.sum())
    inputs = [predictor.inputs[line] for line in counter.lines]
    columns = [
        ColumnDrift(name=entry.name, type=entry.type, effect=effect, **stability)
        for entry, effect, stability in zip(inputs, effects, stabilities, strict=True)
    ]
    columns.sort(key=lambda one: (not one.drifted, -abs(one.effect or 0), -(one.psi or 0)))
    classes = predictor.classes if predictor.has_output_per_class else None
    prediction = PredictionDrift(
        class_=classes[output] if classes else predictor.positive_class,
        training_mean=training_mean,
        mean=mean,
        unexplained=unexplained,
        **of_prediction,
    )
    return Drift(
        model_id=model_id,
        rows=parts.rows,
        training_rows=record.rows,
        drifted=any(one.drifted for one in (prediction, *columns)),
        summary=_summary(parts.rows, prediction, columns),
        prediction=prediction,
        columns=columns,
        columns_left_out=len(predictor.inputs) - len(columns),
    )


def _stabilities(counter: RowCounter, parts: Parts) -> Iterator[dict[str, Any]]:
    record, start = counter.record, 0
    verdicts = Judge(record).verdicts(parts.bins) if parts.rows else None
    partitions = (*counter.partitions, counter.prediction_partition)
    for place, distribution in enumerate((*record.columns, record.prediction)):
        old, old_rows = distribution.counts, sum(distribution.counts)
        new = parts.bins[start : (start := start + len(old))] / max(parts.rows, 1)
        yield {
            "psi": verdicts.psi[place] if verdicts else None,
            "p_value": verdicts.p_values[place] if verdicts else None,
            "drifted": bool(verdicts and verdicts.drifted[place]),
            "bins": [
                BinShares(label=label, training_share=count / old_rows, share=share)
                for label, count, share in zip(partitions[place].labels(), old, new, strict=True)
                if count or share
            ],
        }


def _summary(rows: int, prediction: PredictionDrift, columns: Sequence[ColumnDrift]) -> str:
    if prediction.mean is None:
        return "There are no rows to compare."
    drifted = [column for column in columns if column.drifted]
    subject = "prediction"
    if prediction.class_ is not None:
        subject = f"probability of {quoted(prediction.class_)}"
    means = (
        f"The mean {subject} is {_figure(prediction.mean)}, "
        f"against {_figure(prediction.training_mean)} in training."
    )
    if drifted:
        names = listed([column.name for column in drifted])
        verdict = f"{counted(len(drifted), 'column')} drifted in {counted(rows, 'row')}: {names}."
        verdict += " So did the predictions." * prediction.drifted
    elif prediction.drifted:
        verdict = f"The predictions drifted in {counted(rows, 'row')}, though no column did."
    else:
        verdict = f"No drift was found in {counted(rows, 'row')}."
    return f"{verdict} {means}{_causes(columns, prediction.drifted and not drifted)}"


def _causes(columns: Sequence[ColumnDrift], may_be_any: bool) -> str:
    """Other columns' effects may be chance. A date moves predictions without drifting."""
    ranked = sorted(((one.effect or 0, one) for one in columns), key=lambda pair: -abs(pair[0]))
    causes: list[str] = []
    for effect, column in ranked[:_CAUSES_NAMED]:
        is_large = abs(effect) > _LEAST_CAUSE * abs(ranked[0][0])
        if not (is_large and (may_be_any or column.drifted or column.type == "date")):
            break
        causes.append(f"{quoted(column.name)} ({'+' * (effect > 0)}{_figure(effect)})")
    return f" It was moved most by {', '.join(causes)}." if causes else ""


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 1_000 <= abs(value) < 1e15 else f"{value:.4g}"
