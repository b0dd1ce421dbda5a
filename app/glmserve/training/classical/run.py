"""Cross-validate a classical fit, refit it at the chosen lambda, and describe it."""

import time
from collections.abc import Callable

import numpy as np

from glmserve import spill
from glmserve.errors import FitFailed
from glmserve.features.own_units import OwnUnits
from glmserve.glm.optimality import KKT_TOLERANCE
from glmserve.glm.solvers.newton import compile_beside
from glmserve.glm.threads import Threads
from glmserve.json_types import Notice
from glmserve.model.terms import merge_terms
from glmserve.schemas.job import Progress
from glmserve.schemas.model import Convergence
from glmserve.training.classical import records
from glmserve.training.classical.final_fit import FinalFit, final_fit
from glmserve.training.classical.inference import inferences
from glmserve.training.classical.search import Search, Trial, choose, search_share
from glmserve.training.classical.suspect import find_suspect
from glmserve.training.classical.validation import corrections, out_of_fold
from glmserve.training.fit import NO_FEATURES, Fit, not_converged
from glmserve.training.packaging import predictor_of
from glmserve.training.plan import Plan
from glmserve.training.progress import late
from glmserve.wording import listed


def fit_classical(plan: Plan, threads: Threads, on_progress: Callable[[Progress], None]) -> Fit:
    compile_beside(threads.count)
    spec, trials = plan.spec, Search(plan, threads, on_progress).run()
    trial, place = choose(trials, spec)
    on_progress(Progress(stage="final_fit", progress=search_share(spec)))
    spill.give_back_freed(only_beside_files=True)
    final = final_fit(trial, place, on_progress)
    finished_at = time.perf_counter()
    if not np.isfinite(final.objective).all():
        raise FitFailed(
            "number_too_large",
            f"The fit overflowed. Use a larger unit for {plan.target!r}, or check the weights, "
            "offsets and bounds.",
        )

    on_progress(late("summary"))
    rows, objective, units = trial.rows, trial.objective, OwnUnits(trial.features)
    base = units.base_weights(final.weights)
    eta, outputs = objective.eta(base), [units.linear_predictor(weights) for weights in base]
    if spec.features.splines or spec.features.interactions:
        for output in outputs:
            output.terms = merge_terms(output.terms)
    correction = None
    if transform := spec.target_transform:
        correction = corrections(objective, -1, base[None], transform).item()
    aliased = dict.fromkeys(records.aliased_terms(trial), 0.0)
    own = (base[:, units.columns] + 0.0).tolist()
    held_out = out_of_fold(rows, objective, trial.weights(place)) if plan.folds else None
    on_progress(late("summary", 0.2))
    predictor = predictor_of(plan, units.used_columns, outputs, correction)
    on_progress(late("summary", 0.5))
    inference = inferences(plan, trial, final, units)
    on_progress(late("summary", 0.7))
    return Fit(
        predictor=predictor,
        train_eta=rows.in_plan_order(eta),
        out_of_fold_eta=None if held_out is None else rows.in_plan_order(held_out),
        finished_at=finished_at,
        solver=final.method,
        strength=final.strength,
        l1_ratio=None if spec.penalty.kind == "none" else trial.penalty.l1_ratio,
        convergence=Convergence(
            converged=final.kkt_residual <= KKT_TOLERANCE,
            iterations=int(final.steps[-1]),
            kkt_residual=final.kkt_residual,
        ),
        coefficients=[aliased | dict(zip(units.names, one, strict=True)) for one in own],
        terms=None,
        spreads=units.spreads(base),
        unused=units.unused_columns(plan.features),
        warnings=_warnings(trial, final),
        history=records.history(plan, trial, final),
        path=records.path(plan, trial, place, final, units),
        cv=records.cv_curve(plan, trials, trial, place, units),
        inference=inference,
        suspect=find_suspect(trial, plan.target, eta, held_out),
        term_deviations=units.deviations(),
    )


def _warnings(trial: Trial, fit: FinalFit) -> list[Notice]:
    fix = "more epochs, or " if fit.method == "gradient_descent" else ""
    fix = f" Use {fix}solver.kind auto." if fit.method.endswith("descent") else ""
    notices, curve, grid = not_converged(fit.kkt_residual, fix), trial.curve, trial.grid
    has_weights = bool((fit.weights * trial.objective.factor).any())
    if grid.is_automatic:
        at_edge, fix = curve.still_falls, "The columns may fit the target with no penalty at all."
    else:
        at_edge = (curve.best == 0 and has_weights) or (
            curve.best == len(grid.lambdas) - 1 and bool(grid.lambdas[-1])
        )
        fix = "Widen penalty.lambda, or leave it null."
    if at_edge and len(grid.lambdas) > 1:
        end = "largest" if curve.best == 0 else "smallest"
        detail = f"The best lambda, {grid.lambdas[curve.best]:.4g}, is the {end} one tried. {fix}"
        notices.append(Notice(code="lambda_at_grid_edge", detail=detail))
    if aliased := records.aliased_terms(trial):
        detail = f"These repeat what earlier terms hold, and get no weight: {listed(aliased)}."
        notices.append(Notice(code="aliased", detail=detail))
    return notices if fit.weights[:, 1:].any() else [*notices, NO_FEATURES]
