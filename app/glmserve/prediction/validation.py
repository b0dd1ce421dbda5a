"""Checks a predictor that came from outside. Whatever passes can be scored, drawn and exported."""

from collections.abc import Hashable, Sequence
from itertools import pairwise

from glmserve.errors import InvalidInput
from glmserve.model.cells import END_OF_DAYS, FIRST_DAY, level_key
from glmserve.model.factors.curve import MAX_KNOTS
from glmserve.model.families import families_taking, family_of
from glmserve.model.links import IDENTITY
from glmserve.model.predictor import Predictor
from glmserve.settings import Limits

MAX_TERMS = 500_000
MAX_RESIDUALS = 10_000
MAX_TABLE_CELLS = 2**25


def check_predictor(predictor: Predictor, limits: Limits) -> None:
    """Raises InvalidInput with the place of the first fault. Takes time linear in the size."""
    _check_family(predictor)
    _check_inputs(predictor, limits)
    _check_terms(predictor)
    _check_residuals(predictor)
    _check_survival(predictor)
    if (own := predictor.by_total) is not None:
        usable = (own.total.name, own.total.type) == (predictor.total_column, "number")
        _require(usable and predictor.residuals, "by_total", "needs residuals and a total_column")
        check_predictor(predictor.reading_totals(), limits)


def _require(holds: object, place: str, rule: str) -> None:
    if not holds:
        raise InvalidInput("invalid_model", f"This is not a usable model: `{place}` {rule}.")


def _distinct(items: Sequence[object]) -> bool:
    return len(set(items)) == len(items)


def _check_family(predictor: Predictor) -> None:
    family = family_of(predictor.family, predictor)
    classes, power = predictor.classes, predictor.tweedie_power
    if predictor.total_column:
        usable = family.has_totals and classes is None and predictor.positive_class is None
        _require(usable, "total_column", "is for a binomial model of shares, which has no classes")
    for field, option in (
        ("tweedie_power", "tweedie_power"),
        ("quantile", "quantile"),
        ("positive_class", "positive_class"),
        ("exposure_column", "exposure_column"),
        ("back_transform", "target_transform"),
        ("maximum", "target_transform"),
    ):
        allowed = family.takes(option) or getattr(predictor, field) is None
        _require(allowed, field, f"is for the {' or '.join(families_taking(option))} family")
    _require(
        family.link is IDENTITY or predictor.minimum is None, "minimum", "needs an identity link"
    )
    is_due = "dispersion" in family.estimates
    _require(
        is_due == bool(predictor.dispersion), "dispersion", "goes with negative_binomial alone"
    )
    if family.takes("tweedie_power"):
        _require(power is not None and 1 < power < 2, "tweedie_power", "must be between 1 and 2")
    if most := family.most_classes:
        classes = classes or []
        count = "2" if most == 2 else f"from 2 to {most:,}"
        _require(2 <= len(classes) <= most, "classes", f"must hold {count} labels")
        keys = [level_key(str(label)) for label in classes]
        _require(_distinct(classes) and _distinct(keys), "classes", "must all differ")
        kinds = {isinstance(label, str) for label in classes}
        _require(len(kinds) == 1, "classes", "must be all text or all numbers")
        whole = [label for label in classes if isinstance(label, int)]
        _require(all(abs(label) < 2**63 for label in whole), "classes", "must fit in 64 bits")
    else:
        _require(classes is None, "classes", "are for binomial and multinomial models")
    if family.takes("positive_class"):
        _require(predictor.positive_class in (classes or []), "positive_class", "must be a class")
    outputs = len(classes or []) if family.has_output_per_class else 1
    _require(len(predictor.outputs) == outputs, "outputs", f"must have a length of {outputs}")
    if (factors := predictor.class_factors) is not None:
        usable = family.has_output_per_class and len(factors) == outputs and min(factors) > 0
        _require(usable, "class_factors", "are for multinomial: one above 0 for each class")
    low, high = predictor.minimum, predictor.maximum
    _require(low is None or high is None or low <= high, "minimum", "is above the maximum")
    if (back := predictor.back_transform) is not None:
        usable = back.correction >= 0 if back.function == "sqrt" else back.correction > 0
        _require(usable, "back_transform.correction", "must be positive")


def _check_inputs(predictor: Predictor, limits: Limits) -> None:
    inputs = predictor.inputs
    most = limits.max_columns
    _require(len(inputs) <= most, "inputs", f"must hold at most {most:,} columns")
    _require(_distinct([entry.name for entry in inputs]), "inputs", "must differ in name")
    for number, entry in enumerate(inputs):
        place, low, high = f"inputs[{number}]", entry.minimum, entry.maximum
        _require(entry.name and entry.name == entry.name.strip(), place, "needs a trimmed name")
        if entry.type == "category":
            keys = [level_key(level) for level in entry.levels]
            _require(_distinct(keys), f"{place}.levels", "must differ in more than case or spaces")
            _require(low is None and high is None, place, "is a category, which has no range")
            continue
        _require(not entry.levels, f"{place}.levels", "are for a category")
        if entry.type == "text":
            _require(low is None and high is None, place, "is a text, which has no range")
        _require(low is None or high is None or low <= high, place, "has minimum above maximum")
        if entry.type == "date":
            within = all(FIRST_DAY <= (day or 0) <= END_OF_DAYS for day in (low, high))
            _require(within, place, "holds a date outside the years 1 to 9999")
    numbers = {entry.name for entry in inputs if entry.type == "number"}
    for role in ("offset_column", "exposure_column"):
        name = getattr(predictor, role)
        _require(name is None or name in numbers, role, "must name a number input")


def _check_terms(predictor: Predictor) -> None:
    sums = {f"outputs[{number}]": output.terms for number, output in enumerate(predictor.outputs)}
    traits = predictor.residuals.traits() if predictor.residuals else {}
    sums |= {f"residuals.{name}": trait.terms for name, trait in traits.items()}
    count = sum(map(len, sums.values()))
    _require(count <= MAX_TERMS, "outputs", f"must hold at most {MAX_TERMS:,} terms")
    inputs = {entry.name: entry for entry in predictor.inputs}
    tables: dict[Hashable, int] = {}
    for output, terms in sums.items():
        for term_number, term in enumerate(terms):
            place = f"{output}.terms[{term_number}]"
            columns, is_product = [axis.column for axis in term.axes], len(term.factors) > 1
            _require(inputs.keys() >= set(columns), place, "uses a column that isn't an input")
            _require(len(columns) <= 2, place, "multiplies a surface")
            for side, factor in enumerate(term.factors):
                _require(not (is_product and factor.reads_words), place, "multiplies words")
                for fault in factor.faults(inputs):
                    _require(False, place, fault)
                # An output's lone lookups are added up, and all surfaces share their positions.
                owner = (place, side) if is_product else len(columns) == 1 and (output,)
                tables |= {(owner, key): size for key, size in factor.table_sizes(inputs).items()}
    cells = sum(tables.values())
    _require(cells <= MAX_TABLE_CELLS, "outputs", f"needs over {MAX_TABLE_CELLS:,} level weights")


def _check_residuals(predictor: Predictor) -> None:
    if (residuals := predictor.residuals) is None:
        return
    _require(predictor.classes is None, "residuals", "are for regression")
    usable = predictor.total_column or not residuals.is_mirrored
    _require(usable, "residuals.is_mirrored", "is for shares")
    is_positive = predictor.minimum is not None and predictor.minimum >= 0
    place = "residuals.variance_power"
    _require(is_positive or not residuals.variance_power, place, "needs a minimum of 0 or more")
    most = min(residuals.count, MAX_RESIDUALS)
    _require(len(residuals.values) <= most, "residuals", f"must hold at most {most:,} values")
    _require(all(a <= b for a, b in pairwise(residuals.values)), "residuals", "must ascend")
    has_exposure = predictor.exposure_column is not None
    _require(has_exposure or not residuals.exposure_power, "residuals", "need an exposure_column")
    for name, trait in residuals.traits().items():
        place, knots = f"residuals.{name}", trait.knots
        _require(len(knots) <= MAX_KNOTS, place, f"must have at most {MAX_KNOTS:,} knots")
        _require(len(knots) == len(trait.values), place, "needs one value for each knot")
        _require(all(a < b for a, b in pairwise(knots)), place, "must have ascending knots")


def _check_survival(predictor: Predictor) -> None:
    own, is_due = predictor.survival, family_of(predictor.family, predictor).has_risk_sets
    _require(is_due == (own is not None), "survival", "goes with the cox family alone")
    if own is None:
        return
    _require(predictor.residuals is None, "residuals", "are not for the cox family")
    rise = all(a < b for a, b in pairwise(own.times))
    usable = rise and own.times[0] >= 0 and own.times[-1] <= own.last_time
    _require(usable, "survival.times", "must rise from 0 or more, to `last_time` at most")
    hazards = own.cumulative_hazards
    usable = len(hazards) == len(own.times) and all(a <= b for a, b in pairwise([0, *hazards]))
    _require(usable, "survival.cumulative_hazards", "must be one a time, and never fall below 0")
    labels = [level_key(str(label)) for label in (own.event_value, *own.censored_values)]
    _require(_distinct(labels), "survival.censored_values", "must differ from every other value")
    taken = {predictor.target, *(entry.name for entry in predictor.inputs)}
    _require(own.event_column not in taken, "survival.event_column", "must be a column of its own")
