"""An answer as a table: the id, the class, the numbers and the texts of each row."""

from collections.abc import Sequence

import numpy as np
import orjson

from glmserve.arrays import Floats
from glmserve.prediction.answers import Answerer, Scored
from glmserve.schemas.prediction import Cell


def column_titles(answerer: Answerer) -> list[str]:
    predictor, options = answerer.scorer.predictor, answerer.options
    names = ["prediction", *(f"probability_{label}" for label in predictor.classes or [])]
    if options.interval is not None:
        names += ["lower", "upper"]
    names += [f"survival_{time!r}".removesuffix(".0") for time in options.times]
    inputs = answerer.scorer.layout.line
    reasons = [f"reason_{place + 1}" for place in range(min(options.reasons or 0, len(inputs)))]
    names += [f"{reason}_contribution" for reason in reasons]
    if options.explain:
        parts = ["base", *(f"contribution_{name}" for name in inputs), "linear_predictor"]
        for own in (parts, [f"words_{name}" for name in answerer.scorer.layout.texts]):
            by_class = [f"{part}[{label}]" for label in predictor.classes or [] for part in own]
            names += by_class if predictor.has_output_per_class else own
    names += reasons
    if (id_column := options.id_column) is not None:
        names.insert(0, f"input_{id_column}" if id_column in names else id_column)
    return names


def number_columns(answerer: Answerer, scored: Scored) -> Floats:
    columns = [scored.mean, *(scored.bounds or ())]
    if scored.survival is not None:
        columns.append(scored.survival)
    if scored.reasons is not None:
        columns.append(scored.reasons.sizes.T)
    if scored.contributions is not None:
        outputs = zip(answerer.scorer.base, scored.contributions, scored.eta, strict=True)
        for base, shares, eta in outputs:
            columns += [np.full_like(eta, base), shares.T, eta]
    return np.column_stack(columns)


def text_columns(answerer: Answerer, scored: Scored) -> list[list[str]]:
    """JSON objects of words and their weights; then the reasons' names."""
    reasons = [] if scored.reasons is None else scored.reasons.names(answerer.scorer).tolist()
    return [
        [orjson.dumps(weights).decode() for weights in rows]
        for found in scored.words or ()
        for rows in found.values()
    ] + reasons


def cell_texts(cells: Sequence[Cell]) -> list[str | None]:
    return [
        cell if cell is None or type(cell) is str else orjson.dumps(cell).decode() for cell in cells
    ]
