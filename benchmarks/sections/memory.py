"""The memory that a large file adds to the server and all its children, mapped pages included."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from benchmarks.options import Options
from benchmarks.results import Row, measured, megabytes
from benchmarks.service import Service, glmserve
from benchmarks.workbooks import write_workbook
from glmserve.settings import MIB

LIMIT = 400 * MIB
_ROWS_AT_ONCE = 100_000
_WORDS = pa.array([f"{start}{end}" for start in ("w", "W", "é") for end in range(200)])

Maker = Callable[[np.random.Generator, int], pa.Table]


def memory(options: Options) -> Iterator[Row]:
    """The memory that a large file adds to the server"""
    files: dict[str, tuple[Maker, int, str]] = {
        "1.3 million rows of 30 numbers, CSV": (_numbers, 1_300_000, "csv"),
        "6.8 million rows of 30 numbers, CSV": (_numbers, 6_800_000, "csv"),
        "2 million rows of ids, free text, times and prices, CSV": (_texts, 2_000_000, "csv"),
        "2 million rows of ids, free text, times and prices, Parquet": (
            _texts,
            2_000_000,
            "parquet",
        ),
        "300 rows of 50,000 numbers, CSV": (partial(_numbers, width=50_000), 300, "csv"),
        "300 rows of 50,000 numbers, Parquet": (partial(_numbers, width=50_000), 300, "parquet"),
        "200,000 rows of 30 numbers, xlsx": (_numbers, 200_000, "xlsx"),
        "A million rows of ids, free text, times and prices, xlsx": (_texts, 1_000_000, "xlsx"),
        "100,000 rows of 30 numbers, ods": (_numbers, 100_000, "ods"),
    }
    return measured(options, {name: partial(_measure, *file) for name, file in files.items()})


def _measure(make: Maker, rows: int, format: str, options: Options, row: Row) -> None:
    with glmserve(job_slots=1) as service:
        service.http.timeout = None
        few = _written(make, min(rows // 10, 2_000), service.folder / f"small.{format}")
        small = service.upload_file(few)
        spec = {"target": "y", "penalty": {"kind": "ridge"}}
        model = service.train(small, spec)["model_id"]
        path = _written(make, rows, service.folder / f"large.{format}")
        # Without any idle process for heavy work, so that all of one counts as added.
        start, uploaded = _resident(service, recursive=False), list[str]()
        steps: dict[str, Callable[[], object]] = {
            "upload": lambda: uploaded.append(service.upload_file(path)),
            "profile": lambda: service.call("GET", f"/datasets/{uploaded[0]}/profile?target=y"),
            "evaluate": lambda: service.call(
                "POST", f"/models/{model}/evaluate", json={"dataset": uploaded[0]}
            ),
            "drift": lambda: service.call(
                "POST", f"/models/{model}/drift", json={"dataset": uploaded[0]}
            ),
            "predict": lambda: service.predict_csv(model, path, service.folder / "answer.csv"),
        }
        added = {name: _peak(service, step) - start for name, step in steps.items()}
        (table,) = service.folder.glob(f"data/tables/{uploaded[0]}.table")
        row.notes.append(f"file {megabytes(path.stat().st_size)}")
        row.notes.append(f"table {megabytes(table.stat().st_size)}")
    row.ours = ", ".join(f"{name} {size // MIB} MiB" for name, size in added.items())
    row.theirs, row.ratio, row.at_most = f"{LIMIT // MIB} MiB", max(added.values()) / LIMIT, 1


def _resident(service: Service, recursive: bool = True) -> int:
    """Between vfork and exec a child shows its parent's very memory, which counts once."""
    sizes, total = {}, 0
    for process in (service.process, *service.process.children(recursive)):
        with suppress(psutil.Error):
            size = sizes[process.pid] = process.memory_info()
            total += size.rss if size != sizes.get(process.ppid()) else 0
    return total


def _peak(service: Service, step: Callable[[], object]) -> int:
    sizes, done = [0], threading.Event()

    def watch() -> None:
        while not done.wait(0.05):
            sizes.append(_resident(service))

    threading.Thread(target=watch, daemon=True).start()
    try:
        step()
    finally:
        done.set()
    return max(sizes)


def _written(make: Maker, rows: int, path: Path) -> Path:
    random = np.random.default_rng(0)
    counts = (min(_ROWS_AT_ONCE, rows - first) for first in range(0, rows, _ROWS_AT_ONCE))
    tables = (make(random, count) for count in counts)
    if path.suffix in (".xlsx", ".ods"):
        write_workbook(path, tables)
        return path
    writer = pyarrow.csv.CSVWriter if path.suffix == ".csv" else pyarrow.parquet.ParquetWriter
    with writer(path, make(random, 1).schema) as file:
        for table in tables:
            file.write_table(table)
    return path


def _numbers(random: np.random.Generator, rows: int, width: int = 30) -> pa.Table:
    columns = {f"x{at}": random.normal(size=rows).round(4) for at in range(width - 1)}
    return pa.table({**columns, "y": (columns["x0"] > random.logistic(size=rows)).astype(int)})


def _texts(random: np.random.Generator, rows: int) -> pa.Table:
    def after(start: str, values: np.ndarray) -> pa.Array:
        return pc.binary_join_element_wise(start, pa.array(values).cast(pa.string()), "")

    words = [_WORDS.take(random.integers(len(_WORDS), size=rows)) for _ in range(8)]
    price = random.uniform(1, 9_000, rows).round(2)
    return pa.table(
        {
            "id": after("user_", random.integers(2**50, size=rows)),
            "note": pc.binary_join_element_wise(*words, " "),
            "time": after("", random.integers(16e8, 17e8, rows).astype("datetime64[s]")),
            "price": after("$", price),
            "y": (price / 1_000 + random.normal(size=rows)).round(3),
        }
    )
