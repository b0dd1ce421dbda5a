"""The finished fit as a Predictor."""

from collections.abc import Collection, Iterator

import numpy as np

from glmserve import spill
from glmserve.arrays import Ints
from glmserve.features.rows import Coding
from glmserve.json_types import ValueFormat
from glmserve.model.inputs import Input
from glmserve.model.predictor import BackTransform, LinearPredictor, Predictor
from glmserve.table import Column
from glmserve.training.plan import Plan

_PLAIN_FORMAT = ValueFormat()
_CELLS_AT_ONCE = 2**16


def inputs_of(plan: Plan, columns: Collection[str], texts: Collection[str]) -> list[Input]:
    rows, wanted = (
        np.sort(plan.train),
        {*columns, plan.spec.offset_column, plan.spec.exposure_column},
    )
    chosen = [column for column in plan.table if column.name in wanted]
    numbers = [column for column in chosen if not (column.is_coded or column.name in texts)]
    ranges = dict(zip((column.name for column in numbers), _ranges(numbers, rows), strict=True))
    inputs = []
    for column in chosen:
        name, written = column.name, column.format or _PLAIN_FORMAT
        if name in ranges:
            low, high = ranges[name]
            entry = Input(
                name=name,
                type="date" if column.type == "date" else "number",
                format=written if column.type == "date" else _with_range(written, low, high),
                minimum=low if low == low else None,
                maximum=high if high == high else None,
            )
        elif name in texts:
            entry = Input(name=name, type="text", format=written)
        else:
            levels = list(map(str, Coding.of(column, rows, None).keys))
            entry = Input(name=name, type="category", format=written, levels=levels)
        inputs.append(entry)
    return inputs


def _ranges(columns: list[Column], rows: Ints) -> Iterator[tuple[float, float]]:
    """Short columns are stacked, since each call to NumPy costs more than they do."""
    at_once = max(1, _CELLS_AT_ONCE // len(rows))
    for first in range(0, len(columns), at_once):
        some = columns[first : first + at_once]
        lows, highs = [], []
        for at in spill.blocks(len(rows)):
            part = rows[at]
            lines = [one.values if len(part) == len(one) else one.gather(part) for one in some]
            values = np.array(lines) if len(lines) > 1 else lines[0][None]
            lows.append(np.fmin.reduce(values, axis=1))
            highs.append(np.fmax.reduce(values, axis=1))
        low, high = np.fmin.reduce(lows).tolist(), np.fmax.reduce(highs).tolist()
        for column in some:
            column.release()
        yield from zip(low, high, strict=True)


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
