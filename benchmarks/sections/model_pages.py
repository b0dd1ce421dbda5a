"""The memory that a large model's page takes."""

import re
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.options import Options
from benchmarks.results import Row, duration, measured
from benchmarks.service import Service, glmserve

LEVELS, COMMON_LEVELS = 100_000, 200
CLASSES, TARGET_MIB = 5, 100
FEATURES = {"default model": {}, "classical fit": {"expand": "none"}}


def model_pages(options: Options) -> Iterator[Row]:
    """A model's page and all its charts, with 100,000 levels"""
    work = {
        f"{name}{kind}": partial(_measure, own, classes)
        for kind, classes in (("", 0), (f", {CLASSES} classes", CLASSES))
        for name, own in FEATURES.items()
    }
    return measured(options, work)


def _measure(features: dict[str, Any], classes: int, options: Options, row: Row) -> None:
    random = np.random.default_rng(0)
    shop = np.append(np.arange(2 * LEVELS) % LEVELS, random.integers(COMMON_LEVELS, size=LEVELS))
    x, noise = random.normal(size=(2, len(shop)))
    y = 2 * random.normal(size=LEVELS)[shop] + x + noise / 3
    if classes:
        bands = np.quantile(y, np.arange(1, classes) / classes).searchsorted(y)
        y = np.char.add("class ", bands.astype(str))
    spec = {"target": "y", "features": {"keep": ["shop"], **features}, "split": {"test_size": 0.02}}
    if classes:  # Quicker to train. Ridge gives every level a weight, which makes the most to read.
        ridge = {"kind": "ridge", "lambda": np.geomspace(0.1, 0.001, 12).tolist()}
        spec |= {"cv": {"folds": 2}} | ({"penalty": ridge} if features else {})
    with glmserve() as service:
        path = service.folder / "shops.csv"
        pd.DataFrame({"shop": [f"shop {n}" for n in shop], "x": x, "y": y}).to_csv(
            path, index=False
        )
        model_id = service.train(service.upload_file(path), spec)["model_id"]
        # Any first page starts the process that draws.
        _visit(service, service.train("diabetes")["model_id"])
        with service.memory_growth() as growth:
            start = time.perf_counter()
            _visit(service, model_id)
            seconds = time.perf_counter() - start
    added = sum(growth) / 2**20
    row.ours, row.theirs = f"{added:.0f} MiB added", f"{TARGET_MIB} MiB"
    row.ratio, row.at_most = added / TARGET_MIB, 1
    row.notes.append(f"{duration(seconds)}; {growth[0] / 2**20:.0f} MiB in the serving process")


def _visit(service: Service, model_id: str) -> None:
    page = service.http.get(f"/models/{model_id}").raise_for_status()
    for source in re.findall(r'<img src="([^"]+)"', page.text):
        service.http.get(source).raise_for_status()
