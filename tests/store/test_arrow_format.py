import numpy as np
import psutil
import pyarrow as pa

from glmserve.store.arrow_format import map_table, write_table
from glmserve.table import Column, Table
from tests.store.samples import TABLE, assert_same_table


def saved(table, tmp_path):
    path = str(tmp_path / "table.arrow")
    with pa.OSFile(path, "wb") as sink:
        write_table(table, sink)
    return path


def test_a_table_comes_back_as_it_was(tmp_path):
    assert_same_table(map_table(saved(TABLE, tmp_path)), TABLE)


def test_strided_and_empty_columns_come_back(tmp_path):
    for table in (TABLE.take(slice(None, None, 2)), TABLE.take(slice(0))):
        assert_same_table(map_table(saved(table, tmp_path)), table)


def test_the_file_is_ordinary_arrow(tmp_path):
    with pa.ipc.open_file(saved(TABLE, tmp_path)) as reader:
        table = reader.read_all()
    table.validate(full=True)
    assert table["kind"].to_pylist() == ["é", None, "a\0"]


def test_columns_are_views_that_outlive_the_file(tmp_path):
    values = np.arange(100_000.0)
    codes = np.arange(100_000, dtype=np.int32) % 3 - 1
    table = Table([Column("x", "number", values), Column("c", "category", codes, ("a", "b"))])
    path = saved(table, tmp_path)
    before = pa.total_allocated_bytes()
    mapped = map_table(path)
    (tmp_path / "table.arrow").unlink()
    assert pa.total_allocated_bytes() - before < 10_000
    assert not any(
        column.values.flags.owndata or column.values.flags.writeable for column in mapped
    )
    assert_same_table(mapped, table)


def test_a_released_column_gives_its_memory_back_and_keeps_its_values(tmp_path):
    table = Table(Column(name, "number", np.arange(1_100_001.0)) for name in "ab")
    mapped = map_table(saved(table, tmp_path))
    assert_same_table(mapped, table)
    before = psutil.Process().memory_info().rss
    mapped["b"].release()
    assert before - psutil.Process().memory_info().rss > 6_000_000
    assert_same_table(mapped, table)


def test_any_rows_can_be_read_by_themselves(tmp_path, monkeypatch):
    monkeypatch.setattr("glmserve.stored_values._WINDOW_BYTES", 800)
    random = np.random.default_rng(0)
    values = random.normal(size=1_000)
    column = map_table(saved(Table([Column("a", "number", values)]), tmp_path))["a"]
    anywhere = random.integers(0, 1_000, 300)
    for rows in (slice(5, 700), slice(None, None, -7), anywhere, np.sort(anywhere), anywhere[:0]):
        np.testing.assert_array_equal(column.read(rows), values[rows])
