"""The examples of /docs. They are meant to be run from the top down."""

from typing import Annotated, Any

from fastapi import Path
from fastapi.openapi.models import Example

EXAMPLE_MODEL = "example-houses"
UPLOAD = "PASTE THE ID OF THE UPLOAD"
ON_UPLOAD = {"dataset": UPLOAD}

_HOUSES = [(40 + row * 37 % 113, 1 + row % 5, row * row % 23) for row in range(100)]
CSV = "area,rooms,price\n" + "".join(
    f"{area},{rooms},{60 + 3 * area + 12 * rooms + 2 * noise}\n" for area, rooms, noise in _HOUSES
)
HOUSE = {"area": 80, "rooms": 3}
SPECS: dict[str, dict[str, Any]] = {
    "Least squares on the upload, which has p-values": {
        **ON_UPLOAD,
        "target": "price",
        "name": EXAMPLE_MODEL,
        "penalty": {"kind": "none"},
    },
    "The default model: a curve for each column, and pairs": {"dataset": "hitters"},
    "A cross-validated elastic net": {"dataset": "hitters", "penalty": {"kind": "elastic_net"}},
    "Logistic regression with a lasso": {"dataset": "breast_cancer", "penalty": {"kind": "lasso"}},
    "Gradient descent": {
        "dataset": "diabetes",
        "penalty": {"kind": "none"},
        "solver": {"kind": "gradient_descent", "learning_rate": 0.1, "epochs": 1000},
    },
}
EXPORT = {
    "format_version": 1,
    "target": "price",
    "family": "gaussian",
    "inputs": [{"name": "area", "type": "number"}],
    "outputs": [
        {
            "intercept": 115,
            "terms": [{"factors": [{"kind": "power", "column": "area"}], "weight": 3}],
        }
    ],
}


def example(value: Any) -> dict[str, Example]:
    return {"example": {"summary": "Example", "value": value}}


ModelReference = Annotated[
    str,
    Path(
        description="A model's id, a name for its live version, or `name@3` for a version.",
        openapi_examples=example(EXAMPLE_MODEL),
    ),
]
