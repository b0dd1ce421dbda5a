"""What the clients of one model would notice, were another served in its place."""

from collections.abc import Iterator

from glmserve.json_types import ValueFormat
from glmserve.model.cells import level_key
from glmserve.model.inputs import Input, clashing_measures
from glmserve.model.predictor import Predictor
from glmserve.wording import listed, quoted

_KINDS = {"number": "a number", "date": "a date", "category": "a label", "text": "a label"}


def breaking_changes(old: Predictor, new: Predictor) -> list[str]:
    """Each is a clause about `new`, such as "predicts 'weight', not 'mpg'"."""
    return [*answer_changes(old, new), *_input_changes(old, new)]


def answer_changes(old: Predictor, new: Predictor) -> list[str]:
    """The ways in which its answers mean something else."""
    if change := quantity_change(old, new):
        return [change]
    changes = []
    if old.classes != new.classes:
        changes.append(
            f"has the classes {listed(new.classes or [])}, not {listed(old.classes or [])}"
        )
    elif old.positive_class != new.positive_class:
        changes.append(
            f"has the positive class {quoted(new.positive_class)}, not {quoted(old.positive_class)}"
        )
    was, now = _scaled_by(old), _scaled_by(new)
    if level_key(was) != level_key(now):
        changes.append(f"predicts {now}, not {was}")
    return changes


def quantity_change(old: Predictor, new: Predictor) -> str | None:
    """Set if the two don't even estimate the same thing."""
    target = quoted(new.target)
    if level_key(old.target) != level_key(new.target):
        return f"predicts {target}, not {quoted(old.target)}"
    if _statistic(old) != _statistic(new):
        return f"predicts {_statistic(new)} of {target}, not {_statistic(old)}"
    was, now = old.target_format, new.target_format
    if units := _other_unit(was, now):
        return f"predicts {target} in {units}"
    # A bare 0.178 and 17.8% are one value, and 0.1.0 kept no record of the sign.
    if was.version == now.version > 1 and _is_percent(was) != _is_percent(now):
        pair = "percent, not plain numbers" if _is_percent(now) else "plain numbers, not percent"
        return f"predicts {target} in {pair}"
    return None


def _statistic(predictor: Predictor) -> str:
    if predictor.classes is not None:
        return "the class"
    if predictor.total_column:
        return "the share"
    if own := predictor.survival:
        return f"the hazard of {quoted(own.event_column)} {quoted(own.event_value)} at the time"
    return f"the {predictor.quantile:g} quantile" if predictor.quantile else "the mean"


def _scaled_by(predictor: Predictor) -> str:
    if predictor.exposure_column:
        return f"a total over {quoted(predictor.exposure_column)}"
    if predictor.offset_column:
        return f"with the offset {quoted(predictor.offset_column)}"
    return "without an exposure or an offset"


def _is_percent(format: ValueFormat) -> bool:
    return format.symbol == "%" and not format.fractions


def _other_unit(old: ValueFormat, new: ValueFormat) -> str | None:
    if clash := clashing_measures(new, old):
        return f"{clash[0]}, not {clash[1]}"
    for one, other, words in (
        (old, new, "fractions, not percent"),
        (new, old, "percent, not fractions"),
    ):
        if _is_percent(one) and other.fractions:
            return words
    return None


def _input_changes(old: Predictor, new: Predictor) -> Iterator[str]:
    by_name = {entry.name: entry for entry in old.inputs}
    by_key = {level_key(name): entry for name, entry in by_name.items()}
    pairs = [(by_name.get(one.name) or by_key.get(level_key(one.name)), one) for one in new.inputs]
    if added := [now.name for was, now in pairs if was is None]:
        yield f"also needs the column{'s' * (len(added) > 1)} {listed(added)}"
    elif len(pairs) == len(old.inputs):
        # With fewer columns a matrix is refused. With as many, it would be misread.
        places = zip(old.inputs, pairs, strict=True)
        if moved := [now.name for there, (was, now) in places if was is not there]:
            yield f"has {listed(moved)} in another order, so it would misread a matrix sent to /v2"
    for was, now in pairs:
        if was and (change := reading_change(was, now)):
            yield f"reads {quoted(now.name)} {change}"


def reading_change(old: Input, new: Input) -> str | None:
    if _KINDS[old.type] != _KINDS[new.type]:
        return f"as {_KINDS[new.type]}, not {_KINDS[old.type]}"
    was, now = old.format.date_order, new.format.date_order
    if was and now and was != now:
        return f"in the order {now}, not {was}"
    units = _other_unit(old.format, new.format)
    return units and f"in {units}"
