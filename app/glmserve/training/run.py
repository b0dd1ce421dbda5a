"""Train one model: plan, cross-validate, fit, assess."""

import time
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from glmserve.glm.threads import Threads
from glmserve.schemas.job import Progress
from glmserve.schemas.model import TrainedModel
from glmserve.schemas.spec import Spec
from glmserve.table import Table
from glmserve.training.additive.run import fit_additive
from glmserve.training.assessment import assess, assess_refit
from glmserve.training.class_priors import with_served_intercepts
from glmserve.training.classical.run import fit_classical
from glmserve.training.distributions import distributions_of
from glmserve.training.doubts.advice import advice_warnings
from glmserve.training.doubts.influence import influence_warnings
from glmserve.training.doubts.leaks import leak_warnings
from glmserve.training.doubts.optimism import optimism_warnings
from glmserve.training.estimates import fit_with_estimates
from glmserve.training.facts import facts_of
from glmserve.training.fingerprinting import training_fingerprint
from glmserve.training.fit import Fit
from glmserve.training.plan import Plan, make_plan
from glmserve.training.progress import FITTED, OnProgress, late, paced, within
from glmserve.training.sketch import sketch_of


@cache
def _blas() -> Any:
    return ThreadpoolController()


def train(
    table: Table, spec: Spec, on_progress: OnProgress, threads: int
) -> tuple[TrainedModel, float]:
    """The model, and the seconds from the table to its final weights."""
    # Folds and blocks of rows share the cores better than BLAS does. A step that overshoots may
    # overflow; the solvers notice and draw back.
    with _blas().limit(limits=1), np.errstate(all="ignore"):
        started = time.perf_counter()
        on_progress = paced(on_progress, spec.is_additive)
        on_progress(Progress(stage="features", progress=0))
        plan = make_plan(table, spec)
        method, pool = fit_additive if spec.is_additive else fit_classical, Threads(threads)

        def fitted(plan: Plan, on_part: OnProgress) -> tuple[Plan, Fit]:
            return fit_with_estimates(
                plan, lambda p, *part: method(p, pool, within(on_part, *part))
            )

        plan, scored = fitted(plan, within(on_progress, 0, 0.45) if plan.refit else on_progress)
        fit = scored
        on_progress(
            Progress(stage="evaluation", progress=0.45) if plan.refit else late("evaluation")
        )
        ranked = sorted(fit.spreads, key=fit.spreads.__getitem__, reverse=True)
        assessment = assess(plan, fit.predictor, fit.train_eta, fit.out_of_fold_eta, ranked)
        split_predictor = assessment.predictor if plan.refit else None
        if plan.refit:
            refit, fit = fitted(plan.refit, within(on_progress, 0.45, FITTED, "refit"))
            on_progress(late("evaluation"))
            plan, assessment = replace(plan, refit=refit), assess_refit(assessment, refit, fit)
        facts, report = facts_of(plan, fit, assessment), assessment.evidence.report

        def again(other: Plan) -> Fit:
            # A report is also the job's chance to be cancelled.
            return method(
                replace(other, family=plan.family), pool, lambda _: on_progress(late("checks"))
            )

        on_progress(late("checks"))
        facts.warnings += leak_warnings(plan, facts.importance, facts.metrics.train, report)
        on_progress(late("checks", 0.5))
        facts.warnings += [
            *influence_warnings(plan.refit or plan, fit, again),
            *optimism_warnings(plan, scored, report, again),
            *advice_warnings(spec, plan, report),
        ]
        on_progress(late("records"))
        fingerprint = training_fingerprint(plan.refit or plan, assessment.predictor)
        on_progress(late("records", 0.7))
        model = TrainedModel.model_construct(
            facts=facts,
            predictor=assessment.predictor,
            sketch=sketch_of(plan, fit, facts),
            history=fit.history,
            path=fit.path,
            cv=fit.cv,
            inference=with_served_intercepts(plan, fit.inference, assessment.predictor),
            evidence=assessment.evidence,
            fingerprint=fingerprint,
            split_predictor=split_predictor,
            distributions=distributions_of(plan.refit or plan, fit, assessment.predictor),
        )
    return model, fit.finished_at - started
