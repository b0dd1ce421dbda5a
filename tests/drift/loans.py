"""A simulated book of loans."""

import numpy as np
import pandas as pd

API = "/api/v1"


def loans(seed, rows, first_day="2024-01-01", days=365):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "income": np.round(np.exp(random.normal(10.8, 0.5, rows))),
            "rate": np.round(random.normal(11, 3, rows), 2),
            "age": random.integers(20, 70, rows).astype(float),
            "region": random.choice(["north", "south", "east"], rows, p=[0.5, 0.3, 0.2]),
            "owner": random.choice(["yes", "no"], rows),
            "opened": pd.Timestamp(first_day)
            + pd.to_timedelta(random.integers(0, days, rows), "D"),
        }
    )
    eta = -1.8 - 0.6 * (np.log(frame.income) - 10.8) + 0.1 * (frame.rate - 11)
    eta += 0.7 * (frame.region == "south") - 0.03 * (frame.age - 45)
    frame["default"] = np.where(random.random(rows) < 1 / (1 + np.exp(-eta)), "yes", "no")
    frame.loc[random.random(rows) < 0.05, "age"] = np.nan
    frame["opened"] = frame.opened.dt.strftime("%Y-%m-%d")
    return frame


def later_loans(seed, rows):
    """Of one week, long after the training rows, and without the target."""
    return loans(seed, rows, "2025-06-01", 7).drop(columns="default")


def spoiled(frame):
    return frame.assign(income=np.round(frame.income / 12), rate=frame.rate + 8)


def csv(frame):
    return frame.to_csv(index=False)


def records(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def drifted(answer):
    return {column["name"] for column in answer["columns"] if column["drifted"]}
