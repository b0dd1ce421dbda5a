"""What a model has learned, in plain words."""

import numpy as np

from glmserve.prediction.effects import term_axes
from glmserve.schemas.model import ModelFacts
from glmserve.schemas.prediction import Effect, Effects
from glmserve.web.term_sizes import StrongestTerms
from glmserve.web.wording import PART_NAMES, percent, point_names
from glmserve.wording import counted

_DRIVERS = 4
# Shares of the variance of a column's terms.
_PARTLY_IN_PAIRS, _MOSTLY_IN_PAIRS = 0.2, 0.75
# A curve's longest move against its direction, as a share of its longest move with it.
_WOBBLE, _TURN = 0.1, 0.3


def make_up(facts: ModelFacts, terms: StrongestTerms) -> str:
    if facts.terms is None:
        return f"It uses {terms.used:,} of {counted(terms.total, 'term')}"
    columns = counted(len(facts.importance), "column")
    pairs = sum(len(term_axes(term)) > 1 for term in facts.terms)
    return f"It combines the effects of {columns}" + f" and {counted(pairs, 'pair')}" * bool(pairs)


def link_in_words(facts: ModelFacts, link: str) -> str:
    """How the effects become a prediction."""
    target = _quantity(facts, facts.spec.target)
    outcome, measure = (target, "share") if facts.total_column else (facts.positive_class, "chance")
    return {
        "identity": f"The effects add up, in the units of {target}.",
        "log": f"The effects multiply: ×1.2 makes the predicted {target} 20% higher.",
        "sqrt": f"The effects add up to the square root of {target}, so each counts for more "
        f"where {target} is high.",
        "log1p": f"The effects add up to the log of 1 + {target}: 0.1 makes that about 10% higher.",
        "logit": f"The effects multiply the odds of {outcome}: ×2 turns a {measure} "
        "of 50% into 67%.",
        "softmax": "The effects add up to a score for each class, and the highest is predicted. "
        "A lead of 1 makes a class 2.7 times as likely as another.",
    }.get(link, f"The effects add up, under the {link} link.")


def _quantity(facts: ModelFacts, otherwise: str | None) -> str | None:
    """A higher hazard means a shorter time, so it must not go by the target's name."""
    return "hazard" if facts.spec.event_column else otherwise


def is_mostly_in_pairs(curve: Effect) -> bool:
    """If so, its own curve would mislead."""
    return (curve.share_in_pairs or 0) > _MOSTLY_IN_PAIRS


def drivers(facts: ModelFacts, effects: Effects) -> dict[str, str]:
    """What each of the strongest columns does."""
    total = sum(column.spread for column in facts.importance)
    return {
        column.name: _behaviour(facts, effects, column.name)
        or f"{percent(column.spread / total)} of all the columns' influence"
        for column in facts.importance[:_DRIVERS]
        if column.spread > 0
    }


def _behaviour(facts: ModelFacts, effects: Effects, column: str) -> str | None:
    own = [entry for entry in effects.effects if any(a.column == column for a in entry.axes)]
    curves = [entry for entry in own if len(entry.axes) == 1]
    if facts.terms is None:
        # A classical product isn't centred, so the column's own curve is no average.
        is_plain = own and len(curves) == len(own) and not any(one.axes[0].part for one in own)
        return direction(facts, curves) if is_plain else None
    pairs = (term.columns for term in facts.terms if column in term.columns)
    partner = next((name for names in pairs for name in names if name != column), None)
    if not (curves := [curve for curve in curves if not is_mostly_in_pairs(curve)]):
        return partner and f"what it does depends on {partner}"
    strongest = max(curves, key=lambda curve: curve.spread or 0)
    part = strongest.axes[0].part
    found = direction(facts, [curve for curve in curves if curve.axes[0].part == part])
    if part:
        found = f"mostly through its {PART_NAMES[part]}; {found}"
    if (strongest.share_in_pairs or 0) > _PARTLY_IN_PAIRS and partner:
        found += f", though how much depends on {partner}"
    return found


def direction(facts: ModelFacts, curves: list[Effect], opens_sentence: bool = False) -> str:
    """Of one axis, with a curve for each class. A level keeps its own case."""
    words, axis = _movement(facts, curves), curves[0].axes[0]
    is_named = axis.kind == "levels" or axis.part is not None
    return words if is_named or not opens_sentence else words[0].upper() + words[1:]


def _movement(facts: ModelFacts, curves: list[Effect]) -> str:
    axis, table = curves[0].axes[0], np.array([curve.values for curve in curves])
    names = point_names(axis) if axis.kind == "levels" or axis.part else None
    if names and axis.of_words:
        names = [f"“{word}”" for word in names]
    if curves[0].label is not None:
        if names:
            line, point = np.unravel_index(table.argmax(), table.shape)
            return f"{names[point]} favours class {curves[line].label}"
        gains = table[:, -1] - table[:, 0]
        if gains.max() > 0:
            return f"high values favour class {curves[gains.argmax()].label}"
        return f"low values favour class {curves[gains.argmin()].label}"
    quantity = "share" if facts.total_column else _quantity(facts, "prediction")
    outcome = quantity if facts.classes is None else f"chance of {facts.positive_class}"
    (values,) = table
    if names:
        highest, lowest = names[values.argmax()], names[values.argmin()]
        if axis.of_words:
            up, down = f"{highest} raises", f"{lowest} lowers"
            moves = [up] * bool(values.max() > 0) + [down] * bool(values.min() < 0)
            return f"of its words, {' and '.join(moves)} the {outcome} most"
        return f"{highest} gives the highest {outcome} (lowest: {lowest})"
    rise = (values - np.minimum.accumulate(values)).max()
    fall = (np.maximum.accumulate(values) - values).max()
    against = min(rise, fall) / (max(rise, fall) or 1)
    if against > _TURN:
        return "its effect both rises and falls"
    more = "later dates" if axis.kind == "date" else "higher values"
    mostly = " mostly" if against > _WOBBLE else ""
    return f"{more}{mostly} {'raise' if rise > fall else 'lower'} the {outcome}"
