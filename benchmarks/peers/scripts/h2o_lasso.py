"""h2o_lasso.py PORT PID FILE FOLDS: a cross-validated logistic lasso of `y`, on a running node.

Rows whose `tested` is 1 are held out. It prints its times and their log loss as JSON.
"""

import json
import os
import sys
import time
from pathlib import Path

import h2o
from h2o.estimators import H2OGeneralizedLinearEstimator


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def fitted(rows, folds):
    model = H2OGeneralizedLinearEstimator(
        family="binomial", alpha=1, lambda_search=True, nfolds=folds, seed=1
    )
    model.train(y="y", training_frame=rows, ignored_columns=["tested"])
    return model


if __name__ == "__main__":
    port, pid, path, folds = sys.argv[1:]
    h2o.connect(url=f"http://127.0.0.1:{port}", verbose=False, telemetry=False)
    h2o.no_progress()
    start = time.perf_counter()
    frame = h2o.import_file(path, col_types={"y": "enum"})
    train, test = (frame[frame["tested"] == side] for side in (0, 1))
    found = {"rows": train.nrows, "read_seconds": time.perf_counter() - start}
    fitted(train[:5_000, :], 2)  # So that Java has compiled its code.
    start, cpu = time.perf_counter(), cpu_seconds(pid)
    model = fitted(train, int(folds))
    found |= {"seconds": time.perf_counter() - start, "cpu": cpu_seconds(pid) - cpu}
    found["lambdas"] = len(model.getGLMRegularizationPath(model)["lambdas"])
    print(json.dumps(found | {"log_loss": model.model_performance(test).logloss()}))
