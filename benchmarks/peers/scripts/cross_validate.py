"""Usage: python cross_validate.py PEER FOLDER FAMILY L1_RATIO, in the peer's own environment.

Each function cross-validates, refits on all rows, and returns the curve of mean deviances.
"""

import os
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from scipy import sparse


def scikit_learn():
    from sklearn.linear_model import ElasticNetCV, LassoCV, LogisticRegressionCV

    def gaussian():
        # RidgeCV refits for every lambda when given folds; this is far quicker for ridge.
        options = {"alphas": lambdas, "cv": splits}
        model = LassoCV(**options) if ratio == 1 else ElasticNetCV(l1_ratio=ratio, **options)
        return model.fit(x, y).mse_path_ @ shares

    def binomial():
        model = LogisticRegressionCV(
            Cs=1 / (len(splits[0][0]) * lambdas),
            l1_ratios=[ratio],
            cv=splits,
            solver="saga",
            scoring="neg_log_loss",
            use_legacy_attributes=False,
        )
        return -2 * shares @ model.fit(x, y).scores_.reshape(len(splits), -1)

    return {"gaussian": gaussian, "binomial": binomial}[family]


def glum():
    from glum import GeneralizedLinearRegressorCV

    def run():
        model = GeneralizedLinearRegressorCV(
            family=family, l1_ratio=ratio, alphas=lambdas, cv=splits
        )
        return shares @ model.fit(x, y).deviance_path_.reshape(len(splits), -1)

    return run


def adelie():
    import adelie as ad

    def path(weights):
        # As in cv_grpnet, which takes no folds or grid: held-out rows get no weight.
        loss = getattr(ad.glm, family)(y, weights=weights / weights.sum())
        design = ad.matrix.sparse(x, method="naive") if sparse.issparse(x) else x
        return ad.grpnet(
            design, loss, alpha=ratio, lmda_path=lambdas, early_exit=False, progress_bar=False
        )

    def run():
        total = np.zeros(len(lambdas))
        for fold, (_, held_out) in enumerate(splits):
            fit = path((folds != fold).astype(float))
            eta = fit.betas @ x[held_out].T
            eta = (eta.toarray() if sparse.issparse(eta) else eta) + fit.intercepts[:, None]
            if family == "gaussian":
                deviance = (eta - y[held_out]) ** 2
            else:
                deviance = 2 * np.logaddexp(0, (1 - 2 * y[held_out]) * eta)
            total[: len(eta)] += deviance.sum(axis=1)
            total[len(eta) :] = np.nan
        path(np.ones(len(y)))
        return total / len(y)

    return run


peer, folder, family, ratio = *sys.argv[1:4], float(sys.argv[4])
os.chdir(folder)
warnings.simplefilter("ignore")
y, folds, lambdas = (np.fromfile(name) for name in ("y", "folds", "lambdas"))
if Path("x").exists():
    x = np.fromfile("x").reshape(-1, len(y)).T
else:
    rows, starts = (np.fromfile(name).astype(np.int32) for name in ("rows", "starts"))
    x = sparse.csc_matrix((np.ones(len(rows)), rows, starts))
splits = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds)]
shares = np.array([len(held_out) / len(y) for _, held_out in splits])

cross_validate = {"scikit-learn": scikit_learn, "glum": glum, "adelie": adelie}[peer]()
print("ready", flush=True)
times = []
while len(times) < 5 and sum(times) < 1:
    start = time.perf_counter()
    curve = cross_validate()
    times.append(time.perf_counter() - start)
    np.append(min(times), curve).tofile("partial")
    Path("partial").rename("result")
