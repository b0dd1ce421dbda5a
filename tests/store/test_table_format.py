import numpy as np
import psutil
import pytest

from glmserve.store.table_format import open_table, write_table
from glmserve.table import Column, Table
from tests.store.samples import TABLE, assert_same_table

ROWS = 10_000
RANDOM = np.random.default_rng(0)
NORMAL = RANDOM.normal(size=ROWS)


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.setattr("glmserve.store.table_format._MOST_ROWS_UNPACKED", 100)

    def store(table):
        path = tmp_path / "file"
        with path.open("wb") as file:
            write_table(table, file.write)
        opened = open_table(path)
        store.size = path.stat().st_size
        path.unlink()
        return opened

    return store


def ending_in(last, values):
    return np.append(values[:-1], last)


@pytest.mark.parametrize("rows", [slice(None), slice(None, None, 2), slice(0)])
def test_a_table_comes_back_as_it_was_and_outlives_its_file(stored, rows):
    assert_same_table(stored(TABLE.take(rows)), TABLE.take(rows))


@pytest.mark.parametrize(
    ("values", "size"),
    [
        (np.full(ROWS, np.nan), 1),
        (ending_in(np.nan, np.arange(ROWS) % 255 - 127.0), 1),
        (ending_in(-128, np.append(np.nan, np.zeros(ROWS - 1))), 2),
        (ending_in(2**31 - 1, np.zeros(ROWS)), 4),
        (ending_in(2**31 + 1, np.zeros(ROWS)), 8),
        (ending_in(np.nan, NORMAL.round(3)), 2),
        (ending_in(0.12345, NORMAL.round(1)), 4),
        (ending_in(1 / 3, NORMAL.round(1)), 8),
        (ending_in(np.nan, NORMAL.astype(np.float32).astype(float)), 4),
        (ending_in(1e300, np.ones(ROWS)), 8),
        (ending_in(5e-324, np.ones(ROWS)), 8),
        (NORMAL, 8),
    ],
)
def test_numbers_take_the_fewest_bytes_that_lose_nothing(stored, monkeypatch, values, size):
    monkeypatch.setattr("glmserve.table.BLOCK_ROWS", 999)
    monkeypatch.setattr("glmserve.store.table_format._MANY_CELLS", 0)
    table = Table([Column("x", "number", values)])
    assert_same_table(stored(table), table)
    assert stored.size // ROWS == size


@pytest.mark.parametrize("count", [2, 128, 129, 40_000])
def test_codes_and_levels_come_back(stored, count):
    levels = tuple(f"é{number:05}" for number in range(count))
    codes = ending_in(count - 1, RANDOM.integers(-1, count, ROWS)).astype(np.int32)
    table = Table([Column("x", "category", codes, levels)])
    found = stored(table)
    assert_same_table(found, table)
    for at in (0, -1, codes[-1], slice(1, 5), *range(0, count, 7)):
        assert found["x"].levels[at] == levels[at]


def test_any_rows_can_be_read_by_themselves(stored, monkeypatch):
    monkeypatch.setattr("glmserve.stored_values._WINDOW_ROWS", 100)
    monkeypatch.setattr("glmserve.stored_values._ROWS_READ_AT_ONCE", 100)
    anywhere = RANDOM.integers(0, ROWS, 300)
    for values in (NORMAL, ending_in(np.nan, NORMAL.round())):
        column = stored(Table([Column("a", "number", values)]))["a"]
        for rows in (
            slice(5, 700),
            slice(None, None, -7),
            anywhere,
            np.sort(anywhere),
            anywhere[:0],
        ):
            np.testing.assert_array_equal(column.read(rows), values[rows], strict=True)


def test_only_a_whole_column_takes_memory_until_it_is_released(stored):
    table = Table([Column("a", "number", np.arange(3_000_001.0) / 3)])
    column, memory = stored(table)["a"], psutil.Process().memory_info
    before = memory().rss
    assert sum(map(len, column.blocks())) == len(column)
    assert memory().rss - before < 14_000_000
    np.testing.assert_array_equal(column.values, table["a"].values)
    before = memory().rss
    column.release()
    assert before - memory().rss > 20_000_000
