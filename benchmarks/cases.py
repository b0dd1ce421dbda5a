"""The cross-validation cases. A case builds its problem only when it is run."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.problems import (
    ELASTIC_NET,
    LASSO,
    RIDGE,
    Problem,
    categories,
    hitters,
    neighbourhoods,
    read_real_file,
    synthetic,
)

# The likely winner goes first: the others are stopped once they are slower.
TALL = ("scikit-learn", "glmnet", "adelie")
OTHER = ("glmnet", "adelie")
GLMNET = ("glmnet",)


@dataclass(frozen=True)
class Case:
    name: str
    build: Callable[[], Problem]
    peers: tuple[str, ...]
    is_large: bool = False
    target: float = 4
    """Times as fast as the fastest peer."""
    has_reference: bool = True
    peer_limit: float = 0.05
    """How far a peer's curve may be from ours."""


def headline(data: Path) -> list[Case]:
    """Every peer runs these."""
    ridge = _case("ridge", 200_000, 100, TALL, "gaussian", RIDGE)
    cases = _shapes(data, "lasso", LASSO)
    cases.insert(2, ridge)
    return [replace(c, peers=tuple(dict.fromkeys((*c.peers, *TALL, "glum")))) for c in cases]


def elastic_net(data: Path) -> list[Case]:
    return _shapes(data, "elastic net", ELASTIC_NET)


def many_levels(data: Path) -> list[Case]:
    build = partial(categories, 100_000, 20, 50)
    peers = ("glmnet", "adelie", "scikit-learn", "glum")
    return [
        Case("lasso 100,000 × 20 categories of 50 levels", build, peers),
        Case(
            "logistic lasso 100,000 × 20 categories of 50 levels", partial(build, "binomial"), OTHER
        ),
    ]


def untuned(data: Path) -> list[Case]:
    logistic = "logistic lasso"
    return [
        _case("lasso", 20_000, 300, TALL, seed=1),
        _case("lasso", 150, 2_000, OTHER, seed=2),
        _case("ridge", 300, 3_000, OTHER, "gaussian", RIDGE, seed=3),
        _case(logistic, 3_000, 200, OTHER, "binomial", seed=4),
        _case("lasso", 20_000, 100, TALL, note="ρ = 0.95", rho=0.95),
        _case("lasso", 200, 2_000, OTHER, note="ρ = 0.95", rho=0.95),
        _case(logistic, 10_000, 40, OTHER, "binomial", note="ρ = 0.95", rho=0.95),
        _case("lasso", 20_000, 100, TALL, note="20 columns duplicated", copies=20),
        _case(logistic, 10_000, 40, OTHER, "binomial", note="10 columns duplicated", copies=10),
        _case(logistic, 20_000, 30, OTHER, "binomial", note="1% positives", intercept=-6.4),
        _case(logistic, 5_000, 30, OTHER, "binomial", note="nearly separable", strength=30),
    ]


def families(data: Path) -> list[Case]:
    return [
        _case("Poisson lasso", 50_000, 50, GLMNET, "poisson", strength=0.7),
        _case("Poisson lasso", 300, 5_000, GLMNET, "poisson", strength=0.7),
        _case("four-class lasso", 10_000, 30, GLMNET, "multinomial"),
        _case("four-class lasso", 300, 3_000, GLMNET, "multinomial"),
        _case("Cox lasso", 50_000, 50, GLMNET, "cox", strength=1),
        _case("Cox lasso", 1_000, 20, GLMNET, "cox", strength=1),
        _case("Cox lasso", 300, 5_000, GLMNET, "cox", strength=1),
    ]


def many_classes(data: Path) -> list[Case]:
    def penguins() -> Problem:
        table, target = read_real_file(data, "penguins.csv")
        # We fill gaps inside each fold, which the peers and the reference don't.
        is_whole = ~np.any([column.gaps() for column in table], axis=0)
        return Problem(table.take(np.flatnonzero(is_whole)), "multinomial", LASSO, target)

    ames = partial(neighbourhoods, data)
    return [
        # Near separation glmnet stops short of the optimum, by 5% of so small a deviance.
        Case("three-class lasso 333 × 9 (penguins)", penguins, GLMNET, target=3, peer_limit=0.1),
        Case("24-class lasso 1,458 × 277 (Ames)", ames, GLMNET, target=3, has_reference=False),
    ]


def _shapes(data: Path, penalty: str, l1_ratio: float) -> list[Case]:
    def pima() -> Problem:
        table, target = read_real_file(data, "pima.csv")
        return Problem(table, "binomial", l1_ratio, target)

    logistic = f"logistic {penalty}"
    return [
        Case(f"{penalty} 263 × 19 (Hitters)", partial(hitters, l1_ratio), OTHER),
        _case(penalty, 200_000, 100, TALL, "gaussian", l1_ratio),
        _case(penalty, 5_000, 1_000, TALL, "gaussian", l1_ratio),
        _case(penalty, 500, 10_000, OTHER, "gaussian", l1_ratio),
        Case(f"{logistic} 765 × 8 (Pima)", pima, OTHER),
        _case(logistic, 100_000, 50, OTHER, "binomial", l1_ratio),
        _case(logistic, 300, 5_000, OTHER, "binomial", l1_ratio),
    ]


def _case(
    title: str, n: int, p: int, peers: tuple[str, ...], *model: Any, note: str = "", **design: Any
) -> Case:
    name = f"{title} {n:,} × {p:,}" + (f", {note}" if note else "")
    return Case(name, partial(synthetic, n, p, *model, **design), peers, n * p >= 10**6)
