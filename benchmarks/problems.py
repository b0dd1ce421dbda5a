"""Problems: a table, with the family, mix, folds and grid that every contender gets."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from glmserve.arrays import Floats, Ints
from glmserve.ingest.builtins import load_built_in
from glmserve.ingest.reader import read_table
from glmserve.model.risk_sets import RiskSets, events_of, follow_up
from glmserve.schemas.dataset import ReadOptions
from glmserve.schemas.spec import Spec
from glmserve.settings import Limits
from glmserve.table import Column, Table
from glmserve.training.plan import Plan, make_plan

N_LAMBDAS = 100
LASSO, ELASTIC_NET, RIDGE = 1.0, 0.5, 0.0
REAL_FILES = {
    "ames_train.csv": ("SalePrice", "gaussian"),
    "telco_churn.csv": ("Churn", "binomial"),
    "winequality_red.csv": ("quality", "gaussian"),
    "auto_mpg.csv": ("mpg", "gaussian"),
    "bike_day.csv": ("cnt", "gaussian"),
    "pima.csv": ("Outcome", "binomial"),
    "penguins.csv": ("species", "multinomial"),
    "singapore_auto_claims.csv": ("Clm_Count", "poisson"),
}
_LEAKS = ("casual", "registered")  # in bike_day.csv, they sum to the target


@dataclass(frozen=True)
class Problem:
    """All rows are training rows, in ten folds."""

    table: Table
    family: str = "gaussian"
    l1_ratio: float = LASSO
    target: str = "y"
    is_sparse: bool = False
    """All features are categories: nobody scales them, and the peers get a sparse matrix."""

    def elastic_net_spec(self, **options: Any) -> Spec:
        given = {"target": self.target, "family": self.family, "split": {"test_size": 0}}
        given |= {"event_column": "event"} if self.family == "cox" else {}
        return Spec.model_validate(
            {"dataset": "benchmark", "penalty": {"kind": "elastic_net"}, **given, **options}
        )

    def spec(self) -> Spec:
        kind = {LASSO: "lasso", RIDGE: "ridge"}.get(self.l1_ratio, "elastic_net")
        penalty: dict[str, Any] = {"kind": kind, "lambda": self.lambdas.tolist()}
        if kind == "elastic_net":
            penalty["l1_ratio"] = self.l1_ratio
        has_indicators = any(self.table[name].is_coded for name in self.plan.features)
        scale = "standard" if has_indicators and not self.is_sparse else "auto"
        return self.elastic_net_spec(penalty=penalty, features={"scale": scale})

    @cached_property
    def plan(self) -> Plan:
        return make_plan(self.table, self.elastic_net_spec())

    @property
    def folds(self) -> Ints:
        return self.plan.folds[0].segment

    @cached_property
    def matrix(self) -> Any:
        """What the peers get, free of charge: coded, filled and standardised columns."""
        blocks = [_design_block(self.table[name], self.plan.train) for name in self.plan.features]
        if self.is_sparse:
            return sparse.hstack(blocks, format="csc")
        dense = np.vstack(
            [block.toarray().T if sparse.issparse(block) else block for block in blocks]
        )
        dense -= dense.mean(axis=1, keepdims=True)
        dense /= dense.std(axis=1, keepdims=True)
        return dense.T

    @property
    def y(self) -> Floats:
        return self.plan.y[self.plan.train]

    @cached_property
    def lambdas(self) -> Floats:
        """From the lambda that selects nothing to 1e-4 of it; 1e-2 with more weights than rows."""
        n, p = self.matrix.shape
        y = self.y[:, None] == np.unique(self.y) if self.family == "multinomial" else self.y
        if self.family == "cox":
            y = RiskSets.of(y, None).at(np.zeros(n)).slopes()
        largest = np.abs(self.matrix.T @ (y - y.mean(axis=0))).max() / n / max(self.l1_ratio, 1e-3)
        depth = 1e-2 if n < p * self.plan.outputs else 1e-4
        return np.geomspace(largest, largest * depth, N_LAMBDAS)


def synthetic(
    n: int,
    p: int,
    family: str = "gaussian",
    l1_ratio: float = LASSO,
    *,
    rho: float = 0.6,
    strength: float = 2.0,
    intercept: float = 0.0,
    copies: int = 0,
    seed: int = 0,
) -> Problem:
    """AR(1) columns, and weights that alternate in sign and decay, as (-1)^j exp(-j / 10).

    `strength` is the standard deviation of the linear predictor; gaussian noise has 1.
    The last `copies` columns repeat the first ones.
    """
    random = np.random.default_rng(seed)
    x = random.standard_normal((p, n))
    for j in range(1, p):
        x[j] = rho * x[j - 1] + np.sqrt(1 - rho**2) * x[j]
    x[p - copies :] = x[:copies]
    weights = (-1.0) ** np.arange(p) * np.exp(-np.arange(p) / 10)
    n_outputs = 4 if family == "multinomial" else 1
    eta = np.array([np.roll(weights, k * p // n_outputs) for k in range(n_outputs)]) @ x
    y = _draw_target(intercept + strength * eta / eta.std(), family, random)
    columns = [Column(f"x{j}", "number", x[j]) for j in range(p)]
    if family == "cox":
        columns.append(Column("event", "number", 1.0 * events_of(y)))
        y = np.abs(y)
    return Problem(Table([*columns, Column("y", "number", y)]), family, l1_ratio)


def categories(
    n: int, n_columns: int, n_levels: int, family: str = "gaussian", l1_ratio: float = LASSO
) -> Problem:
    """Independent categories with equally likely levels, a fifth of which have an effect."""
    random = np.random.default_rng(0)
    codes = random.integers(n_levels, size=(n_columns, n), dtype=np.int32)
    shape = (n_columns, n_levels)
    effects = random.standard_normal(shape) * (random.random(shape) < 0.2)
    eta = np.take_along_axis(effects, codes, axis=1).sum(axis=0, keepdims=True)
    y = _draw_target(2 * (eta - eta.mean()) / eta.std(), family, random)
    levels = tuple(f"level{k:04}" for k in range(n_levels))
    columns = [Column(f"c{j}", "category", codes[j], levels) for j in range(n_columns)]
    return Problem(Table([*columns, Column("y", "number", y)]), family, l1_ratio, is_sparse=True)


def hitters(l1_ratio: float = LASSO) -> Problem:
    table, _ = load_built_in("hitters")
    table = table.take(np.flatnonzero(~table["Salary"].gaps()))
    salary = replace(table["Salary"], source=_unit_spread(table["Salary"].values))
    return Problem(
        Table({**table.columns, "Salary": salary}.values()), "gaussian", l1_ratio, "Salary"
    )


def read_real_file(folder: Path, name: str) -> tuple[Table, str]:
    """The table, and its target."""
    if not (folder / name).exists():
        raise FileNotFoundError(f"{name} is not in the --data folder")
    table, _ = read_table(folder / name, ReadOptions(), Limits())
    return Table(column for column in table if column.name not in _LEAKS), REAL_FILES[name][0]


def neighbourhoods(folder: Path) -> Problem:
    """Ames, without the neighbourhoods of under eight sales: glmnet refuses a fold with one."""
    table, _ = read_real_file(folder, "ames_train.csv")
    classes = table["Neighborhood"].values
    table = table.take(np.flatnonzero(np.bincount(classes)[classes] >= 8))
    return Problem(table, "multinomial", LASSO, "Neighborhood")


def _draw_target(eta: Floats, family: str, random: np.random.Generator) -> Floats:
    if family == "gaussian":
        return _unit_spread(eta[0] + random.standard_normal(eta.shape[1]))
    if family == "binomial":
        return (eta[0] > random.logistic(size=eta.shape[1])).astype(float)
    if family == "cox":
        ends, stops = random.exponential(np.exp(-eta[0])), random.exponential(3, eta.shape[1])
        # In days, so that events tie.
        return follow_up(np.ceil(365 * np.minimum(ends, stops)), ends <= stops)
    if family == "poisson":
        return random.poisson(np.exp(eta[0])).astype(float)
    return (eta + random.gumbel(size=eta.shape)).argmax(axis=0).astype(float)


def _unit_spread(y: Floats) -> Floats:
    """glmnet and the others agree on the meaning of a ridge term only where sd(y) is 1."""
    return y / y.std()


def _design_block(column: Column, rows: Ints) -> Any:
    values = column.values[rows]
    if not column.is_coded:
        return np.nan_to_num(values, nan=np.nanmean(values))
    levels, codes = np.unique(values, return_inverse=True)
    indicators = sparse.csc_matrix((np.ones(len(rows)), (np.arange(len(rows)), codes)))
    return indicators[:, 1:] if len(levels) == 2 else indicators
