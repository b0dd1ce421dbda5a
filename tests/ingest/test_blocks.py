"""However a file is cut into blocks, it gives the table that it gives in one piece."""

import csv
import gzip
import io
import random
import re
from datetime import datetime, timedelta

import numpy as np
import pytest

from glmserve.errors import GlmserveError
from glmserve.ingest.formats.csv.quotes import ends_in_quotes
from glmserve.model.inputs import Input
from tests.ingest.savers import arrow, json_lines, parquet

ROWS = 420
TINY = {
    "table.BLOCK_ROWS": 97,
    "ingest.spool.ROOM": 3_000,
    "ingest.text_column._PIECE_ROWS": 70,
    "ingest.partitions.PARTITION_BYTES": 1_500,
    "ingest.partitions._MOST_AT_ONCE": 3,
    "ingest.decisions.levels._MANY_SPELLINGS": 30,
    "ingest.formats.csv.tokeniser._PART": 1,
    "ingest.formats.csv.tokeniser._SMALLEST_BLOCK": 1,
    "ingest.formats.csv.tokeniser._ROWS_A_BLOCK": 25,
    "ingest.formats.arrow.reader._CELLS_A_BLOCK": 1,
    "ingest.formats.json.scanner.CHUNK": 1_000,
    "ingest.formats.json.reader._MOST_RUNS": 3,
}
WIDE = {
    "ingest.formats.csv.tokeniser._MANY_COLUMNS": 1,
    "ingest.formats.arrow.parquet.ParquetReader.columns_at_once": 2,
}
SAMPLED = {
    "ingest.text_column.MOST_SPELLINGS": 60,
    "ingest.text_column._SAMPLE_ROWS": 60,
    "ingest.decisions.witnesses._FIRST_OF_A_SHAPE": 20,
}


def moment(rng, **most):
    return datetime(2019, 1, 1) + timedelta(**most) * rng.random()


def early_day(rng):
    return f"{rng.randint(1, 12):02}/{rng.randint(1, 12):02}/{rng.randint(1990, 2020)}"


# How a column's cells are made, and the odd ones that its last rows may have.
KINDS = {
    "whole": (lambda r, n: str(r.randint(1, 9_999)), ["007", "oops", "inf", "2.5", "-9999", "NA"]),
    "decimal": (lambda r, n: f"{r.gauss(0, 30):.2f}", ["<0.5", "2,5", "1,250", "n.d.", "1e999"]),
    "comma": (lambda r, n: f"{r.gauss(0, 30):.2f}".replace(".", ","), ["1.250", "2.5", "x"]),
    "grouped": (lambda r, n: f"{r.randint(1_000, 900_000):,}", ["2,5", "1.5", "12"]),
    "price": (lambda r, n: f"${r.uniform(1, 5_000):,.2f}", ["€5.00", "free", "($3.10)", "$2k"]),
    "percent": (lambda r, n: f"{r.uniform(1, 99):.1f}%", ["0.25", "44", "none"]),
    "weight": (lambda r, n: f"{r.uniform(1, 99):.1f} kg", ["3 lb", "heavy", "7"]),
    "iso": (lambda r, n: f"{moment(r, days=900):%Y-%m-%d %H:%M}", ["2019-13-45 10:00", "soon"]),
    "zoned": (lambda r, n: f"{moment(r, days=9):%FT%T}+00:00", ["2019-01-01T10:00:00+01:00"]),
    "day": (lambda r, n: early_day(r), ["25/12/2001", "12/25/2001", "31/31/2001", "31/12/9999"]),
    "short": (lambda r, n: f"{datetime(2019, 1, 1) + timedelta(n):%d.%m.%y}", ["01.01.45", "?"]),
    "compact": (lambda r, n: f"{moment(r, days=900):%Y%m%d}", ["20191345", "12"]),
    "lap": (lambda r, n: f"{r.randint(0, 23)}:{r.randint(0, 59):02}", ["61:30", "9:75", "90", "0"]),
    "id": (lambda r, n: f"user_{r.getrandbits(30):x}", ["", " USER_1", "user_1", "é", "e\u0301"]),
    "note": (
        lambda r, n: " ".join(r.choices(["a", "A", "straße", "STRASSE", 'say "b"', "c,\nd"], k=3)),
        ["", "\u00a0a a a"],
    ),
    "answer": (lambda r, n: r.choice(["yes", "no", "No"]), ["Y", "maybe", ""]),
    "tick": (lambda r, n: r.choice(["x", ""]), ["X", "y"]),
}


def random_columns(rng, first):
    columns = {}
    for kind in [first, *rng.sample(sorted(KINDS), 2)]:
        make, odd = KINDS[kind]
        cells = columns[kind] = [make(rng, row) for row in range(ROWS)]
        for cell in rng.sample(odd, min(len(odd), rng.choice([0, 1, 1, 2]))):
            cells[-rng.randint(1, 9)] = cell
    return columns


def as_csv(rng, columns):
    rows = [list(columns), *map(list, zip(*columns.values(), strict=True))]
    for extra in rng.sample([rows[0], [""] * len(columns), [], [], ["NA"] * len(columns)], 2):
        rows.insert(rng.randint(ROWS // 2, ROWS - 10), extra)
    options = {"delimiter": rng.choice(",;\t"), "lineterminator": rng.choice(["\n", "\r\n"])}
    csv.writer(text := io.StringIO(), **options).writerows(rows)
    content = text.getvalue().encode(rng.choice(["utf-8", "utf-8", "utf-16"]))
    return rng.choice([content, content, gzip.compress(content)])


def outcome(files, content, options):
    try:
        read = files.read(content, **options)
    except GlmserveError as error:
        return error.code, re.sub(r"and \d+ more", "and more", error.detail)
    columns = {one.name: (one.format, tuple(one.levels)) for one in read.table}
    return read.facts.model_dump(), columns, read.values


def assert_same_in_blocks(files, monkeypatch, content, **options):
    whole = outcome(files, content, options)
    for sizes in (TINY, WIDE, SAMPLED):
        for name, size in sizes.items():
            monkeypatch.setattr(f"glmserve.{name}", size)
        assert outcome(files, content, options) == whole
    return whole


@pytest.mark.parametrize("seed", range(3 * len(KINDS)))
def test_text_is_decided_as_a_whole(files, monkeypatch, seed):
    rng = random.Random(seed)
    columns = random_columns(rng, sorted(KINDS)[seed % len(KINDS)])
    save = rng.choice([parquet, arrow, json_lines, *[lambda columns: as_csv(rng, columns)] * 5])
    name, cells = rng.choice(list(columns.items()))
    options = [
        {"missing_token": [cells[-20].strip()]},
        {"column_type": [f"{name}:{rng.choice(['number', 'date', 'category'])}"]},
        {"date_order": "dmy"},
        {},
        {},
    ]
    assert_same_in_blocks(files, monkeypatch, save(columns), **rng.choice(options))


@pytest.mark.parametrize("save", [parquet, arrow, json_lines])
def test_the_last_typed_value_counts(files, monkeypatch, save):
    rows = list(range(1, ROWS))
    columns = {
        "plain": [*rows, None],
        "apart": [*rows, 2**60],
        "alike": [2**60 + 1, *rows[1:], 2**60],
        "sentinel": [*rows, -999],
    }
    if save is not json_lines:
        columns["infinite"] = [*map(float, rows), np.inf]
    facts, _, values = assert_same_in_blocks(files, monkeypatch, save(columns))
    assert values["apart"][-1] == 2**60
    assert "sentinel" in [warning["column"] for warning in facts["warnings"]]


def test_late_words_keys_and_sums_are_found(files, monkeypatch):
    rows = [[row, row / 4, 2 * row, row % 7, 3] for row in range(1, ROWS)]
    sums = np.sum(rows, axis=0).tolist()
    lines = [["a", "b", "c", "d", "e"], *rows[:-1], [419, "x", "y", "z", 3], sums]
    content = "".join(",".join(map(str, line)) + "\n" for line in lines)
    facts, _, values = assert_same_in_blocks(files, monkeypatch, content)
    assert [warning["column"] for warning in facts["warnings"]][:3] == ["b", "c", "d"]
    assert (values["a"][418], values["b"][417:419]) == (419, [104.5, None])

    content = "".join(",".join(map(str, line)) + "\n" for line in [lines[0], *rows, sums])
    assert files.read(content).facts.rows == len(rows)
    late = files.read('{"a": 1}\n' * 900 + '{"a": "two", "b": 2}\n')
    assert late.values == {"a": [1] * 900 + [None], "b": [None] * 900 + [2]}


@pytest.mark.parametrize("last", ["1,2,3", '1,"open', " ", "1," + "x" * 60, "\ufeff1,2", '5",2'])
def test_a_broken_last_row_is_met_in_the_same_way(files, monkeypatch, last):
    content = "a,b\n" + '1,"two\nlines"\n' * ROWS + f"{last}\n" + "3,4\n" * 20
    assert_same_in_blocks(files, monkeypatch, content, max_cell_length=50)


@pytest.mark.parametrize("seed", range(4))
def test_wide_rows_are_cut_into_the_same_cells(files, monkeypatch, seed):
    rng, wanted = random.Random(seed), [Input(name=name, type="number") for name in "ae"]
    odd = ["", "NA", '"3"', '"x,y"', '"x', 'y"', '"1\n2"', '"a""b"', "\ufeffb", "inf", " 4", "7,8"]

    def outcomes(content):
        try:
            return outcome(files, content, {}), files.to_predict(content, wanted)
        except GlmserveError as error:
            return outcome(files, content, {}), error.detail

    for _ in range(25):
        rows = [
            [str(n + 0.5), rng.choice("pq"), rng.choice("rs"), str(n), "2.5"] for n in range(230)
        ]
        for _ in range(rng.randint(0, 2)):
            rng.choice(rows[205:210])[rng.randrange(5)] = rng.choice(odd)
        if rng.random() < 0.2:
            rows[207][1:4] = ['"x,y"', "1"]
        content = rng.choice(["\n", "\r\n"]).join(map(",".join, ["abcde", *rows]))
        expected = outcomes(content)
        with monkeypatch.context() as patch:
            patch.setattr("glmserve.ingest.formats.csv.tokeniser._MANY_COLUMNS", 1)
            assert outcomes(content) == expected


def test_open_quotes_are_found_as_the_csv_module_finds_them():
    rng = random.Random(0)
    for _ in range(3_000):
        first, second = ("".join(rng.choices('""a,\n', k=rng.randint(0, 8))) + "\n" for _ in "12")
        is_open = list(csv.reader(io.StringIO(f"{first}{second}end")))[-1] != ["end"]
        before = ends_in_quotes(first.encode(), ",", False)
        assert ends_in_quotes(second.encode(), ",", before) == is_open


@pytest.mark.parametrize(
    ("middle", "code"), [('1,"open\n', "unclosed_quote"), ("1," + "x" * 9_000, "line_too_long")]
)
def test_a_row_that_never_ends_is_not_held(files, monkeypatch, middle, code):
    for name, size in (TINY | {"ingest.formats.csv.tokeniser._CHUNK": 500}).items():
        monkeypatch.setattr(f"glmserve.{name}", size)
    for module in ("tokeniser", "lines"):
        monkeypatch.setattr(f"glmserve.ingest.formats.csv.{module}.MAX_ROW_BYTES", 2_000)
    rows = "1,a\n" * 5_000
    assert files.refusal(f"n,t\n{rows}{middle}{rows}{middle}{rows}").code == code


@pytest.mark.parametrize("between", ["", ";\n"])
def test_a_column_keeps_its_own_mark_with_or_without_an_empty_row(files, between):
    rows = "".join(f"{row},5;{row}.25 kg\n" for row in range(1, 20))
    read = files.read(f"a;b\n{rows}{between}{rows}")
    assert [column.format.decimal for column in read.table] == [",", "."]
