"""A very wide Parquet file to predict goes through a scratch file, and is read as any other."""

import io
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from glmserve.errors import InvalidInput
from glmserve.model.inputs import Input
from tests.ingest.conftest import inputs_of

ROWS = 530


def parquet(**more):
    random, columns = np.random.default_rng(0), {}
    for at in range(5):
        gaps = random.random(ROWS) < 0.1
        columns[f"x{at}"] = pa.array(random.normal(size=ROWS), mask=gaps)
        columns[f"n{at}"] = random.integers(1_000, size=ROWS)
        columns[f"c{at}"] = pa.array(random.choice(["red", "green", "blue"], ROWS), mask=gaps)
        columns[f"d{at}"] = [date(2020, 1, 1) + timedelta(at + row) for row in range(ROWS)]
        columns[f"p{at}"] = [f"${row}.50" for row in range(ROWS)]
    pq.write_table(pa.table(columns | more), content := io.BytesIO(), row_group_size=170)
    return content.getvalue()


def turn(monkeypatch):
    monkeypatch.setattr("glmserve.ingest.formats.arrow.parquet.ParquetReader.columns_at_once", 2)
    monkeypatch.setattr("glmserve.ingest.formats.arrow.reader._CELLS_A_TURNED_BLOCK", 25 * 39)


def test_the_rows_are_those_of_a_file_read_at_once(files, monkeypatch):
    content = parquet()
    inputs = inputs_of(files.read(content).table)
    expected = files.to_predict(content, inputs, ["n1"])
    turn(monkeypatch)
    assert [table.n_rows for table in files.batches(content, inputs)] == [40] * 13 + [10]
    assert files.to_predict(content, inputs, ["n1"]) == expected


def test_a_refusal_names_the_row_of_the_file(files, monkeypatch):
    inputs = [*inputs_of(files.read(parquet()).table), Input(name="size", type="number")]
    turn(monkeypatch)
    with pytest.raises(InvalidInput, match="Row 412"):
        files.batches(parquet(size=["1"] * 411 + ["large"] * (ROWS - 411)), inputs)
