"""Compile the kernels, or load them from the cache, before a job needs them."""

from typing import Any

import numpy as np

from glmserve.schemas.spec import Spec
from glmserve.table import Column, Table
from glmserve.training.run import train


def _table(rows: int, numbers: int) -> Table:
    random = np.random.default_rng(0)
    columns = [Column(f"x{j}", "number", random.normal(size=rows)) for j in range(numbers)]
    group = Column("group", "category", np.arange(rows, dtype=np.int32) % 3, ("a", "b", "c"))
    noisy = columns[0].values + random.normal(size=rows)
    targets = [Column("amount", "number", noisy), Column("flag", "number", 1.0 * (noisy > 0))]
    return Table([*columns, group, *targets])


def warm_up() -> None:
    """Train small models that between them reach every kernel, the commonest first."""
    tall, long, wide, large = _table(60, 3), _table(9_000, 3), _table(20, 300), _table(3_300, 200)
    lasso = {"kind": "lasso", "lambda": 0.1}
    descent = {"penalty": lasso, "solver": {"kind": "gradient_descent", "epochs": 3}}
    jobs: list[tuple[Table, str, dict[str, Any]]] = [
        (tall, "amount", {}),
        (tall, "amount", {"features": {"expand": "none"}}),
        (tall, "flag", {"penalty": lasso}),
        (tall, "group", {}),
        (large, "flag", {"penalty": lasso}),
        (large, "amount", {"penalty": lasso}),
        (long, "flag", {"penalty": lasso | {"lambda": 1e-7}}),  # In double precision.
        (wide, "flag", {"penalty": {"kind": "elastic_net", "l1_ratio": 0.1, "lambda": 0.1}}),
        (_table(90_000, 1), "amount", {"penalty": lasso}),
        (tall, "amount", {"penalty": lasso, "solver": {"kind": "coordinate_descent"}}),
        (tall, "amount", descent),
        (tall, "flag", descent),
    ]
    for table, target, options in jobs:
        spec = Spec.model_validate({"dataset": "warm-up", "target": target, **options})
        train(table, spec, lambda _: None, threads=1)
