"""The finished fit as a Predictor."""

from collections.abc import Collection

import numpy as np

from glmserve.features.rows import Coding
from glmserve.json_types import ValueFormat
from glmserve.model.inputs import Input
from glmserve.model.predictor import BackTransform, LinearPredictor, Predictor
from glmserve.training.plan import Plan

_PLAIN_FORMAT = ValueFormat()


def inputs_of(plan: Plan, columns: Collection[str], texts: Collection[str]) -> list[Input]:
    rows, wanted = (
        np.sort(plan.train),
        {*columns, plan.spec.offset_column, plan.spec.exposure_column},
    )
    inputs = []
    for column in plan.table:
        name, written = column.name, column.format or _PLAIN_FORMAT
        if name not in wanted:
            continue
        if name in texts:
            inputs.append(Input(name=name, type="text", format=written))
            continue
        if column.is_coded:
            levels = Coding.of(column, rows, None).keys
            inputs.append(
                Input(name=name, type="category", format=written, levels=list(map(str, levels)))
            )
            continue
        values = column.values if len(rows) == len(column) else column.gather(rows)
        low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
        column.release()
        inputs.append(
            Input(
                name=name,
                type="date" if column.type == "date" else "number",
                format=written if column.type == "date" else _with_range(written, low, high),
                minimum=low if low == low else None,
                maximum=high if high == high else None,
            )
        )
    return inputs


def _with_range(written: ValueFormat, low: float, high: float) -> ValueFormat:
    """Between 0 and 1, a later true can only be 1, and 12% only 0.12."""
    if written.unit or written.symbol or written.duration or not -1 <= low <= high <= 1:
        return written
    fields = {"version": 2, "fractions": True, "yes_no": (low, high) == (0, 1)}
    return written.model_copy(update=fields)


def predictor_of(
    plan: Plan, columns: Collection[str], outputs: list[LinearPredictor], correction: float | None
) -> Predictor:
    """`correction` is that of the target transform, if there is one."""
    spec, rows, back_transform = plan.spec, plan.training_rows(), None
    if spec.target_transform and correction is not None:
        back_transform = BackTransform(
            function=spec.target_transform.function, correction=correction
        )
    offsets = rows.numbers(spec.offset_column) if spec.offset_column else None
    exposures = rows.numbers(spec.exposure_column) if spec.exposure_column else None
    leads = (term.factors[0] for output in outputs for term in output.terms)
    texts = {factor.axes[0].column for factor in leads if factor.reads_words}
    return Predictor(
        format_version=2,
        target=plan.target,
        target_format=plan.table[plan.target].format or _PLAIN_FORMAT,
        family=plan.family.name,
        **{field: getattr(spec, field) for field in plan.family.parameters},
        **{field: getattr(plan.family, field) for field in plan.family.estimates},
        total_column=spec.weight_column if plan.family.has_totals else None,
        inputs=inputs_of(plan, columns, texts),
        outputs=outputs,
        classes=plan.classes,
        text_classes=spec.text_classes and plan.classes is not None,
        positive_class=plan.positive_class,
        offset_column=spec.offset_column,
        exposure_column=spec.exposure_column,
        mean_offset=0 if offsets is None else np.average(offsets, weights=rows.weights),
        mean_log_exposure=0
        if exposures is None
        else np.average(np.log(exposures), weights=rows.weights),
        back_transform=back_transform,
    )
