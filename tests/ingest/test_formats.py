import gzip
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from sklearn import datasets

from glmserve.ingest.builtins import load_built_in
from glmserve.model.inputs import Input
from tests.ingest.savers import arrow, parquet, zipped

TEXT = "도시,y\n서울,1\n부산,2\n"
VALUES = {"도시": ["서울", "부산"], "y": [1, 2]}


def test_gzip(files):
    read = files.read(gzip.compress(TEXT.encode()))
    assert read.values == VALUES and read.reading.compression == "gzip"
    assert files.read(gzip.compress(parquet(VALUES))).values == VALUES
    assert files.refusal(gzip.compress(TEXT.encode())[:-12]).code == "damaged_file"


def test_an_encoding_is_declared_not_guessed(files):
    assert files.read(TEXT.encode("cp949"), encoding="cp949").values == VALUES
    error = files.refusal(TEXT.encode("cp949"))
    assert error.code == "invalid_encoding" and "encoding option" in error.detail
    assert files.read(TEXT.encode("utf-16-le"), encoding="utf-16-le").values == VALUES


@pytest.mark.parametrize("declared", [None, "utf-16", "cp1252"])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-8"])
def test_a_byte_order_mark_names_the_encoding(files, encoding, declared):
    read = files.read(f"\ufeff{TEXT}".encode(encoding), encoding=declared)
    assert read.values == VALUES
    assert read.reading.encoding.replace("-", "") == encoding.replace("-", "")


@pytest.mark.parametrize("encoding", [None, "cp949"])
def test_a_late_undecodable_byte_is_named_by_its_line(files, encoding):
    content = b"a,b\n" + b"x,1\n" * 5000 + b"caf\xff,2\nx,1\n"
    assert "Line 5002 " in files.refusal(content, encoding=encoding).detail


@pytest.mark.parametrize("encoding", ["klingon", "base64", "punycode", "a\0"])
def test_an_unknown_encoding(files, encoding):
    assert files.refusal(TEXT, encoding=encoding).code == "invalid_option"


def test_other_kinds_of_file_are_named(files):
    assert files.refusal(bytes(range(256))).code == "binary_file"
    assert "zip archive" in files.refusal(zipped({"word/document.xml": ""})).detail
    assert "--sql" in files.refusal(b"SQLite format 3\0").detail
    assert "web page" in files.refusal("<!DOCTYPE html><html>").detail
    assert list(files.read("PAR1,<b>x\n1,2\n").values) == ["PAR1", "<b>x"]


def test_parquet_types(files):
    content = parquet(
        {
            " n ": pa.array([1, None, 3], pa.int8()),
            "f": [0.5, float("inf"), float("nan")],
            "money": [Decimal("0.10"), None, Decimal("7.35")],
            "day": [date(2024, 3, 1), None, date(1950, 1, 1)],
            "at": [datetime(2024, 3, 1, 6, tzinfo=UTC)] * 3,
            "flag": [True, False, None],
            "town": pa.array(["Oslo", " oslo", None]).dictionary_encode(),
            "code": ["007", "12", "12"],
            "nothing": [None] * 3,
            "list": [[1], [2], []],
        },
        row_group_size=2,
    )
    read = files.read(content)
    assert read.values == {
        "n": [1, None, 3],
        "f": [0.5, None, None],
        "money": [0.1, None, 7.35],
        "day": ["2024-03-01", None, "1950-01-01"],
        "at": ["2024-03-01T06:00:00"] * 3,
        "flag": ["true", "false", None],
        "town": ["Oslo", "Oslo", None],
        "code": ["007", "12", "12"],
        "nothing": [None] * 3,
    }
    assert read.reading.format == "parquet" and read.warnings["nested_column"].column == "list"
    assert files.read(content, column_type=["n:category"]).values["n"] == ["1", None, "3"]
    assert files.refusal(content, separator=";").code == "invalid_option"
    assert files.refusal(content[:-20]).code == "damaged_file"
    inputs = [Input(name="n", type="category", levels=["01"]), Input(name="money", type="number")]
    assert files.to_predict(content, inputs) == {"n": ["01", None, "3"], "money": [0.1, None, 7.35]}


def test_the_timestamps_of_spark(files):
    days = [datetime(1500, 1, 2), datetime(2024, 3, 1, 6), datetime(9999, 12, 31)]
    content = parquet({"at": days}, use_deprecated_int96_timestamps=True, store_schema=False)
    assert files.read(content).values == {"at": [day.isoformat() for day in days]}


@pytest.mark.parametrize("new", [pa.ipc.new_file, pa.ipc.new_stream])
@pytest.mark.parametrize("coded", [False, True])
def test_compressed_arrow_is_measured_before_it_is_read(files, new, coded):
    text = pa.array([f"{n}{'x' * 50_000}" for n in range(4)])
    content = arrow({"a": text.dictionary_encode() if coded else text}, new, "zstd")
    assert len(content) < 2_000 and files.read(content, max_upload_bytes=201_000).facts.rows == 4
    assert files.refusal(content, max_upload_bytes=200_000).code == "upload_too_large"


DELTA = {"use_dictionary": False, "column_encoding": {"a": "DELTA_BYTE_ARRAY"}}


def test_parquet_text_with_shared_prefixes(files):
    assert files.read(parquet({"a": ["north", "northeast"]}, **DELTA)).values == {
        "a": ["north", "northeast"]
    }
    content = parquet({"a": ["x" * 5000] * 1000}, **DELTA)
    assert files.refusal(content, max_upload_bytes=10**6).code == "upload_too_large"


LONG = "x" * 101


@pytest.mark.parametrize(
    ("content", "limits", "code"),
    [
        ("a,b,c,d\n1,2,3,4\n", {"max_columns": 3}, "too_many_columns"),
        ("a" + "," * 100_000, {}, "too_many_columns"),
        (parquet(VALUES), {"max_columns": 1}, "too_many_columns"),
        (f"a,b\n{LONG},1\n", {"max_cell_length": 100}, "cell_too_long"),
        (f"{LONG},b\n2,1\n", {"max_cell_length": 100}, "cell_too_long"),
        (parquet({"a": [LONG]}), {"max_cell_length": 100}, "cell_too_long"),
        (gzip.compress(b"1,2\n" * 10**5), {"max_upload_bytes": 10**5}, "upload_too_large"),
        (parquet({"a": [0] * 10**5}), {"max_upload_bytes": 10**5}, "upload_too_large"),
        ("a,b\n" + "1,\n" * 600_000, {"max_upload_bytes": 2 * 10**6}, "too_many_cells"),
    ],
    ids=range(9),
)
def test_limits(files, content, limits, code):
    error = files.refusal(content, **limits)
    assert (error.status, error.code) == (413, code)


def test_a_file_at_its_limits_is_read(files):
    assert files.read(f"a,b,\n{LONG},1,\n", max_columns=2, max_cell_length=101).facts.rows == 1


@pytest.mark.parametrize(
    ("name", "shape", "classes"),
    [
        ("diabetes", (442, 11), 0),
        ("breast_cancer", (569, 31), 2),
        ("iris", (150, 5), 3),
        ("wine", (178, 14), 3),
        ("hitters", (322, 20), 0),
    ],
)
def test_built_ins(name, shape, classes):
    table, facts = load_built_in(name)
    assert (facts.rows, len(facts.columns)) == shape
    assert len(table[facts.default_target].levels) == classes


@pytest.mark.parametrize("name", ["diabetes", "breast_cancer", "iris", "wine"])
def test_a_built_in_is_scikit_learns_to_the_last_digit(name):
    table, _ = load_built_in(name)
    theirs = getattr(datasets, f"load_{name}")()
    assert [column.name for column in table] == [*theirs.feature_names, "target"]
    assert [table[own].values.tolist() for own in theirs.feature_names] == theirs.data.T.tolist()
    assert table["target"].values.tolist() == [
        sorted(theirs.target_names).index(theirs.target_names[own])
        if table["target"].levels
        else own
        for own in theirs.target
    ]


def test_hitters_has_its_gaps_and_categories():
    table, _ = load_built_in("hitters")
    assert table["Salary"].gaps().sum() == 59 and table["League"].levels == ("A", "N")
