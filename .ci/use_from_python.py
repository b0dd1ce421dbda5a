"""The Python interface of an installed glmserve, run beside a user's own package named app."""

import sys
from importlib.resources import files

import app.main
import numpy as np
from sklearn.datasets import load_diabetes

import glmserve

assert app.main.NAME == "theirs"
assert glmserve.__file__.startswith(sys.prefix), "It must be the installed one."
assert files("glmserve").joinpath("py.typed").is_file()

patients = load_diabetes(as_frame=True).frame
X, y = patients.drop(columns="target"), patients["target"]
client = glmserve.Client()
model = client.train(patients, target="target", split={"test_size": 0})
fitted = glmserve.Regressor().fit(X, y)
assert fitted.score(X, y) > 0.4
for served in (model, client.import_model(fitted)):
    np.testing.assert_allclose(served.predict(X)["prediction"], fitted.predict(X))
assert "data:image/svg" in model._repr_html_()
