"""Cross-validate the additive model, fit it to all training rows, and describe it."""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from glmserve import spill
from glmserve.additive.newton import penalty
from glmserve.arrays import Floats, Ints
from glmserve.features.additive.variables import Variables
from glmserve.features.scaling import CONSTANT
from glmserve.glm.optimality import KKT_TOLERANCE
from glmserve.glm.threads import Threads
from glmserve.json_types import Notice
from glmserve.model.predictor import BackTransform
from glmserve.model.transforms import TRANSFORMS
from glmserve.schemas.fit import History, LambdaPath, Stability
from glmserve.schemas.job import Progress
from glmserve.schemas.model import Convergence
from glmserve.training.additive.final_fit import Optimum, converge
from glmserve.training.additive.forms import Target
from glmserve.training.additive.search import FEATURES_SHARE, Fold, FormSearch, Lesson, thinned
from glmserve.training.additive.terms import NamedTerms
from glmserve.training.fit import NO_FEATURES, Fit, not_converged
from glmserve.training.packaging import predictor_of
from glmserve.training.plan import Folds, Plan
from glmserve.training.progress import FITTED, SEARCHED, late
from glmserve.training.tallies import tally_cells

# Spreads are measured on at most so many rows, and on fewer where each has very many values.
_SPREAD_ROWS, _SPREAD_VALUES = 20_000, 2e7
IDLE_TEXT = "free text: its words didn't help to predict held-out rows"


def _folds(plan: Plan, folds: Folds, order: Ints, cells: Ints | None) -> list[Fold]:
    segment, split = spill.take(folds.segment, order), plan.spec.split
    is_shuffled = not (split.group_column or split.time_column or plan.spec.cv.fold_column)
    if cells is not None and is_shuffled:
        # A cell's other outcomes would mislead a fold about the one that it leaves out.
        ranks = np.unique(segment[cells] * np.intp(len(cells)) + cells, return_inverse=True)[1]
        if ranks.max() + 1 >= len(folds.validates_on):
            segment = ranks * len(folds.validates_on) // (ranks.max() + 1)
    return [
        Fold(*(spill.kept(spill.places(own)) for own in (trains[segment], segment == validates)))
        for trains, validates in zip(folds.trains_on, folds.validates_on, strict=True)
    ]


def fit_additive(plan: Plan, threads: Threads, on_progress: Callable[[Progress], None]) -> Fit:
    spec, order = plan.spec, spill.kept(np.argsort(plan.train))
    rows = replace(plan, train=spill.take(plan.train, order)).training_rows()
    everything = spill.kept(np.arange(len(order)))
    cells = tally_cells(plan, rows.index, plan.features)

    def on_columns(share: float) -> None:
        on_progress(Progress(stage="features", progress=FEATURES_SHARE * share))

    variables = Variables(rows, threads, on_columns)
    target = Target(plan, rows.index, cells is not None, variables.strays)
    search = FormSearch(variables.basis, variables.recipe, target, threads, on_progress)
    folds = [fold for repeat in plan.folds for fold in _folds(plan, repeat, order, cells)]
    (*lessons, final), lambdas, curve = search.run(folds)
    strength, form = float(lambdas[curve.chosen(spec.cv)]), final.form

    def report(share: float) -> None:
        on_progress(Progress(stage="final_fit", progress=SEARCHED + (FITTED - SEARCHED) * share))

    report(0)
    solver, variances = search.solver(final, everything, None), final.learned.variances / strength
    optimum = converge(solver, variances, [final.path[s] for s in lambdas if s >= strength], report)
    finished_at = time.perf_counter()

    out_of_fold, first_repeat = spill.full(optimum.eta.shape, np.nan), plan.folds[0].validates_on
    for done, lesson in enumerate(lessons[: len(first_repeat)]):
        on_progress(late("summary", 0.3 * done / len(first_repeat)))
        held_out = lesson.fold.held_out
        out_of_fold[:, held_out] = search.eta(lesson.learned, held_out, lesson.path[strength])
    on_progress(late("summary", 0.3))
    terms = NamedTerms(variables, solver.basis, target.given_weights, search.texts_help)
    outputs = [terms.linear_predictor(own) for own in optimum.weights]
    varying = {ruler.column for ruler in variables.rulers}
    unused = {name: CONSTANT for name in plan.features if name not in varying}
    unused |= dict.fromkeys(variables.texts, IDLE_TEXT)
    for bag, helps in zip(variables.bags, search.texts_help, strict=True):
        if helps:
            del unused[bag.column]
    used = {name for name in plan.features if name not in unused}
    predictor = predictor_of(plan, used, outputs, target.correction(everything, optimum.eta))
    predictor.minimum, predictor.maximum = target.minimum, form.maximum
    if form.link:
        correction = TRANSFORMS[form.link].no_correction
        predictor.back_transform = BackTransform(function=form.link, correction=correction)

    def sampled(lesson: Lesson) -> NamedTerms:
        basis = variables.basis.with_terms(lesson.learned.terms)
        most = min(_SPREAD_ROWS, int(_SPREAD_VALUES / plan.outputs / (len(basis.terms) + 1)) + 100)
        sample = thinned(everything, most)
        return NamedTerms(
            variables, basis.on_rows(sample), target.given_weights[sample], search.texts_help
        )

    shown, back = sampled(final), np.argsort(order)
    term_facts = shown.facts(optimum.weights, optimum.freedom)
    names = [term.name for term in term_facts]

    def spreads(of: NamedTerms, weights: Floats) -> list[float]:
        found = of.spreads(weights)
        return [found.get(name, 0.0) for name in names]

    by_lambda = {float(s): spreads(shown, final.path[s]) for s in lambdas}
    by_fold = np.array([spreads(sampled(lesson), lesson.path[strength]) for lesson in lessons])
    stability = [
        Stability(
            name=name, selected=np.mean(own > 0), mean=own.mean(), standard_deviation=own.std()
        )
        for name, own in zip(names, by_fold.T, strict=True)
    ]
    total, losses, values = solver.response.weights.sum() / 2, [], []
    for done, weights in enumerate(optimum.steps):
        on_progress(late("summary", 0.55 + 0.4 * done / len(optimum.steps)))
        solver.move_to(weights)
        losses.append((loss := solver.response.loss(solver.eta)) / total)
        values.append((loss + penalty(variances, weights)) / total)
    intercepts = np.array(optimum.steps)[:, :, 0]
    return Fit(
        predictor=predictor,
        train_eta=spill.take(optimum.eta, back),
        out_of_fold_eta=spill.take(out_of_fold, back),
        finished_at=finished_at,
        solver="newton_cg",
        strength=strength,
        l1_ratio=0.0,
        convergence=Convergence(
            converged=optimum.kkt_residual <= KKT_TOLERANCE,
            iterations=len(optimum.steps) - 1,
            kkt_residual=optimum.kkt_residual,
        ),
        coefficients=[terms.slopes(own) for own in optimum.weights],
        terms=term_facts,
        spreads=shown.column_spreads(optimum.weights),
        unused=unused,
        warnings=target.warnings + _warnings(optimum, names),
        history=History.model_construct(
            feature_names=names,
            step=list(range(len(losses))),
            loss=losses,
            objective=values,
            intercept=(intercepts if plan.outputs > 1 else intercepts[:, 0]).tolist(),
            weights=[spreads(shown, weights) for weights in optimum.steps],
        ),
        path=LambdaPath.model_construct(
            lambdas=list(by_lambda), feature_names=names, coefficients=list(by_lambda.values())
        ),
        cv=curve.document(spec.cv, lambdas, search.candidates, stability),
        inference=None,
    )


def _warnings(optimum: Optimum, terms: list[str]) -> list[Notice]:
    found = not_converged(optimum.kkt_residual)
    return found if terms else [*found, NO_FEATURES]
