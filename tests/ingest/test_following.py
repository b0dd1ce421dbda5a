"""A later file is read as the first one was."""

from contextlib import nullcontext
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from glmserve.errors import InvalidInput
from glmserve.ingest.following import StoredDataset, follow
from glmserve.ingest.reader import read_table
from glmserve.ingest.values import iso_dates
from glmserve.schemas.dataset import Reading, ReadOptions
from glmserve.schemas.precedent import Precedent
from glmserve.settings import Limits


def csv(separator=",", **columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(
        separator.join(f'"{c}"' if separator in str(c) else str(c) for c in row) + "\n"
        for row in rows
    )


def cells(column):
    if column.type == "date":
        return iso_dates(column.values)
    if column.is_coded:
        return [column.levels[code] if code >= 0 else None for code in column.values]
    return [None if np.isnan(value) else value for value in column.values]


@pytest.fixture
def read(tmp_path):
    """`read(file, earlier, **options)` uploads a file, and reads it after the earlier one."""
    numbers = count()

    def run(content, earlier=None, like=False, **options):
        path = tmp_path / str(next(numbers))
        if isinstance(content, pa.Table):
            pq.write_table(content, path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        precedent = earlier and Precedent.model_validate_json(earlier.precedent().model_dump_json())
        table, facts = read_table(
            path, ReadOptions(**options), Limits(), precedent if like else None
        )
        dataset = StoredDataset(table, facts.reading, lambda: nullcontext(path))
        return follow(dataset, precedent, Limits())

    return run


N = list("abcd")
MESSY = csv(
    store=[1, 2, 3, 1], level=[5, -200, 7, 8], zip=["007", "010", "007", "123"],
    paid=["Y", "yes", "N", "no"], note=["x", "", "x", ""],
    share=["1,250", "2,500", "3,125", "4,000"],
    day=["01/02/30", "13/02/31", "03/04/32", "05/06/33"], lap=["1:30", "2:15", "3:05", "4:45"],
)  # fmt: skip


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"column_type": ["store:category", "zip:number", "paid:category", "note:text"]},
        {"column_missing": ["level:-200"], "missing_token": ["123"]},
        {"decimal": ","},
        {"decimal": "both"},
        {"first_year": 1900, "duration": "m:ss"},
        {"totals_row": True, "units_row": True},
    ],
)
def test_the_same_file_without_its_options_gives_the_same_table_for_good(read, options):
    first = later = read(MESSY, **options)
    for _ in range(2):
        later = read(MESSY, later)
        assert [(c.name, c.type, c.format, cells(c)) for c in later.table] == [
            (c.name, c.type, c.format, cells(c)) for c in first.table
        ]


def test_a_file_that_reads_alike_is_not_opened_again(read):
    first = read(MESSY)
    dataset = StoredDataset(first.table, Reading(format="csv"), pytest.fail)
    assert follow(dataset, first.precedent(), Limits()).warnings == []


@pytest.mark.parametrize(
    ("before", "after", "type", "wanted"),
    [
        (["07", "01", "12", "30"], [12, 30, 45, 12], "category", ["12", "30", "45", "12"]),
        (["A1", "2", "B", "C"], ["1.10", "1.1", "2", "2"], "category", ["1.10", "1.1", "2", "2"]),
        ([1.5, 2, 3, 4], ["01", "02", "10", "11"], "number", [1, 2, 10, 11]),
        (["a", "b", "a", "b"], ["", "", "", ""], "category", [None] * 4),
        (["2024-01-13"] * 4, ["", "", "", ""], "date", [""] * 4),
        (["yes", "no", "", "no"], ["yes", "", "", "yes"], "category", ["yes", None, None, "yes"]),
        (["x", "", "x", ""], ["", "", "", ""], "category", ["no"] * 4),
        (["1,5", "2,25", "3", "4"], ["1,250", "2,500", "3", "4"], "number", [1.25, 2.5, 3, 4]),
        ([0.1, 0.2, "30%", 0.4], ["10%", "20%", "30%", "40%"], "number", [0.1, 0.2, 0.3, 0.4]),
        (["10%", "20%", "30%", "40%"], ["0.5", "0.25", "50%", "0.75"], "number", [50, 25, 50, 75]),
        (["45:10", "31:00", "28:30", "50:00"], ["12:30"] * 4, "number", [750] * 4),
    ],
)  # fmt: skip
def test_a_column_keeps_its_reading(read, before, after, type, wanted):
    column = read(csv(n=N, x=after), read(csv(n=N, x=before))).table["x"]
    assert (column.type, cells(column)) == (type, wanted)


def test_another_format_order_and_case_give_the_same_columns(read):
    first = read(csv(Store=["007", "12"], Day=["13/01/2024", "14/01/2024"]))
    days = pa.array(np.array(["2024-02-01", "2024-02-02"], "datetime64[D]"))
    table = read(pa.table({"extra": [1, 2], "day": days, "STORE": [7, 12]}), first).table
    assert list(table.columns) == ["Store", "Day", "extra"]
    assert (cells(table["Store"]), table["Day"].format.date_order) == (["7", "12"], "dmy")


DAY_FIRST = csv(n=N[:2], day=["13/01/2024", "14/01/2024"], other=["2024-01-01"] * 2)
EITHER = ["01/02/2024", "02/02/2024"]


def test_ambiguous_dates_keep_their_order_unless_the_upload_states_another(read):
    first, file = read(DAY_FIRST), csv(n=N[:2], day=EITHER)
    assert cells(read(file, first, like=True).table["day"])[0] == "2024-02-01"
    misled = read(csv(day=EITHER, added=["01/30/2024"] * 2), first)
    assert cells(misled.table["day"])[0] == "2024-02-01"
    stated = read(file, first, date_order="mdy")
    assert cells(stated.table["day"])[0] == "2024-01-02"
    assert "'day' in the order mdy, not dmy" in stated.warnings[0].detail


def test_dates_that_prove_another_order_are_read_in_it_and_take_their_neighbours_along(read):
    first = read(csv(a=["13/01/2024"] * 2, b=["14/01/2024"] * 2))
    later = read(csv(a=["01/30/2024"] * 2, b=EITHER), first)
    assert [cells(column)[0] for column in later.table] == ["2024-01-30", "2024-01-02"]
    assert [notice.code for notice in later.warnings] == ["reading_changed"] * 2


def test_a_decimal_mark_is_kept_where_the_file_proves_none(read):
    first = read(csv(";", n=N[:2], x=["1,5", "2,25"]))
    later = read(csv(";", n=N[:2], x=["1,250", "2,500"]), first, like=True)
    assert cells(later.table["x"]) == [1.25, 2.5]
    assert cells(read(csv(n=N[:2], x=["1.250", "2.5"]), first).table["x"]) == [1.25, 2.5]
    with pytest.raises(InvalidInput, match=r"could be 1.25 or 1250"):
        read(csv(n=N[:2], x=["1.250", "2.500"]), first)


def test_a_type_that_the_new_upload_states_comes_first(read):
    first = read(csv(n=N, x=[1, 2, 3, 4]), column_type=["x:category"])
    later = read(csv(n=N, x=[1, 2, 3, 4]), first, column_type=["x:number"])
    assert (
        later.table["x"].type == read(csv(n=N, x=[1, 2, 3, 4]), later).table["x"].type == "number"
    )
    assert "as a number, not a label" in later.warnings[0].detail


@pytest.mark.parametrize("after", [["low", "high", "low", "low"], ["low", "high", "3", "4"]])
def test_words_in_place_of_numbers_are_refused(read, after):
    with pytest.raises(InvalidInput, match=r"'x' held numbers .* holds 'low', 'high'"):
        read(csv(n=N, x=after), read(csv(n=N, x=[1, 2, 3, 4])))


def test_a_layout_and_a_character_set_are_kept_only_where_they_fit(read):
    plain = csv(town=["Köln", "Ulm"], x=[1, 2])
    titled = ("old,older\n" + plain).encode("cp1252")
    first = read(titled, header_row=2, encoding="cp1252")
    for file in (titled, plain):
        assert cells(read(file, first, like=True).table["town"]) == ["Köln", "Ulm"]


def test_a_stated_mark_that_other_columns_contradict_is_asked_for_again(read):
    file = csv(a=["1,250", "2,500"], b=[0.5, 1.5])
    with pytest.raises(InvalidInput, match="Set the decimal option"):
        read(file, read(file, decimal=","))
