from datetime import date

import pandas as pd
import pytest

from glmserve.errors import InvalidInput
from glmserve.ingest.batches import carried
from glmserve.ingest.conform import conform
from glmserve.ingest.records import RecordReader
from glmserve.json_types import ValueFormat
from glmserve.model.inputs import Input
from glmserve.settings import Limits

X = Input(name="x", type="number")
CODE = Input(name="code", type="category", levels=["007", "1", "2.5", "NA", "North"])
GERMAN = Input(name="x", type="number", format=ValueFormat(decimal=","))


def test_columns_are_found_by_name(files):
    read = files.to_predict("other, CODE ,x\nwords,north,$5\n,NA,NA\n", [X, CODE])
    assert read == {"x": [5, None], "code": ["North", "NA"]}


def test_levels_that_look_like_numbers_still_match(files):
    read = files.to_predict("code\n7\n007\n1.0\n2.50\n8\n", [CODE])
    assert read["code"] == ["007", "007", "1", "2.5", "8"]


def test_a_number_that_could_be_two_codes_is_neither(files):
    codes = Input(name="c", type="category", levels=["07", "007"])
    assert files.to_predict("c\n7\n07\n", [codes])["c"] == ["7", "07"]


def test_yes_and_no_match_true_and_false(files):
    flag = Input(name="f", type="category", levels=["No", "Yes"])
    assert files.to_predict("f\nTRUE\nfalse\n1\nYES\n", [flag])["f"] == ["Yes", "No", "Yes", "Yes"]


def test_booleans_with_gaps_as_pandas_writes_them(files):
    flag = Input(name="f", type="category", levels=["No", "Yes"])
    frame = pd.DataFrame({"f": [1.0, None, 0.0], "z": 1})
    for content in (frame.to_csv(), frame.to_csv(sep=";", decimal=","), frame.to_parquet()):
        assert files.to_predict(content, [flag])["f"] == ["Yes", None, "No"]


@pytest.mark.parametrize(
    "content",
    [
        "d,z\n2024-01-25,1\n9999-12-31 00:00:00,1\n",
        "d,z\n25/01/2024,1\n31/12/9999,1\n",
        pd.DataFrame({"d": [date(2024, 1, 25), date(9999, 12, 31)]}).to_parquet(),
    ],
    ids=["with a time", "day first", "parquet"],
)
def test_a_stand_in_date_is_matched_by_value(files, content):
    day = Input(name="d", type="date", format=ValueFormat(missing_tokens=["9999-12-31"]))
    expected = ["2024-01-25", None]
    assert files.read(content, column_missing=["d:9999-12-31"]).values["d"] == expected
    assert files.to_predict(content, [day])["d"] == expected
    assert files.values(conform(files.read(content).table, [day]))["d"] == expected


@pytest.mark.parametrize(
    "option",
    [
        {"separator": ";"},
        {"encoding": "cp1252"},
        {"header_row": 0},
        {"units_row": True},
        {"totals_row": True},
    ],
)
def test_a_parquet_file_to_predict_refuses_the_options_that_an_upload_does(files, option):
    content = pd.DataFrame({"x": [1.0]}).to_parquet()
    with pytest.raises(InvalidInput, match="no effect on a Parquet file") as caught:
        files.batches(content, [X], **option)
    assert caught.value.detail == files.refusal(content, **option).detail


def test_the_stored_format_settles_what_the_file_leaves_open(files):
    assert files.to_predict("x;z\n3.750;1\n", [GERMAN])["x"] == [3750]
    assert files.to_predict("x;z\n3.750;1\n", [GERMAN], decimal=".")["x"] == [3.75]
    assert files.to_predict("x,z\n3.750,0.5\n", [GERMAN])["x"] == [3.75]
    assert files.to_predict("x;z\n3,750;0,5\n", [X])["x"] == [3.75]
    day = Input(name="d", type="date", format=ValueFormat(date_order="mdy"))
    assert files.to_predict("d\n01/02/2024\n", [day])["d"] == ["2024-01-02"]
    assert files.to_predict("d\n01/02/2024\n", [day], date_order="dmy")["d"] == ["2024-02-01"]


def test_a_point_between_commas_is_not_taken_for_the_training_files_thousands(files):
    with pytest.raises(InvalidInput, match=r"could be 3\.75 or 3750"):
        files.to_predict("x,z\n3.750,1\n", [GERMAN])
    assert files.to_predict("x,z\n3.750,1\n", [GERMAN], decimal=",")["x"] == [3750]
    assert files.to_predict('x,z\n"3,750",1\n4,1\n', [GERMAN])["x"] == [3.75, 4]


def test_a_number_may_have_its_stored_unit_and_no_other(files):
    kilos = Input(name="x", type="number", format=ValueFormat(unit="kg"))
    assert files.to_predict("x,z\n86 kg,1\n70,1\n5kg,1\n", [kilos])["x"] == [86, 70, 5]
    with pytest.raises(InvalidInput, match="Row 2, column 'x': '500 g' is not a number of kg"):
        files.to_predict("x,z\n86 kg,1\n500 g,1\n", [kilos])


def test_stored_tokens_are_gaps(files):
    x = Input(name="x", type="number", format=ValueFormat(missing_tokens=["-200", "see note"]))
    assert files.to_predict("x,z\n-200.0,1\n4,1\n", [x])["x"] == [None, 4]
    assert files.to_predict("x,z\nSee note,1\n-200,1\n", [x])["x"] == [None, None]


def test_carried_columns_come_as_written(files):
    read = files.to_predict("id,x\n007,1.50\n a ,2\n,3\n", [X], carry=["id", "x"])
    assert read == {
        "x": [1.5, 2, 3],
        carried("id"): ["007", " a ", None],
        carried("x"): ["1.50", "2", "3"],
    }


def test_a_row_of_gaps_keeps_its_place(files):
    assert files.to_predict("x,z\n1,1\n,\n\n3,1\n,\n", [X])["x"] == [1, None, 3]
    assert files.to_predict("x\n1\n\n3\n\n", [X])["x"] == [1, None, 3]
    assert files.to_predict("x,z\n,\n", [X])["x"] == [None]


def test_names_that_are_numbers_are_found(files):
    inputs = [Input(name=name, type="number") for name in ("1", "2")]
    assert files.to_predict("1,2\n3,4\n", inputs) == {"1": [3], "2": [4]}


def test_a_model_without_inputs_still_gets_its_rows(files):
    assert sum(table.n_rows for table in files.batches("a,b\n1,2\n3,4\n", [])) == 2


@pytest.mark.parametrize("many_columns", [1, 1_000])
@pytest.mark.parametrize("odd", ["$7,1", "7,1,", "  \n7,1"])
def test_starting_again_in_mid_file_repeats_and_loses_no_row(files, monkeypatch, odd, many_columns):
    monkeypatch.setattr("glmserve.ingest.formats.csv.tokeniser._MANY_COLUMNS", many_columns)
    monkeypatch.setattr("glmserve.ingest.formats.csv.tokeniser._PART", 1)
    padding = "p" * 400
    lines = [f"{number},{padding}" for number in range(12_000)]
    lines[11_000] = odd
    tables = files.batches("x,z\n" + "\n".join(lines), [X])
    assert len(tables) > 2
    found = [value for table in tables for value in table["x"].values]
    assert found == [7 if number == 11_000 else number for number in range(12_000)]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("chunk", [2, 3, 64])
def test_a_file_cut_into_parts_keeps_every_row_and_every_gap(files, monkeypatch, end, chunk):
    monkeypatch.setattr("glmserve.ingest.formats.csv.tokeniser._PART", 1)
    monkeypatch.setattr("glmserve.ingest.formats.csv.tokeniser._SMALLEST_BLOCK", 1)
    monkeypatch.setattr("glmserve.ingest.formats.csv.tokeniser._ROWS_A_BLOCK", 3)
    monkeypatch.setattr("glmserve.ingest.formats.csv.tokeniser._CHUNK", chunk)
    numbers = [None if number % 7 in (3, 4) else number for number in range(120)]
    cells = ["" if number is None else str(number) for number in numbers]
    assert len(files.batches(end.join(["x", *cells]), [X])) > 10
    assert files.to_predict(end.join(["x", *cells]), [X])["x"] == numbers
    lines = [f"{cell},a{end * 30 * (cell == '50')}" for cell in cells]
    assert files.to_predict(end.join(["x,z", *lines]), [X])["x"] == numbers


@pytest.mark.parametrize(
    ("text", "mention"),
    [
        ("x,code\n1,a\nbig,a\n", "Row 2, column 'x': 'big'"),
        ("x,code\ninf,a\n", "Row 1, column 'x'"),
        ("x,cod\n1,a\n", "lacks 'code'. Is 'cod' meant?"),
        ("x,code\n1,a\n2\n3,a\n", "Line 3"),
        ('x,code\n1,"a\n2,b\n', "line 2"),
        ("x,code\n", "no rows"),
    ],
)
def test_refusals(files, text, mention):
    with pytest.raises(InvalidInput) as caught:
        files.batches(text, [X, CODE])
    assert mention in caught.value.detail


def test_a_stored_table_conforms_to_a_model(files):
    table = files.read("x,code,y\n007,7,a\n010,1,b\nNA,,c\n").table
    assert files.values(conform(table, [X, CODE])) == {
        "x": [7, 10, None],
        "code": ["007", "1", None],
        "y": ["a", "b", "c"],
    }
    with pytest.raises(InvalidInput, match="column 'y'"):
        conform(table, [Input(name="y", type="number")])


def test_a_decimal_mark_that_may_change_is_refused_as_in_an_upload(files):
    x = Input(name="x", type="number", format=ValueFormat(version=2))
    mixed = 'x,n\n"7,373",a\n2.130,b\n'
    with pytest.raises(InvalidInput, match="decimal mark may change"):
        files.to_predict(mixed, [x])
    assert files.to_predict(mixed, [x], decimal="both")["x"] == [7.373, 2.13]
    assert files.to_predict(mixed, [x], decimal=".")["x"] == [7373, 2.13]
    assert files.to_predict('x,n\n"7,373",a\n213.5,b\n', [x])["x"] == [7373, 213.5]
    assert files.to_predict(mixed, [X])["x"] == [7373, 2.13]  # As 0.1.0 read it.

    rows = RecordReader([x], Limits())
    with pytest.raises(InvalidInput, match="Send them as JSON numbers"):
        rows.read([{"x": "7,373"}, {"x": "2.130"}])
    assert rows.read([{"x": "7,373"}, {"x": "213.5"}]).values.tolist() == [[7373, 213.5]]
