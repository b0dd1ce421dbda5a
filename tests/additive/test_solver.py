"""The additive solver's passes and optimum, against a dense design that is built another way."""

import numpy as np
import pytest
from scipy import optimize, sparse, stats

from glmserve.additive.basis import Basis
from glmserve.additive.links import SquareRootLoss
from glmserve.additive.margins import Margin, SlotMoments
from glmserve.additive.newton import NewtonSolver, Response
from glmserve.glm.kernels.evidence import evidence_on_grid
from glmserve.glm.threads import Threads
from glmserve.model.families import FAMILIES
from tests.training.fits import draw_target
from tests.training.reference import deviance_and_slope

TERMS = [(0, -1), (1, -1), (2, -1), (3, -1), (0, 1), (1, 0), (2, 0), (2, 1), (3, 0), (2, 3), (3, 2)]


def random_basis(rows, seed=0, lower=None):
    """Margins that interpolate or not, with functions or without, and a bag of words."""
    random, margins = np.random.default_rng(seed), []
    for slots, interpolates, rank in [(6, True, 3), (4, True, 0), (5, False, 0), (3, False, 2)]:
        positions = random.uniform(-0.5, slots - 0.5, rows).clip(0, slots - 1)
        positions = (positions if interpolates else positions.round()).astype(np.float32)
        functions = random.normal(size=(rank, slots)) if rank else None
        squares = SlotMoments(positions, slots).squares(functions) if rank else None
        limits = (np.full(3, lower), np.full(3, 0.3)) if rank == 3 and lower is not None else ()
        margins.append(
            Margin(positions, slots, interpolates, functions, [], *limits, squares=squares)
        )
    words = 1.0 * (random.random((rows, 4)) < 0.2)
    stacked = np.array([margin.positions for margin in margins], np.float32)
    basis = Basis(
        stacked[::-1].copy(), [3, 2, 1, 0], margins, [sparse.csr_array(words)]
    ).with_terms(np.array(TERMS))

    def columns(margin):
        functions = np.eye(margin.slots) if margin.functions is None else margin.functions
        return [np.interp(margin.positions, np.arange(margin.slots), one) for one in functions]

    dense = [np.ones(rows), *words.T]
    for a, b in TERMS:
        dense += [
            x * z for x in columns(margins[a]) for z in (columns(margins[b]) if b >= 0 else [1])
        ]
    return basis, np.array(dense)


@pytest.mark.parametrize("kept", ["all", "copied", "picked"])
@pytest.mark.parametrize("outputs", [1, 4, 7])
@pytest.mark.parametrize("rows", [1, 7, 300, 70_000])
def test_passes_are_products_with_the_design(rows, outputs, kept, monkeypatch):
    (basis, dense), random = random_basis(rows), np.random.default_rng(1)
    if kept == "picked":
        monkeypatch.setattr("glmserve.additive.basis._MOST_COPIED", 0)
    for _ in range(2):
        some = np.flatnonzero((np.arange(rows) % 5 != 3) | (kept == "all"))
        basis, dense, rows = basis.on_rows(some, Threads(2)), dense[:, some], len(some)
    assert bool(len(basis.tables.rows)) == (kept == "picked" and rows > 1)
    weights, values = random.normal(size=(outputs, len(dense))), random.normal(size=(outputs, rows))
    np.testing.assert_allclose(basis.times(weights), weights @ dense, atol=1e-9)
    np.testing.assert_allclose(basis.products(values), values @ dense.T, atol=1e-8)
    chosen = np.arange(1, len(dense), 3)
    blocks = np.hstack([block for _, block in basis.dense_blocks(chosen)])
    np.testing.assert_allclose(blocks, dense[chosen], atol=1e-6)
    owners = [[0], *([term % 3, 1] for term in range(len(TERMS)))]
    shared = np.hstack(list(basis.by_owner(weights, owners)))
    np.testing.assert_allclose(shared.sum(axis=1), weights[:, 1:] @ dense[1:], atol=1e-9)


@pytest.mark.parametrize("lower", [None, 0.0, 0.1])
@pytest.mark.parametrize("name", [*(n for n in FAMILIES if not FAMILIES[n].has_risk_sets), "sqrt"])
def test_newton_reaches_the_optimum(name, lower):
    (basis, dense), random = random_basis(250, 2, lower), np.random.default_rng(2)
    y = draw_target("poisson" if name == "sqrt" else name, dense[5] / 2 - dense[9], random)
    outputs = 3 if name == "multinomial" else 1
    y = np.unique(y, return_inverse=True)[1] * 1.0 if outputs > 1 else y
    shares, offset = random.uniform(0.2, 2, 250), random.normal(size=250) / 5 * (name != "sqrt")
    variances = np.append(np.inf, 10 ** random.uniform(-4, 0.5, len(dense) - 1))
    family = SquareRootLoss() if name == "sqrt" else FAMILIES[name]
    solver = NewtonSolver(basis, Response(family, outputs, y, shares, offset))
    solver.solve(np.nan_to_num(variances, posinf=1), 1e-12, steps=50)

    def objective(flat):
        w = flat.reshape(outputs, -1)
        eta = (w @ dense + offset).T
        if name == "sqrt":
            root = eta[:, 0].clip(0)
            deviance, slope = 2 * (root**3 / 3 - y * eta[:, 0]), (root**2 - y)[:, None]
        else:
            deviance, slope = deviance_and_slope(name, y, eta, 1.5)
        gradient = (slope.T * shares) @ dense.T + w / variances
        return (deviance @ shares + (w**2 / variances).sum()) / 2, gradient.ravel()

    limits = np.tile([solver.lower, solver.upper], outputs).T
    options = {"maxiter": 20_000, "maxfun": 40_000, "ftol": 1e-15, "gtol": 1e-9}
    start = np.full(len(limits), 0.1)
    best = optimize.minimize(objective, start, jac=True, bounds=limits, options=options)
    assert objective(solver.weights.ravel())[0] <= best.fun + 1e-8
    assert (solver.lower <= solver.weights).all() and (solver.weights <= solver.upper).all()
    np.testing.assert_allclose(solver.weights[:, 1:], best.x.reshape(outputs, -1)[:, 1:], atol=2e-3)


def test_degrees_of_freedom_are_the_trace_of_the_hat_matrix():
    (basis, dense), random = random_basis(400), np.random.default_rng(0)
    response = Response(
        FAMILIES["gaussian"], 1, random.normal(size=400), np.ones(400), np.zeros(400)
    )
    solver = NewtonSolver(basis, response)
    solver.solve(np.full(len(dense), 5.0), 1e-9)
    gram, penalty = dense @ dense.T, np.diag(np.append(0, np.full(len(dense) - 1, 0.2)))
    expected = np.linalg.solve(gram + penalty, gram).diagonal()
    assert solver.freedom[0] == pytest.approx(expected, abs=2e-2)


def test_evidence_is_a_ratio_of_normal_densities():
    random, grid = np.random.default_rng(0), 10.0 ** np.arange(-3, 9)
    shapes, others = random.random((2, 40))
    precisions, estimates = random.uniform(1, 50, (2, 41)), random.normal(size=(2, 41))
    firsts, starts = np.array([1, 31]), np.array([0, 30, 40])
    fits, freedom = evidence_on_grid(firsts, starts, shapes, others, precisions, estimates**2, grid)
    noise, added = others + 1 / precisions[:, 1:], grid[:, None, None] * shapes
    gains = stats.norm.logpdf(estimates[:, 1:], scale=np.sqrt(noise + added))
    gains -= stats.norm.logpdf(estimates[:, 1:], scale=np.sqrt(noise))
    for found, by_feature in ((fits, gains), (freedom, added / (added + noise))):
        assert pytest.approx(np.add.reduceat(by_feature.sum(axis=1), [0, 30], axis=1)) == found.T
