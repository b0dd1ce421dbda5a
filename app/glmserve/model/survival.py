"""What a Cox model keeps beside its terms: how events are marked, and the baseline hazard."""

import numpy as np
from pydantic import Field

from glmserve.arrays import Floats
from glmserve.json_types import Label, Strict, ValueFormat

MAX_TIMES = 5_000


class Survival(Strict):
    """The chance of no event up to a time is exp(−prediction · the cumulative hazard then)."""

    event_column: str = Field(min_length=1)
    event_format: ValueFormat = Field(default_factory=ValueFormat)
    event_value: Label
    censored_values: list[Label]
    times: list[float] = Field(min_length=1, max_length=MAX_TIMES)
    cumulative_hazards: list[float]
    """Where the prediction is 1. Each holds from its time to the next, and before the first, 0."""
    last_time: float
    """Of any training row. Nothing is known of later ones."""

    def cumulative_hazard(self, times: Floats) -> Floats:
        places = np.searchsorted(self.times, times, side="right")
        return np.append(0.0, self.cumulative_hazards)[places]
