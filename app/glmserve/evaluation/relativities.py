"""A model's own terms by level and band of its training rows, against each column's base."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from glmserve.arrays import Floats
from glmserve.evaluation.sample import defined
from glmserve.features.bands import Banding, Bands
from glmserve.features.rows import TrainingRows
from glmserve.model.cells import UNSEEN
from glmserve.model.factors import Axis
from glmserve.model.families import family_of
from glmserve.model.inputs import Input
from glmserve.model.predictor import Predictor
from glmserve.model.terms import Term
from glmserve.prediction.csv_answer import csv_table
from glmserve.prediction.effect_points import part_label
from glmserve.prediction.effects import effect_scale
from glmserve.prediction.terms import TermSums
from glmserve.schemas.inference import ContrastErrors, CovarianceKind
from glmserve.schemas.model import ModelFacts
from glmserve.schemas.prediction import Cell
from glmserve.schemas.relativities import ColumnRelativities, Relativities, Relativity
from glmserve.wording import listed

_DIFFERENCE = "difference"
_BRIEF_COLUMNS, _BRIEF_LEVELS = 30, 50


class Uncertainty(NamedTuple):
    reason: str
    covariance: CovarianceKind | None = None
    contrasts: Sequence[ContrastErrors] = ()


@np.errstate(all="ignore")
def relativities_of(
    predictor: Predictor,
    facts: ModelFacts,
    rows: TrainingRows,
    errors: Uncertainty,
    brief: bool = False,
) -> Relativities:
    """For a model of one output. `brief` keeps the strongest columns' most exposed levels."""
    (output,), inputs = predictor.outputs, {entry.name: entry for entry in predictor.inputs}
    own, partners = _by_axis(output.terms)
    rank = {name: at for at, name in enumerate(entry.name for entry in facts.importance)}
    ranked = sorted(own, key=lambda axis: (rank.get(axis.column, len(rank)), axis.part or ""))
    texts = [axis.column for axis in ranked if inputs[axis.column].type == "text"]
    axes = [axis for axis in ranked if axis.column not in texts]
    shown = axes[: _BRIEF_COLUMNS if brief else None]

    measure, quantity = _measure(predictor)
    banding, columns, at_base = Banding(rows), [], output.intercept
    contrasts = {Axis(one.column, one.part): one for one in errors.contrasts}
    for axis in shown:
        bands, entry = banding.of(axis), inputs[axis.column]
        values = _values(banding.rows, entry)
        effects = _effects(own[axis], entry, values, bands)
        at_base += effects[bands.base]
        is_number = entry.type == "number" and not bands.are_levels
        means = bands.means(values) if is_number else np.full(len(effects), np.nan)
        figures = _figures(effects - effects[bands.base], bands, contrasts.get(axis), measure)
        levels = _levels(axis, bands, means, figures, _BRIEF_LEVELS if brief else None)
        others = list(partners[axis])
        columns.append(
            ColumnRelativities(
                column=axis.column,
                part=axis.part,
                levels=levels,
                levels_left_off=len(effects) - len(levels),
                interacts_with=others,
                note=_left_out(others, facts.terms is not None) if others else None,
            )
        )
    if measure != _DIFFERENCE:
        back = predictor.back_transform
        at_base = np.exp(at_base) * (back.correction if back else 1)
    is_whole = len(shown) == len(ranked) and not any(partners.values())
    return Relativities(
        measure=measure,
        of=quantity,
        base_value=defined(at_base) if is_whole else None,
        rows=len(rows.index),
        covariance=errors.covariance,
        reason=errors.reason,
        columns=columns,
        columns_left_off=len(axes) - len(shown),
        texts=texts,
    )


def relativities_csv(table: Relativities) -> bytes:
    """A line a level. The base value, if there is one, comes first."""
    titles = ["column", "part", *Relativity.model_fields, "measure", "note"]
    lines: list[dict[str, Cell]] = []
    if table.base_value is not None:
        lines.append({"column": "(base)", "relativity": table.base_value, "measure": table.of})
    for column in table.columns:
        shared = {"column": column.column, "part": column.part, "note": column.note}
        lines += [{**shared, **dict(level), "measure": table.measure} for level in column.levels]
    note = "This text counts as words, which the table leaves out."
    lines += [{"column": name, "note": note} for name in table.texts]
    return csv_table([titles, *([line.get(title) for title in titles] for line in lines)])


def _by_axis(terms: list[Term]) -> tuple[dict[Axis, list[Term]], dict[Axis, dict[str, None]]]:
    """Each axis's own terms, and the names of the axes that it shares a term with."""
    own: dict[Axis, list[Term]] = {}
    partners: defaultdict[Axis, dict[str, None]] = defaultdict(dict)
    for term in terms:
        axes = dict.fromkeys(term.axes)
        for axis in axes:
            own.setdefault(axis, []).extend([term] if len(axes) == 1 else [])
            for column, part in (other for other in axes if other != axis):
                partners[axis][f"{column}.{part}" if part else column] = None
    return own, partners


def _measure(predictor: Predictor) -> tuple[str, str]:
    back, target = predictor.back_transform, predictor.target
    if back is not None and back.function != "sqrt":
        return "ratio", f"{target} + 1" if back.function == "log1p" else target
    if (ratio := family_of(predictor.family, predictor).link.ratio) is None:
        return _DIFFERENCE, effect_scale(predictor)
    return ratio, effect_scale(predictor).removeprefix("log ").removeprefix("of ")


def _values(rows: TrainingRows, entry: Input) -> Floats:
    """As factors read them."""
    column = rows.table[entry.name]
    values = column.values[rows.index]
    column.release()
    if not column.is_coded:
        return np.asarray(values)
    # The last entry answers for the gap code, -1.
    codes = np.array([*(entry.codes.get(level, UNSEEN) for level in column.levels), np.nan])
    return np.asarray(codes[values])


def _effects(terms: list[Term], entry: Input, values: Floats, bands: Bands) -> Floats:
    if not terms:
        return np.zeros(len(bands.labels))
    sums = TermSums([terms], {entry.name: entry}, lambda _: 0)
    if bands.are_levels:
        return np.asarray(sums.totals(values[None, bands.examples()], {})[0])
    return bands.means(sums.totals(values[None].copy(), {})[0])


def _figures(changes: Floats, bands: Bands, kept: ContrastErrors | None, measure: str) -> Floats:
    """The fields of a Relativity from `relativity` on, by band."""
    errors = freedom = np.full(len(changes), np.nan)
    if kept and (kept.slope or kept.base == bands.labels[bands.base]):
        errors = np.array(kept.standard_errors, float)
        freedom = np.array([own or np.inf for own in kept.degrees_of_freedom])
        if kept.slope:
            errors = np.where(changes != 0, errors * np.abs(changes / kept.slope), np.nan)
    reach = scipy.special.stdtrit(freedom, 0.975) * errors
    ends = np.array([changes, changes - reach, changes + reach])
    value, lower, upper = ends if measure == _DIFFERENCE else np.exp(ends)
    p_values = 2 * scipy.special.stdtr(freedom, -np.abs(changes / errors))
    return np.array([value, errors, lower, upper, p_values])


def _levels(
    axis: Axis, bands: Bands, means: Floats, figures: Floats, most: int | None
) -> list[Relativity]:
    sizes, counts = bands.exposure.copy(), np.bincount(bands.codes)
    sizes[bands.base] = np.inf
    fields = ("exposure", "mean", "relativity", "standard_error", "lower", "upper", "p_value")
    by_band = np.vstack([bands.exposure, means, figures]).T
    levels = []
    for band in np.sort(np.argsort(-sizes, kind="stable")[:most]).tolist():
        label = bands.labels[band]
        if axis.part and label.isdecimal():
            label = part_label(axis.part, int(label))
        own = dict(zip(fields, map(defined, by_band[band].tolist()), strict=True))
        levels.append(
            Relativity(level=label, is_base=band == bands.base, rows=int(counts[band]), **own)
        )
    return levels


def _left_out(others: list[str], is_additive: bool) -> str:
    if is_additive:
        return (
            f"These figures leave out its pairs with {listed(others)}. They are its average "
            "effect, and in a given row the pairs add to that or take from it."
        )
    return (
        f"These figures leave out its products with {listed(others)}. They hold only where those "
        "products are 0: at a number's 0, or at a level that has no coefficient."
    )
