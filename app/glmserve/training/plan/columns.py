"""Which columns are features, and whether the options that name columns can apply to them."""

from collections import Counter
from collections.abc import Collection, Iterator

from glmserve.errors import InvalidInput
from glmserve.refusals import column_named, conflict, no_effect, wrong_type
from glmserve.schemas.spec import Spec
from glmserve.table import Column, Table
from glmserve.wording import listed, quoted

USED_AS = "used as"
_NUMBER = ("number",)
_ANY = ("number", "category", "date")


def left_out_by_spec(table: Table, spec: Spec, roles: dict[str, Column]) -> dict[str, str]:
    """The reason for each column that the spec itself keeps from being a feature."""
    options = spec.features
    for field, names in (
        ("features.include", options.include or []),
        ("features.exclude", options.exclude),
        ("features.keep", options.keep),
        *((field, names) for field, names, _ in _named_features(spec)),
    ):
        for name in names:
            column_named(table, name, field)
        if spec.target in names:
            raise conflict(
                f"{field}: {quoted(spec.target)} is the target, and never a feature. "
                "Take it off the list.",
                field=field,
            )

    reasons = dict.fromkeys(options.exclude, "named in features.exclude")
    if options.include is not None:
        if options.exclude:
            raise no_effect("features.exclude", "beside features.include", "remove include")
        included = {*options.include, spec.target}
        reasons = {
            name: "not in features.include" for name in table.columns if name not in included
        }
    for field, column in roles.items():
        # The additive model keeps the column that orders the split: it holds seasons and hours.
        if not (spec.is_additive and field == "split.time_column"):
            reasons[column.name] = f"{USED_AS} {field}"

    for field, asked in (("features.include", options.include), ("features.keep", options.keep)):
        for name in asked or []:
            if name in reasons:
                raise conflict(
                    f"{field}: {quoted(name)} can't be a feature, since it is {reasons[name]}. "
                    "Change one of the two options.",
                    field=field,
                )
    return reasons


def check_features(table: Table, spec: Spec, features: list[str], reasons: dict[str, str]) -> None:
    """`reasons` holds every column that is left out, automatically too."""
    if not features:
        why = "; ".join(f"{quoted(name)} ({why})" for name, why in list(reasons.items())[:8])
        raise InvalidInput(
            "no_features",
            f"No column is left to predict {quoted(spec.target)} from"
            + (
                f". Left out: {why}. Name a column in features.include to use it."
                if reasons
                else ". Upload a file with more columns."
            ),
        )
    options = spec.features
    categorical = set(options.categorical)
    for field, names, types in _named_features(spec):
        for name in names:
            if name in reasons:
                raise InvalidInput(
                    "not_a_feature",
                    f"{field}: {quoted(name)} is not a feature ({reasons[name]}). Take it off the "
                    "list, or make it one; features.keep overrides an automatic exclusion.",
                    field=field,
                )
            found = "category" if table[name].is_coded else table[name].type
            if found not in types:
                raise wrong_type(field, name, found, types)
            if name in categorical and "category" not in types:
                raise conflict(
                    f"{field} takes number columns, but features.categorical makes {quoted(name)} "
                    "a category. Take it off one of the lists.",
                    field=field,
                )
    _check_monotone(spec)
    _check_combinations(spec)

    factors = spec.penalty.factors
    if len(factors) == len(features) and not any(factors.values()):
        raise conflict(
            "penalty.factors leaves every column unpenalised. Use penalty.kind none.",
            field="penalty.factors",
        )
    if options.min_level_count is not None and not (
        categorical or any(table[n].type != "number" for n in features)
    ):
        raise no_effect("features.min_level_count", "when no feature is a category")


def _named_features(spec: Spec) -> Iterator[tuple[str, Collection[str], tuple[str, ...]]]:
    """Each option that applies to features: its field, its columns, and the types it takes."""
    options = spec.features
    yield "features.categorical", options.categorical, ("number", "category")
    yield "features.base_levels", options.base_levels, ("number", "category")
    yield "features.monotone", options.monotone, _NUMBER
    yield "features.polynomial", options.polynomial, _NUMBER
    yield "features.splines", options.splines, ("number", "date")
    for pair in options.interactions:
        yield "features.interactions", pair, ("number", "category")
    for group in options.pca:
        yield "features.pca", group.columns, _NUMBER
    yield "penalty.factors", spec.penalty.factors, _ANY
    yield "bounds", spec.bounds, _NUMBER


def _check_combinations(spec: Spec) -> None:
    options = spec.features
    for first, second in options.interactions:
        if first == second:
            raise conflict(
                f"features.interactions pairs {quoted(first)} with itself. "
                "Use features.polynomial for a square.",
                field="features.interactions",
            )
        lowers, uppers = zip(spec.limits(first), spec.limits(second), strict=True)
        if max(lowers) > min(uppers):
            raise conflict(
                f"bounds for {listed([first, second])} both limit their product's coefficient, and "
                "no value meets both. Remove the interaction, or one of the bounds.",
                field="bounds",
            )
    in_pca = [name for group in options.pca for name in group.columns]
    _refuse_repeats("features.pca", [(name,) for name in in_pca])
    _refuse_repeats("features.splines", [(name,) for name in options.splines])
    _refuse_repeats("features.interactions", [tuple(sorted(pair)) for pair in options.interactions])

    for group in options.pca:
        if group.components > len(group.columns):
            raise conflict(
                f"features.pca asks for {group.components} components of the "
                f"{len(group.columns)} columns {listed(group.columns)}. "
                f"Ask for at most {len(group.columns)}.",
                field="features.pca",
            )
    for field, names, other_field, replaced in (
        ("features.polynomial", options.polynomial, "features.pca", in_pca),
        ("features.splines", options.splines, "features.pca", in_pca),
        ("penalty.factors", spec.penalty.factors, "features.pca", in_pca),
        ("bounds", spec.bounds, "features.pca", in_pca),
        ("bounds", spec.bounds, "features.splines", options.splines),
    ):
        if both := sorted(set(names) & set(replaced)):
            raise conflict(
                f"{field} can't apply to {listed(both)}: {other_field} replaces the column by "
                "other terms. Take it off one of the lists.",
                field=field,
            )


def _check_monotone(spec: Spec) -> None:
    """A direction can be kept only where the column has nothing but its line or its own curve."""
    options, paired = spec.features, [name for pair in spec.features.interactions for name in pair]
    shaped: dict[str, Collection[str]] = {"features.interactions": paired, "bounds": spec.bounds}
    if not spec.is_additive:
        shaped["features.polynomial"], shaped["features.splines"] = (
            options.polynomial,
            options.splines,
        )
        shaped["features.pca"] = [name for group in options.pca for name in group.columns]
    elif both := sorted(set(paired) & set(spec.bounds)):
        raise conflict(
            f"bounds can't limit the pairs of {listed(both)} under features.expand auto. Remove "
            "the interaction, or set features.expand to none.",
            field="bounds",
        )
    for field, names in shaped.items():
        if both := sorted(set(names) & set(options.monotone)):
            raise conflict(
                f"features.monotone and {field} both name {listed(both)}, and can't both hold. "
                "Take it off one of the lists.",
                field="features.monotone",
            )


def _refuse_repeats(field: str, entries: list[tuple[str, ...]]) -> None:
    if len(set(entries)) < len(entries):
        repeated, _ = Counter(entries).most_common(1)[0]
        raise conflict(
            f"{field} names {listed(repeated)} more than once. Remove the repeat.", field=field
        )
