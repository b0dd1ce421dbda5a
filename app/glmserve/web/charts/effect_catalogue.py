"""Which charts show a model's effects, and their captions."""

from collections import defaultdict

from glmserve.model.predictor import Predictor
from glmserve.schemas.model import ModelFacts
from glmserve.schemas.prediction import Effect, EffectAxis, Effects
from glmserve.schemas.sketch import RowShares, Sketch
from glmserve.web.charts import effects
from glmserve.web.charts.chart import MEDIUM, Chart, Charts
from glmserve.web.charts.row_shares import at_points
from glmserve.web.summary import direction, is_mostly_in_pairs
from glmserve.web.wording import axis_name

_MOST_PAIRS, _MOST_LEARNED_PAIRS, _MOST_CURVES = 4, 6, 30
_NOTABLE_SHARE = 0.1


def effect_charts(
    found: Effects, predictor: Predictor, facts: ModelFacts | None, sketch: Sketch | None
) -> tuple[Charts, Charts]:
    """`effect_1`, `effect_2`, … and `interaction_1`, …, each from the strongest down."""
    by_axes: dict[tuple[str, ...], list[Effect]] = defaultdict(list)
    for entry in sorted(found.effects, key=lambda entry: -(entry.spread or 0)):
        by_axes[tuple(axis_name(axis.column, axis.part) for axis in entry.axes)].append(entry)
    is_additive = facts is not None and facts.terms is not None
    multiplies, classes = predictor.link_name in ("log", "logit"), predictor.classes or []
    scale = found.scale
    if len(scale) > effects.SCALE_WIDTH and scale.endswith(predictor.target) and not classes:
        scale = scale.removesuffix(predictor.target) + "prediction"
    curves: Charts = {}
    pairs: Charts = {}
    for names, group in by_axes.items():
        title, first = f"Effect of {' with '.join(names)}", group[0]
        if len(names) == 1 and len(curves) < _MOST_CURVES and not is_mostly_in_pairs(first):
            rows = _rows_along(first.axes[0], predictor, sketch) if sketch else None
            curves[f"effect_{len(curves) + 1}"] = Chart(
                title,
                _curve_caption(group, facts),
                effects.effect,
                arguments=(group, scale, classes, multiplies, rows),
                size=MEDIUM,
            )
        elif len(names) == 2 and len(pairs) < (_MOST_LEARNED_PAIRS if is_additive else _MOST_PAIRS):
            chart = _pair_chart(title, (group, scale, multiplies), first, is_additive)
            pairs[f"interaction_{len(pairs) + 1}"] = chart
    return curves, pairs


def _rows_along(axis: EffectAxis, predictor: Predictor, sketch: Sketch) -> RowShares | None:
    kept = (
        rows for rows in sketch.row_shares if (rows.column, rows.part) == (axis.column, axis.part)
    )
    if (rows := next(kept, None)) is None or effects.is_line(axis):
        return rows
    levels = next(entry.levels for entry in predictor.inputs if entry.name == axis.column)
    return None if rows.edges else at_points(rows, axis, levels)


def _curve_caption(curves: list[Effect], facts: ModelFacts | None) -> str:
    curve, partners = curves[0], curves[0].interacts_with
    if curve.axes[0].of_words:
        return "What a word, or two in a row, adds to a text that holds it."
    if partners and curve.share_in_pairs is None:
        return f"Its interactions ({', '.join(partners[:3])}) are left out."
    caption = (
        f"{direction(facts, curves, opens_sentence=True)}." if facts else "Against the average row."
    )
    if (curve.share_in_pairs or 0) >= _NOTABLE_SHARE:
        return f"{caption} Its pairs add more, above all with {partners[0]}."
    return caption


def _pair_chart(title: str, shown: tuple[object, ...], pair: Effect, is_additive: bool) -> Chart:
    if not is_additive:
        caption = "Their own effects and their interaction."
        return Chart(title, caption, effects.interaction, arguments=shown, size=MEDIUM)
    if (side := effects.line_side(pair)) is not None:
        name = axis_name(pair.axes[side].column, pair.axes[side].part)
        caption = (
            f"Both together, with a line for each {name}. Without the pair they would be parallel."
        )
        return Chart(title, caption, effects.pair_lines, arguments=shown)
    caption = "What the pair adds to their own effects. Blue raises, and orange lowers."
    return Chart(title, caption, effects.interaction, arguments=(*shown, True))
