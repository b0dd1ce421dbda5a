"""What the API shows of a model."""

from typing import cast

import numpy as np

from glmserve.json_types import FamilyName
from glmserve.schemas.model import Exclusion, Importance, ModelFacts, RowCounts
from glmserve.training.assessment import Assessment
from glmserve.training.fit import Fit
from glmserve.training.plan import Plan


def facts_of(plan: Plan, fit: Fit, assessment: Assessment) -> ModelFacts:
    """`fit` is the one that is served."""
    served = plan.refit or plan
    intercepts = [output.intercept for output in assessment.predictor.outputs]
    coefficients = fit.coefficients
    labels = [str(label) for label in served.classes or ()] if served.outputs > 1 else None
    ratios = None
    if plan.family.link.ratio:
        ratios = {
            name: float(np.exp(w)) if w < 700 else None for name, w in coefficients[0].items()
        }
    spreads = sorted(fit.spreads.items(), key=lambda item: -item[1])
    return ModelFacts.model_construct(
        spec=plan.spec,
        family=cast(FamilyName, plan.family.name),
        link=fit.predictor.link_name,
        dispersion=fit.predictor.dispersion,
        total_column=fit.predictor.total_column,
        solver=fit.solver,
        lambda_=fit.strength,
        l1_ratio=fit.l1_ratio,
        classes=served.classes,
        positive_class=plan.positive_class,
        threshold=assessment.predictor.threshold if plan.family.takes("threshold") else None,
        class_factors=assessment.predictor.class_factors,
        intercept=dict(zip(labels, intercepts, strict=True)) if labels else intercepts[0],
        coefficients=dict(zip(labels, coefficients, strict=True)) if labels else coefficients[0],
        ratios=ratios,
        terms=fit.terms,
        importance=[Importance(name=name, spread=spread) for name, spread in spreads if spread],
        excluded=served.excluded + [Exclusion(name=n, reason=why) for n, why in fit.unused.items()],
        rows=RowCounts(
            train=len(plan.train),
            test=len(plan.test),
            dropped=plan.table.n_rows - len(plan.train) - len(plan.test),
            refit=len(served.train) if plan.refit else None,
        ),
        test_rows_digest=plan.test_rows_digest,
        metrics=assessment.metrics,
        convergence=fit.convergence,
        warnings=plan.warnings + fit.warnings + assessment.warnings,
    )
