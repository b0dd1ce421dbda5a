import gzip
from datetime import date, datetime, time, timedelta

import pytest

from glmserve.errors import InvalidInput
from glmserve.ingest.conform import conform
from glmserve.json_types import ValueFormat
from glmserve.model.inputs import Input
from tests.ingest.savers import WORKBOOKS, ods, ods_of, rewritten, rows_of, xls, xlsx, zipped

VALUES = {
    "town": ["Oslo", "Bergen", "Oslo", "Bodø", "Oslo", "Bergen"],
    "area": [80, 55.5, 120, 64, 71, 90],
    "price": [310, 220, 540, 190, 305, 330],
}
NAMES, *DATA = TABLE = rows_of(VALUES)
AREA = [Input(name="area", type="number")]

every_format = pytest.mark.parametrize("save", WORKBOOKS.values(), ids=WORKBOOKS)


def column(files, cells, save=xlsx, **options):
    rows = [["x", "n"], *([cell, n] for n, cell in enumerate(cells))]
    return files.read(save({"s": rows}), **options).values["x"]


@pytest.mark.parametrize("format", WORKBOOKS)
def test_cells_keep_their_types(files, format):
    columns = {
        "day": [date(2024, 2, 1), None, date(1950, 3, 4)],
        "at": [datetime(2024, 2, 1, 17, 30), datetime(2024, 2, 2), None],
        "start": [time(8, 15), time(0), time(23, 59, 59)],
        "took": [timedelta(hours=36), timedelta(seconds=61), None],
        "flag": [True, False, None],
        "code": ["007", "12", "12"],
        "ratio": [1.234, 0.123456789012345, 1e-9],
        2020: [1, 2, 3],
    }
    read = files.read(WORKBOOKS[format]({"Data": rows_of(columns)}))
    assert read.values == {
        "day": ["2024-02-01", None, "1950-03-04"],
        "at": ["2024-02-01T17:30:00", "2024-02-02T00:00:00", None],
        "start": [29_700, 0, 86_399],
        "took": [129_600, 61, None],
        "flag": ["true", "false", None],
        "code": ["007", "12", "12"],
        "ratio": [1.234, 0.123456789012345, 1e-9],
        "2020": [1, 2, 3],
    }
    assert (read.reading.format, read.reading.sheet) == (format, "Data")
    assert read.table["took"].format.duration


@every_format
def test_what_surrounds_the_table_is_left_out(files, save):
    rows = [
        *([], ["Flats sold"], ["Exported on", date(2024, 5, 1)], []),
        *([None, None, *row] for row in [NAMES, [None, "(m²)", "(€)"], *DATA[:3], [], NAMES]),
        *([None, None, *row] for row in [*DATA[3:], ["Total", 480.5, 1895], [], ["From a survey"]]),
    ]
    read = files.read(save({"s": rows}))
    assert read.values == VALUES and read.reading.header_row == 5
    assert set(read.warnings) == {
        *("title_rows", "units_row", "empty_rows", "repeated_header", "totals_row", "footnotes")
    }
    assert "Rows 2 to 3" in read.warnings["title_rows"].detail
    one_title = files.read(save({"s": [["Flats sold"], *TABLE]})).warnings["title_rows"]
    assert "Row 1 was left out as a title." in one_title.detail
    again = {"header_row": 5, "units_row": True, "totals_row": True, "label_rows": 0}
    assert files.read(save({"s": rows}), **again).values == VALUES
    assert "row of 's' is empty" in files.refusal(save({"s": rows}), header_row=4).detail


def test_a_source_directly_below_the_table_is_a_note(files):
    assert files.read(xlsx({"s": [*TABLE, ["Source: the land registry"]]})).values == VALUES


def test_a_sheet_without_names(files):
    read = files.read(xlsx({"s": DATA}))
    assert list(read.values.values()) == list(VALUES.values()) and "no_header" in read.warnings


def test_merged_cells(files):
    def merge(book):
        sheet = book.get_worksheet_by_name("s")
        for cells, text in {
            "A1:A2": "town",
            "B1:C1": "2023",
            "D1:E1": "Now",
            "A3:A5": "Oslo",
        }.items():
            sheet.merge_range(cells, text)

    rows = [[], [None, "low", "high", "low", "high"], *([None, n, 20.5, n, 30] for n in range(4))]
    rows[-1][0] = "Bodø"
    values = files.read(xlsx({"s": rows}, merge)).values
    assert list(values) == ["town", "2023 low", "2023 high", "Now low", "Now high"]
    assert values["town"] == ["Oslo", "Oslo", "Oslo", "Bodø"]


def test_cells_merged_downwards_in_an_ods_file(files):
    rows = [[], [None, "town", "n"], [None, "Oslo", 1], [None, None, 2], [None, None, 3]]
    book = rewritten(ods({"s": rows}), "(?=><text:p>Oslo)", ' table:number-rows-spanned="2"')
    assert files.read(book).values == {"town": ["Oslo", "Oslo", None], "n": [1, 2, 3]}


def test_remarks_beside_the_table_and_a_stray_cell_far_below(files):
    rows = [NAMES, [*DATA[0], None, "Check this one"], *DATA[1:]]
    assert files.read(xlsx({"s": rows})).values == VALUES | {
        "column_5": ["Check this one", *[None] * 5]
    }
    book = xlsx({"s": TABLE}, lambda book: book.worksheets()[0].write(1_048_575, 0, "The end"))
    assert files.read(book).values == VALUES


SHEETS = {
    "Empty": [],
    "Read me": [[f"Line {n} of the notes."] for n in range(40)],
    "Key": [["column", "meaning"], ["area", "in m²"], ["price", "in €"]],
    "Flats": TABLE,
    "2": [NAMES, *DATA, DATA[0]],
}


@every_format
def test_the_sheet_is_the_first_large_one_or_the_one_named(files, save):
    book = save(SHEETS)
    read = files.read(book)
    assert read.values == VALUES and "'Key', '2'" in read.warnings["other_sheets"].detail
    for sheet, name in [("Key", "Key"), (" key", "Key"), (3, "Key"), ("3", "Key"), ("2", "2")]:
        read = files.read(book, sheet=sheet)
        assert read.reading.sheet == name and "other_sheets" not in read.warnings
    error = files.refusal(book, sheet="6")
    assert error.code == "unknown_sheet" and "'Flats'" in error.detail
    assert files.refusal(book, sheet="Empty").code == "empty_file"


def test_hidden_sheets_are_read_only_by_name(files):
    def hide(book):
        book.get_worksheet_by_name("Old").hide()
        book.get_worksheet_by_name("New").activate()

    book = xlsx({"Old": TABLE * 9, "New": TABLE}, hide)
    assert files.read(book).values == VALUES
    assert files.read(book, sheet="Old").facts.rows == 54


def test_the_sheet_to_predict_is_the_one_with_the_models_columns(files):
    others = {"Costs": [["year", "cost"], *([year, 1.5] for year in range(99))]}
    assert files.to_predict(xlsx(others | {"New": [["AREA"], [5]]}), AREA) == {"area": [5]}
    with pytest.raises(InvalidInput, match="'Flats', '2' could each") as caught:
        files.to_predict(xlsx(SHEETS), AREA)
    assert caught.value.code == "ambiguous_sheet"
    assert files.to_predict(xlsx(SHEETS), AREA, sheet="Flats") == {"area": VALUES["area"]}
    with pytest.raises(InvalidInput, match="lacks 'area'"):
        files.to_predict(xlsx(others), AREA)


def test_an_empty_row_gets_a_prediction_and_ids_are_as_shown(files):
    book = xlsx({"s": [["id", "area"], [17, 1.5], [], [19, 2]]})
    assert files.to_predict(book, AREA, ["id"]) == {
        "area": [1.5, None, 2],
        " id": ["17", None, "19"],
    }


def test_errors_are_gaps_and_formulas_are_their_results(files):
    def fill(book):
        sheet, percent = book.get_worksheet_by_name("s"), book.add_format({"num_format": "0.0%"})
        sheet.write_formula("A2", "=VLOOKUP(1,A1,9)", None, "#N/A")
        sheet.write_formula("B2", "=1/0", None, "#DIV/0!")
        sheet.write_formula("B3", "=1/8", percent, 0.125)

    values = files.read(xlsx({"s": TABLE}, fill)).values
    assert values["town"][:2] == [None, "Bergen"] and values["area"][:3] == [None, 0.125, 120]


GROWTH = [0.07, 1.5, "n/a", -0.125]


def growth_in_xlsx(number_format):
    def fill(book):
        sheet, quoted = book.get_worksheet_by_name("s"), book.add_format({"num_format": '0.0"%"'})
        sheet.write_column("AA2", GROWTH, quoted)
        sheet.write_column("AB2", GROWTH, book.add_format({"num_format": number_format}))

    return xlsx({"Notes": [["Growth"]], "s": [[*[None] * 26, "plain", "x"]]}, fill)


def growth_in_ods():
    rows = [[None, "plain", "x"], *([None, cell, cell] for cell in GROWTH)]
    last = r'"float"(?=[^>]*></table:table-row>)'
    return rewritten(ods({"Notes": [[None, 5]], "s": rows}), last, '"percentage"')


@pytest.mark.parametrize(
    "book", [growth_in_xlsx(10), growth_in_xlsx("0.0%;[Red]-0.0%"), growth_in_ods()], ids=range(3)
)
def test_a_column_shown_in_percent_agrees_with_its_csv(files, book):
    def inputs(table):
        return [Input(name=one.name, type="number", format=one.format) for one in table]

    text = "plain,x\n0.07%,7%\n1.5%,150%\nn/a,n/a\n-0.125%,-12.5%\n"
    from_book, from_text = files.read(book), files.read(text)
    assert from_book.values["x"] == [0.07, 1.5, None, -0.125]
    assert files.to_predict(text, inputs(from_book.table)) == from_book.values
    assert files.to_predict(book, inputs(from_book.table)) == from_book.values
    assert files.to_predict(book, inputs(from_text.table)) == from_text.values
    evaluated = files.values(conform(from_book.table, inputs(from_text.table)))
    assert evaluated["x"] == pytest.approx(from_text.values["x"])


def test_fractions_of_unknown_format_are_not_taken_for_a_models_percent(files):
    rate = [Input(name="x", type="number", format=ValueFormat(version=2, symbol="%"))]
    with pytest.raises(InvalidInput, match=r"could be 0.125% or 12.5%"):
        files.to_predict(xls({"s": [["x"], [0.125]]}), rate)
    assert files.to_predict(xls({"s": [["x"], [12.5], ["0.5%"]]}), rate) == {"x": [12.5, 0.5]}


def test_a_decimal_comma_in_text_leaves_the_numbers_alone(files):
    cells = [1.234, "2,5", "n/a", 1250.5, "3,125"]
    assert column(files, cells) == [1.234, 2.5, None, 1250.5, 3.125]
    assert column(files, [1.234, "n/a", 5.678], decimal=",") == [1.234, None, 5.678]
    book = xlsx({"s": [["x", "y"], [1.234, "2,5"], ["n/a", "3,5"], [5.678, "1,5"]]})
    assert files.read(book).values["x"] == [1.234, None, 5.678]
    ticks = xlsx({"s": [["x", "y"], [1, "1.250"], ["1,2", "2"], ["2,3", "3"], [2, "4"]]})
    assert files.read(ticks).values == {"x": ["1", "1,2", "2,3", "2"], "y": [1.25, 2, 3, 4]}
    commas = [Input(name="x", type="number", format=ValueFormat(decimal=","))]
    book = xlsx({"s": [["x"], [1.234], ["n/a"], ["1.250"]]})
    assert files.to_predict(book, commas) == {"x": [1.234, None, 1250]}


def test_dates_among_text(files):
    cells = [date(2024, 2, 21), "2024-02-02", "25/02/2024", "n/a", date(2024, 3, 1)]
    assert column(files, cells) == ["2024-02-21", "2024-02-02", "2024-02-25", None, "2024-03-01"]


def test_dates_that_the_spreadsheet_half_converted(files):
    cells = [date(2024, 11, 3), date(2024, 12, 3), "13/03/2024", "14/03/2024"]
    with pytest.raises(InvalidInput, match="may have swapped"):
        column(files, cells)
    assert column(files, cells, date_order="dmy")[1:3] == ["2024-12-03", "2024-03-13"]


@pytest.mark.parametrize("date_1904", [False, True])
def test_hours_past_a_day_in_a_clocks_format(files, date_1904):
    def fill(book):
        clock = book.add_format({"num_format": "hh:mm"})
        book.get_worksheet_by_name("s").write_column("A2", [0.5, 1, 1.25], clock)

    book = xlsx({"s": [["x"]]}, fill, date_1904=date_1904)
    assert files.read(book).values == {"x": [43_200, 86_400, 108_000]}


def test_numbers_that_are_dates_or_labels(files):
    assert column(files, [20240301, 20240302, 20240415])[2] == "2024-04-15"
    assert column(files, [1, 2.5, 1], column_type=["x:category"]) == ["1", "2.5", "1"]


def test_a_gzipped_workbook_and_options_that_dont_apply(files):
    assert files.read(gzip.compress(xlsx({"s": TABLE}))).values == VALUES
    assert "on a workbook" in files.refusal(xlsx({"s": TABLE}), separator=";").detail
    assert "on a CSV file" in files.refusal("a,b\n1,2\n", sheet="1").detail


@every_format
def test_a_workbook_that_is_cut_short(files, save):
    book = save({"s": TABLE})
    assert files.refusal(book[: len(book) // 3]).code == "damaged_file"


def test_a_password(files):
    entry = "<manifest:file-entry><manifest:encryption-data/></manifest:file-entry>"
    assert files.refusal(ods_of({"s": ""}, entry)).code == "encrypted_workbook"
    # The record that says which code page a workbook has becomes the one of a password.
    locked = xls({"s": TABLE}).replace(b"\x42\x00\x02\x00\xb0\x04", b"\x2f\x00\x02\x00\x01\x00", 1)
    assert files.refusal(locked).code == "encrypted_workbook"
    # An xlsx file with a password is the container of an xls file, with another part in it.
    parts = (f"{name:\0<16}".encode("utf-16-le") for name in ("Workbook", "EncryptedPackage"))
    assert files.refusal(xls({"s": TABLE}).replace(*parts)).code == "encrypted_workbook"


def spread(row, column, sheets=1):
    def far(book):
        for sheet in book.worksheets():
            sheet.write(row, column, 1)

    return xlsx({f"s{n}": TABLE for n in range(sheets)}, far)


REPEATED = (
    '<table:table-row table:number-rows-repeated="90000"><table:table-cell '
    'table:number-columns-repeated="1000" office:value-type="float" office:value="1"/>'
    "</table:table-row>"
)
HUGE = {
    "far corner": (lambda: spread(1_048_575, 16_383), {}, "workbook_too_large"),
    "spread": (lambda: spread(90_000, 1_000), {}, "workbook_too_large"),
    "many spread sheets": (lambda: spread(10_000, 200, 30), {}, "workbook_too_large"),
    "repeats": (lambda: ods_of({"s": REPEATED}), {}, "workbook_too_large"),
    "shared text": (lambda: xlsx({"s": [["x" * 32_000] * 50] * 900}), {}, "workbook_too_large"),
    "packed": (
        lambda: zipped({"xl/workbook.xml": " " * 10**6}),
        {"max_upload_bytes": 10**5},
        "upload_too_large",
    ),
    "wide": (lambda: xlsx({"s": TABLE}), {"max_columns": 2}, "too_many_columns"),
    "long cell": (lambda: xlsx({"s": TABLE}), {"max_cell_length": 5}, "cell_too_long"),
}


@pytest.mark.parametrize(("make", "limits", "code"), HUGE.values(), ids=HUGE)
def test_limits(files, make, limits, code):
    error = files.refusal(make(), **limits)
    assert (error.status, error.code) == (413, code)
