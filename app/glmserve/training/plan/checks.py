"""Options that can't work together, or that would have no effect. A default always passes."""

from pydantic import BaseModel

from glmserve.json_types import Notice
from glmserve.model.families import Family, families_taking
from glmserve.refusals import conflict, no_effect
from glmserve.schemas.spec import CLASSICAL_FEATURES, Spec
from glmserve.wording import quoted


def check_options(spec: Spec, family: Family) -> None:
    _check_family(spec, family)
    _check_penalty(spec)
    _check_solver(spec, family)
    _check_split(spec, family)
    _check_folds(spec, family)
    _check_threshold(spec, family)


def unused_options(spec: Spec) -> list[Notice]:
    """Those of a classical fit that stand beside `expand: auto`, which learns all that itself."""
    if not spec.is_additive:
        return []
    given = spec.model_dump(include={"features", "penalty", "solver"}, exclude_defaults=True)
    unused = [
        f"{section}.{name}"
        for section, names in given.items()
        for name in names
        if section != "features" or name in CLASSICAL_FEATURES
    ]
    detail = (
        "features.expand auto learns its own curves and penalties, so these options were not used: "
        f"{', '.join(unused)}. Remove them, or set features.expand to none."
    )
    return [Notice(code="option_has_no_effect", detail=detail)] if unused else []


def needs_folds(spec: Spec) -> bool:
    """Whether cross-validation has something to choose, or was asked for."""
    penalty = spec.penalty
    return (
        (penalty.kind != "none" and not isinstance(penalty.lambda_, int | float))
        or (penalty.kind == "elastic_net" and penalty.l1_ratio is None)
        or spec.is_additive
        or spec.threshold.rule != "fixed"
        or spec.cv != type(spec.cv)()
    )


def _refuse_changed(
    options: BaseModel, path: str, names: str, circumstance: str, fix: str = ""
) -> None:
    """Refuse the first of these space-separated options that is not at its default."""
    for name in names.split():
        if name in options.model_fields_set:
            field = type(options).model_fields[name]
            if getattr(options, name) != field.default:
                raise no_effect(path + (field.alias or name), circumstance, fix)


def _with_family(spec: Spec, family: Family) -> str:
    if family.has_totals:
        return f"with the shares in {quoted(spec.target)}"
    return f"with the {family.name} family" + (
        f", which was chosen for {quoted(spec.target)}" if spec.family == "auto" else ""
    )


def _check_family(spec: Spec, family: Family) -> None:
    circumstance = _with_family(spec, family)
    for name in type(spec).model_fields:
        families = families_taking(name)
        is_set = getattr(spec, name) is not None and name != "threshold"
        if families and is_set and not family.takes(name):
            fix = f", or set family to {' or '.join(families)}"
            if family.name in families:
                fix = ": a model of shares has no classes"
            raise conflict(f"{name} can't be used {circumstance}. Remove it{fix}.", field=name)
    if spec.features.monotone and family.has_output_per_class:
        raise conflict(
            f"features.monotone can't be used {circumstance}: its classes have no order. "
            "Remove it.",
            field="features.monotone",
        )
    if spec.features.min_target_correlation is not None and family.has_risk_sets:
        raise conflict(
            f"features.min_target_correlation can't be used {circumstance}: censored times have no "
            "correlation to go by. Remove it, and let a lasso choose the features.",
            field="features.min_target_correlation",
        )
    if spec.target_transform and spec.offset_column is not None:
        raise conflict(
            "target_transform can't be used with offset_column. Remove one of them; the gamma "
            "family takes an offset on the log scale.",
            field="target_transform",
        )


def _check_penalty(spec: Spec) -> None:
    penalty = spec.penalty
    circumstance = f"with penalty.kind {penalty.kind}"
    if penalty.kind != "elastic_net":
        _refuse_changed(penalty, "penalty.", "l1_ratio", circumstance, "use elastic_net")
    if penalty.kind == "none":
        _refuse_changed(penalty, "penalty.", "lambda_ factors", circumstance, "choose a penalty")
        _refuse_changed(spec.cv, "cv.", "rule", circumstance, "choose a penalty")
    elif isinstance(penalty.lambda_, int | float):
        _refuse_changed(spec.cv, "cv.", "rule", "with a fixed penalty.lambda", "leave lambda null")
    if spec.is_additive and spec.penalty.is_zero:
        cause = "penalty.kind none" if penalty.kind == "none" else "penalty.lambda 0"
        raise conflict(
            f"features.expand auto needs a penalty to choose among its terms. Remove {cause}, or "
            "name the splines and interactions yourself.",
            field="features.expand",
        )
    for name, bound in spec.bounds.items():
        if bound.lower is None and bound.upper is None:
            raise no_effect("bounds", f"without a limit for {quoted(name)}", "set lower or upper")
        if bound.lower is not None and bound.upper is not None and bound.lower > bound.upper:
            raise conflict(
                f"bounds for {quoted(name)}: lower ({bound.lower:g}) is above upper "
                f"({bound.upper:g}). Swap them.",
                field="bounds",
            )


def _check_solver(spec: Spec, family: Family) -> None:
    solver = spec.solver
    if solver.kind != "gradient_descent":
        circumstance, fix = f"with solver.kind {solver.kind}", "use gradient_descent"
        _refuse_changed(solver, "solver.", "learning_rate epochs init", circumstance, fix)
    elif not family.suits_descent:
        raise conflict(
            f"solver.kind gradient_descent can't be used {_with_family(spec, family)}, for whose "
            "loss it has no stable rate. Use solver.kind auto.",
            field="solver.kind",
        )
    elif spec.is_additive:
        raise conflict(
            "features.expand auto can't be used with solver.kind gradient_descent. Use "
            "solver.kind auto, or name the splines and interactions yourself.",
            field="features.expand",
        )
    if solver.kind == "closed_form":
        for is_obstacle, obstacle in (
            (not family.is_quadratic, f"the {family.name} family"),
            (spec.penalty.kind not in ("none", "ridge"), f"penalty.kind {spec.penalty.kind}"),
            (bool(spec.bounds), "bounds"),
            (bool(spec.features.monotone), "features.monotone"),
        ):
            if is_obstacle:
                raise conflict(
                    f"solver.kind closed_form can't be used with {obstacle}: it solves the "
                    "gaussian family with penalty.kind none or ridge and no bounds. "
                    "Use solver.kind auto.",
                    field="solver.kind",
                )


def _check_split(spec: Spec, family: Family) -> None:
    split = spec.split
    if split.test_column:
        _refuse_changed(split, "split.", "test_size", "with split.test_column")
    elif split.test_size == 0:
        _refuse_changed(split, "split.", "refit", "with split.test_size 0")

    not_drawn = [
        circumstance
        for applies, circumstance in (
            (split.test_column is not None, "with split.test_column"),
            (split.test_size == 0, "with split.test_size 0"),
            (
                split.time_column is not None and split.group_column is None,
                "with split.time_column",
            ),
            (not split.shuffle, "with split.shuffle false"),
        )
        if applies
    ]
    if not_drawn:
        _refuse_changed(split, "split.", "seed", not_drawn[0])
    if split.stratify:
        if not_drawn or split.group_column is not None:
            raise no_effect("split.stratify", (not_drawn or ["with split.group_column"])[0])
        if not (family.is_classifier or family.has_risk_sets):
            raise no_effect("split.stratify", _with_family(spec, family))


def _check_folds(spec: Spec, family: Family) -> None:
    cv = spec.cv
    if cv.fold_column is not None:
        if spec.split.time_column is not None:
            raise conflict(
                "cv.fold_column can't be used with split.time_column, whose folds follow time. "
                "Remove one of them.",
                field="cv.fold_column",
            )
        _refuse_changed(cv, "cv.", "folds repeats seed", "with cv.fold_column")
    if spec.split.time_column is not None:
        idle = "repeats seed" if spec.split.group_column is None else "repeats"
        _refuse_changed(cv, "cv.", idle, "with split.time_column")

    if cv.metric not in family.cv_metrics:
        raise conflict(
            f"cv.metric {cv.metric} can't be used {_with_family(spec, family)}. "
            f"Use {' or '.join(family.cv_metrics)}.",
            field="cv.metric",
        )


def _check_threshold(spec: Spec, family: Family) -> None:
    threshold, costs = spec.threshold, "false_positive_cost false_negative_cost"
    if not family.takes("threshold"):
        _refuse_changed(threshold, "threshold.", f"rule value {costs}", _with_family(spec, family))
    circumstance = f"with threshold.rule {threshold.rule}"
    if threshold.rule != "fixed":
        _refuse_changed(threshold, "threshold.", "value", circumstance, "use the fixed rule")
    if threshold.rule != "cost":
        _refuse_changed(threshold, "threshold.", costs, circumstance, "use the cost rule")
