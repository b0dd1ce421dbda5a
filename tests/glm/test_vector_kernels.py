"""The kernels that are written as vector instructions, at lengths that leave every kind of tail."""

import os
import subprocess
import sys

import numpy as np
import pytest
from scipy import special

from glmserve.glm.classes import ClassData
from glmserve.glm.design import Design
from glmserve.glm.kernels.lanes import HAS_WIDE_REGISTERS
from glmserve.glm.kernels.rows import correlate_columns, dense_moments
from glmserve.glm.threads import Threads
from glmserve.model.families.classes import Binomial, Multinomial


@pytest.mark.parametrize("count", range(1, 14))
def test_a_few_vectors_times_a_matrix(count):
    random = np.random.default_rng(count)
    for length in range(1, 50):
        matrix = random.normal(size=(length % 9 + 1, length)).astype(np.float32)
        vectors = random.normal(size=(count, length)).astype(np.float32)
        out = np.zeros((count, len(matrix) + 3))
        correlate_columns(matrix, vectors, 1e100, out)
        assert out[:, :-3] / 1e100 == pytest.approx(vectors.astype(float) @ matrix.T, abs=1e-5)


@pytest.mark.parametrize("width", [1, 4, 10, 23])
@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_moments_of_some_rows(precision, width):
    random = np.random.default_rng(width)
    dense, weights = random.normal(size=(width, 1_100)).astype(precision), random.random(1_047)
    part, limit = dense[:, 3:1_050].astype(float), 3e3 * float(np.finfo(precision).eps)
    found = dense_moments(dense, 3, 1_050, np.sqrt(weights).astype(precision))
    assert found == pytest.approx((part * weights) @ part.T, abs=limit)
    found = dense_moments(dense, 3, 1_050, np.empty(0, precision))
    assert found == pytest.approx(part @ part.T, abs=3 * limit)


def class_data(rows, outputs, weights):
    random = np.random.default_rng(rows)
    dense = np.vstack([np.ones(rows), random.standard_t(2, (rows % 5 + 1, rows))])
    y = 1.0 * random.integers(max(outputs, 2), size=rows)
    design = Design.of_dense(dense, np.array([0, 2, rows // 2, rows]))
    family = Binomial() if outputs == 1 else Multinomial()
    return ClassData(design, family, outputs, y, weights, None, Threads())


def logs_of_chances(eta):
    """(models, classes, rows)"""
    if eta.shape[1] == 1:
        return special.log_expit(np.concatenate([-eta, eta], axis=1))
    return special.log_softmax(eta, axis=1)


@pytest.mark.parametrize("size", [0.3, 300])
@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("rows", [7, 513, 1_102])
def test_passes_for_classes(rows, outputs, size):
    random = np.random.default_rng(0)
    weights = random.uniform(0.5, 2, rows) if rows > 7 else None
    data, shares = class_data(rows, outputs, weights), np.array([[0, 0.1, 0.1], [0.2, 0, 0.2]])
    z, is_class = data.design.dense, data.y == np.arange(max(outputs, 2))[:, None]
    base = size * random.normal(size=(2, outputs, len(z)))
    logs, weights = logs_of_chances(base @ z), data.row_weights
    slopes = (np.exp(logs) - is_class)[:, -outputs:]
    by_row = (np.repeat(shares, data.design.sizes, axis=1) * weights)[:, None]

    assert data.slopes(base @ z, shares) == pytest.approx(slopes, abs=1e-14)
    gradient, held_out = data.gradient(base, shares)
    assert gradient == pytest.approx((by_row * slopes) @ z.T, abs=1e-11)
    left_out = (by_row == 0) * weights * slopes
    assert held_out == pytest.approx(np.array([(left_out**k).sum(axis=(1, 2)) for k in (2, 4)]).T)
    deviance = -2 * (logs * is_class).sum(axis=1) @ weights / weights.sum()
    assert data.mean_deviance(base, np.ones(3, bool)) == pytest.approx(deviance, rel=1e-13)

    single, sizes = data.in_single_precision()
    rounded = single.gradient(base * sizes, shares)[0] * sizes
    assert rounded == pytest.approx(gradient, abs=1e-5 * np.abs(gradient).max())


def test_the_deviance_of_a_sure_row_keeps_its_digits():
    data = class_data(7, 1, None)
    data.y[:], base = 1, np.zeros((200, 1, data.design.width))
    base[:, 0, 0] = log_odds = np.linspace(-700, 700, 200)
    found = data.mean_deviance(base, np.ones(3, bool))
    np.testing.assert_allclose(found, -2 * special.log_expit(log_odds), rtol=1e-14)


@pytest.mark.skipif(not HAS_WIDE_REGISTERS, reason="The tests above had narrow registers.")
def test_all_of_these_hold_with_narrow_registers():
    command = [sys.executable, "-m", "pytest", "-q", __file__]
    done = subprocess.run(
        command, env=os.environ | {"NUMBA_ENABLE_AVX": "0"}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
    assert "1 skipped" in done.stdout
