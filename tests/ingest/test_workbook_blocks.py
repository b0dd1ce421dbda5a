"""However a workbook is cut, it gives what it gives when the library reads it whole."""

import random
import tracemalloc
from datetime import date, datetime, time, timedelta

import pytest

from glmserve.errors import GlmserveError
from glmserve.ingest.formats.workbook import sheets
from glmserve.ingest.reader import read_table
from glmserve.json_types import ValueFormat
from glmserve.model.inputs import Input
from glmserve.schemas.dataset import ReadOptions
from glmserve.settings import Limits
from tests.ingest.conftest import inputs_of
from tests.ingest.savers import ods, ods_of, rewritten, unzipped, xls, xlsb, xlsx, zipped

ROWS = 60
SHEET, TEXTS = "xl/worksheets/sheet1.xml", "xl/sharedStrings.xml"
TINY = {
    "formats.workbook.sheets._SMALL": 0,
    "formats.workbook.sheets._RUN_BYTES": 600,
    "formats.workbook.block._CELLS": 1,
    "formats.workbook.block._FEW_ROWS": 7,
    "formats.workbook.merges._ROWS_A_BAND": 5,
    "spool.ROOM": 3_000,
}

# How a column's cells are made, and the odd ones that a few of its rows may have.
KINDS = {
    "number": (lambda r: round(r.gauss(0, 9), 3), ["n/a", " ", "2,5", True, date(2020, 1, 2)]),
    "town": (lambda r: r.choice(["Oslo", "Bodø", "<a> & b"]), [7, " ", "PT01H00M00S", "x" * 300]),
    "id": (lambda r: f"user {r.getrandbits(30)}", [1.5, 't="s"><v>1</v>']),
    "day": (lambda r: date(2024, r.randint(1, 12), r.randint(1, 12)), ["13/03/2024", "n/a", 4]),
    "moment": (lambda r: datetime(2024, 1, r.randint(1, 28), 9), [date(2024, 5, 5), time(3)]),
    "clock": (lambda r: time(r.randint(0, 23), 30), [timedelta(hours=30), "late", " "]),
    "flag": (lambda r: r.random() < 0.5, ["maybe", " ", 1]),
    "comma": (lambda r: f"{r.randint(1, 9)},{r.randint(100, 999)}", ["2,5", "2.5", 1.25]),
    "rare": (lambda r: None, [1, "word", date(2024, 1, 1)]),
}


def random_sheet(rng):
    """Its rows, and its merges as `xlsb` takes them."""
    columns = []
    for kind in (names := rng.sample(sorted(KINDS), 5)):
        make, odd = KINDS[kind]
        columns.append([make(rng) if rng.random() < 0.9 else None for _ in range(ROWS)])
        for cell in rng.sample(odd, rng.choice([0, 1, 1, 2])):
            columns[-1][rng.randrange(ROWS)] = cell
    rows = [names, *map(list, zip(*columns, strict=True))]
    for extra in rng.sample([[names], [[]], [[]] * 20, [[*[None] * 6, "Check"]]], 2):
        at = rng.randint(10, ROWS)
        rows[at:at] = extra
    left = rng.choice([0, 2])
    rows = [[None] * left + row for row in rows]
    rows = rng.choice([[], [[], ["Sales"], []]]) + rows + rng.choice([[], [[], ["Source: us"]]])
    merges = []
    for first in rng.sample(range(5, ROWS - 12, 12), rng.choice([0, 2])):
        merges.append((first, last := first + rng.randint(1, 11), left, left))
        for row in rows[first + 1 : last + 1]:
            row[left : left + 1] = [None]
    return rows, merges


def merged_xlsx(sheets, merges):
    ranges = "".join(
        f'<mergeCell ref="{"ABC"[column]}{first + 1}:{"ABC"[column]}{last + 1}"/>'
        for first, last, column, _ in merges
    )
    after = f"<mergeCells>{ranges}</mergeCells>"
    return rewritten(xlsx(sheets), "(?<=</sheetData>)", after, SHEET)


def merged_ods(sheets, merges):
    parts = unzipped(ods(sheets))
    rows = parts["content.xml"].split(b"<table:table-row>")
    for first, last, column, _ in merges:
        cells = rows[first + 1].split(b"<table:table-cell")
        if column + 1 < len(cells):
            span = b' table:number-rows-spanned="%d"' % (last - first + 1)
            cells[column + 1] = span + cells[column + 1]
        rows[first + 1] = b"<table:table-cell".join(cells)
    return zipped(parts | {"content.xml": b"<table:table-row>".join(rows)})


SAVERS = {
    "xlsx": merged_xlsx,
    "inline": lambda sheets, _: xlsx(sheets, in_memory=False, constant_memory=True),
    "ods": merged_ods,
    "xlsb": xlsb,
    "xls": lambda sheets, _: xls(sheets),
}


def outcome(files, book, **options):
    found = []
    try:
        read = files.read(book, **options)
        found += [read.facts.model_dump(), read.values, inputs := inputs_of(read.table)]
        found.append(files.to_predict(book, inputs, [inputs[0].name], **options))
    except GlmserveError as error:
        found.append((error.code, error.detail))
    return found


@pytest.fixture
def cut(monkeypatch):
    """Makes pieces and blocks tiny. Gives a list that tells of each unpacking whether it cut."""

    def start():
        for name, size in TINY.items():
            monkeypatch.setattr(f"glmserve.ingest.{name}", size)
        monkeypatch.setattr(sheets, "_unpacked", noting)
        return were_cut

    def noting(file, arguments):
        were_cut.append(bool(arguments[3]))
        return unpacked(file, arguments)

    were_cut, unpacked = [], sheets._unpacked
    return start


@pytest.mark.parametrize("seed", range(15))
def test_random_sheets(files, cut, seed):
    rng, kind = random.Random(seed), list(SAVERS)[seed % len(SAVERS)]
    rows, merges = random_sheet(rng)
    book = SAVERS[kind]({"Data": rows, "Notes": [["Read"], ["me"]]}, merges)
    whole = outcome(files, book)
    were_cut = cut()
    assert outcome(files, book) == whole
    assert set(were_cut) == {kind != "xls"}


TABLE = [["id", "n", "town"], *([f"id {n}", n + 0.5, f"town {n % 7}"] for n in range(ROWS))]


def changed(*changes):
    book = xlsx({"s": TABLE})
    for part, pattern, replacement in changes:
        book = rewritten(book, pattern, replacement, part)
    return book


def renamed():
    book = changed(("xl/_rels/workbook.xml.rels", "worksheets/sheet1", "/xl/Tabs/first"))
    names = {SHEET: "xl/tabs/First.xml", TEXTS: "xl/SharedStrings.xml"}
    return zipped({names.get(name, name): part for name, part in unzipped(book).items()})


def changed_ods(pattern, replacement):
    return rewritten(ods({"Empty": [], "s": TABLE}), pattern, replacement)


ROW = "<table:table-row>"
PREFIXED = [(r"<(/?)(?=\w)", r"<\1x:"), ("xmlns=", "xmlns:x=")]
FALSE_ROW = '</sheetData><row r="9"><c t="s"><v>1</v></c></row><si>'
UNUSUAL = {
    "prefixes": lambda: changed(*((part, *one) for part in (SHEET, TEXTS) for one in PREFIXED)),
    "no places": lambda: changed((SHEET, r' r="\w+"', "")),
    "some places": lambda: changed(
        (SHEET, r' r="([A-Z]\d+|\d*[1-9])"', ""), (SHEET, r'r="(\d)0"', r'r="\g<1>00"')
    ),
    "empty rows": lambda: changed((SHEET, r' r="\w+"', ""), (SHEET, "</row>", "</row><row/>")),
    "indented": lambda: changed((SHEET, "><", ">\n  <"), (SHEET, '"', "'")),
    "type first": lambda: changed((SHEET, r'(r="\w+") t="s"', r't = "s" \1')),
    "formulas": lambda: changed((SHEET, '(?<=t="s">)', '<f>IF( t="s",1)</f>')),
    "no values": lambda: changed(
        (SHEET, "<v>9</v>", "<v/>"), (SHEET, "<v>20</v>", ""), (SHEET, "><v>30</v></c>", "/>")
    ),
    "comments": lambda: changed(
        (SHEET, "</row>", f"</row><!--{FALSE_ROW}--><?note {FALSE_ROW}?>"),
        (TEXTS, "</si>", f"</si><!--{FALSE_ROW}-->"),
    ),
    "long comment": lambda: changed((SHEET, '(?=<row r="9")', f"<!--{FALSE_ROW * 20_000}-->")),
    "CDATA": lambda: changed((TEXTS, r"(town \d)", rf"<![CDATA[\1{FALSE_ROW}]]>")),
    "rich text": lambda: changed(
        (TEXTS, r"<t>id (\d+)</t>", r"<r><t>a</t></r><r><rPr><b/></rPr><t>\1</t></r>"),
        (TEXTS, "</si>", '<rPh sb="0" eb="1"><t>sound</t></rPh></si>'),
    ),
    "empty texts": lambda: changed(
        (TEXTS, "<si><t>id 5</t></si>", "<si/>"), (TEXTS, "<t>id 9</t>", "")
    ),
    "part names": renamed,
    "far below": lambda: xlsx(
        {"s": TABLE}, lambda book: book.worksheets()[0].write(99_999, 0, "a")
    ),
    "long texts": lambda: xlsx({"s": [["a", "b"], *([n, "x" * 30_000] for n in range(ROWS))]}),
    "ods groups": lambda: changed_ods(
        f"((?:{ROW}.*?</table:table-row>){{9}})",
        r"<table:table-row-group>\1</table:table-row-group>",
    ),
    "ods repeats": lambda: changed_ods(ROW + "(?=.{53}id .?5)", ROW[:-1] + REPEATED.format(3)),
    "ods empty end": lambda: changed_ods(
        "(?=</table:table>)", f"{ROW[:-1]}{REPEATED.format(10**6)}<table:table-cell/></{ROW[1:]}"
    ),
}
REPEATED = ' table:number-rows-repeated="{}">'
UNCUTTABLE = {
    "rows out of order": lambda: changed((SHEET, '(<row r="3".*?</row>)(.*)(?=</sheetD)', r"\2\1")),
    "document type": lambda: changed((SHEET, "(?=<worksheet)", "<!DOCTYPE worksheet>")),
    "comment in a cell": lambda: changed((SHEET, '(?<=t="s">)', "<!-- -->")),
    "ods inner table": lambda: changed_ods(
        '(?<=value="7.5")/>', '><table:table table:name="in"></table:table></table:table-cell>'
    ),
}


@pytest.mark.parametrize("name", UNUSUAL | UNCUTTABLE)
def test_unusual_markup(files, cut, name):
    book = (UNUSUAL | UNCUTTABLE)[name]()
    whole = files.read(book)
    were_cut = cut()
    read = files.read(book)
    assert (read.values, read.facts) == (whole.values, whole.facts)
    assert read.facts.rows >= ROWS
    assert were_cut == ([True] if name in UNUSUAL else [True, False])


def test_a_damaged_sheet_is_refused_as_such(files, cut):
    cut()
    for change in [(SHEET, "</sheetData>.*", ""), (SHEET, "<v>9</v>", "<v>999</v>")]:
        assert files.refusal(changed(change)).code == "damaged_file"


def test_a_column_is_judged_by_all_its_blocks(files, cut):
    cut()
    days = [["day"], *([date(2024, 3, 2)] for _ in range(20)), ["13/03/2024"], [date(2024, 3, 1)]]
    assert files.refusal(xlsx({"s": days})).code == "ambiguous_date"
    assert files.read(xlsx({"s": [*days, *days[1:9], [date(2024, 3, 25)]]})).types["day"] == "date"
    rate = [Input(name="x", type="number", format=ValueFormat(version=2, symbol="%"))]
    batches = files.batches(xlsb({"s": [["x"], *[[0.5]] * 10, *[[12]] * 11]}), rate)
    assert [batch.n_rows for batch in batches] == [7, 7, 7]


def test_a_small_sheet_that_is_spread_out_is_read_in_pieces(files, cut, monkeypatch):
    were_cut = cut()
    monkeypatch.setattr(sheets, "_SMALL", 10**6)
    book = xlsx({"s": TABLE}, lambda book: book.worksheets()[0].write(999_999, 9, "The end"))
    assert files.read(book).facts.rows >= ROWS and were_cut == [False, True]


def test_the_readers_memory_does_not_grow_with_the_rows(tmp_path, monkeypatch):
    monkeypatch.setattr("glmserve.ingest.formats.workbook.block._CELLS", 5_000)
    monkeypatch.setattr("glmserve.ingest.spool.ROOM", 100_000)
    cell = '<table:table-cell office:value="1.5" table:number-columns-repeated="20"/>'

    def peak(rows):
        book = ods_of({"s": f"{ROW[:-1]}{REPEATED.format(rows)}{cell}</{ROW[1:]}"})
        (path := tmp_path / "book").write_bytes(book)
        tracemalloc.start()
        try:
            assert read_table(path, ReadOptions(header_row=0), Limits())[0].n_rows == rows
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(3_000) * 2 > peak(15_000)


@pytest.mark.parametrize("save", [xlsx, ods, xlsb])
def test_a_sheet_is_found_by_its_name_before_its_number(files, cut, save):
    book, were_cut = save({"a": TABLE[:9], "b": TABLE[:19], "1": TABLE}), cut()
    assert [files.read(book, sheet=sheet).facts.rows for sheet in ("1", "2")] == [ROWS, 18]
    assert files.refusal(book, sheet="4").code == "unknown_sheet" and all(were_cut)


@pytest.mark.parametrize("kind", ["xlsx", "ods", "xlsb"])
def test_a_merge_goes_on_through_several_blocks(files, cut, kind):
    rows = [["town", "n"], *(["Oslo" if n == 10 else None, n] for n in range(ROWS))]
    book, were_cut = SAVERS[kind]({"s": rows}, [(11, 40, 0, 0)]), cut()
    assert files.read(book).values["town"] == [None] * 10 + ["Oslo"] * 30 + [None] * 20
    assert were_cut == [True]
