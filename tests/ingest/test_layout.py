import pytest

ROWS = "Lyon,1.5,10\nOslo,2.5,20\nRiga,3.5,35\nLyon,4.5,40\n"
CLEAN = "town,area,price\n" + ROWS
VALUES = {
    "town": ["Lyon", "Oslo", "Riga", "Lyon"],
    "area": [1.5, 2.5, 3.5, 4.5],
    "price": [10, 20, 35, 40],
}
SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned spaces": CLEAN.replace(",", "   "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "bom": "\ufeff" + CLEAN,
    "bom before a quote": '\ufeff"town",area,price\n' + ROWS,
    "sep line": "\ufeffsep=;\n" + CLEAN.replace(",", ";"),
    "title": "Prices\n" + CLEAN,
    "padded titles": "Prices,,\n,,\nSpring,,\n" + CLEAN,
    "title with commas": "Prices, by town, by area, 2024\n\n" + CLEAN,
    "export details": "Exported,2024-01-05\nRows,4\n\n" + CLEAN,
    "comment as wide as the table": "# towns, areas, prices\n" + CLEAN,
    "group names": "Place,Home,\n" + CLEAN,
    "leading empty lines": "\n \n" + CLEAN,
    "units": "town,area,price\n,m²,EUR\n" + ROWS,
    "bracketed units": "town,area,price\n(name),(acres),(crowns)\n" + ROWS,
    "rule": "town,area,price\n---,---,---\n" + ROWS,
    "totals": CLEAN + "Total,12,105\n",
    "short totals": CLEAN + "\nGrand total,105\n",
    "unlabelled totals": CLEAN + ",12,105\n",
    "footnote": CLEAN + "\nSource: land registry\n",
    "code fence": "```csv\n" + CLEAN + "```\n",
    "empty rows": CLEAN.replace("Oslo", ",,\n\n  \nOslo") + ",,\n,,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "separator ends every row": CLEAN.replace("\n", ",\n"),
    "separator ends data rows": "town,area,price\n" + ROWS.replace("\n", ",\n"),
    "separator ends the header": "town,area,price,\n" + ROWS,
    "separator ends one row": CLEAN.replace("35\n", "35,\n"),
    "padded": CLEAN.replace(",", " ,  "),
    "padded quotes": '"' + CLEAN.rstrip().replace(",", '", "').replace("\n", '"\n"') + '"',
    "header again": CLEAN.replace("Riga", "town,area,price\nRiga"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_every_layout_gives_the_clean_table(files, text):
    assert files.read(text).values == VALUES


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("title", "title_rows"),
        ("units", "units_row"),
        ("totals", "totals_row"),
        ("unlabelled totals", "totals_row"),
        ("footnote", "footnotes"),
        ("empty rows", "empty_rows"),
        ("header again", "repeated_header"),
    ],
)
def test_what_is_left_out_is_reported(files, name, code):
    assert list(files.read(SAVED[name]).warnings) == [code]


def test_reading_says_how(files):
    reading = files.read("Prices\n\n" + SAVED["decimal commas"]).reading
    assert (reading.separator, reading.decimal, reading.header_row) == (";", ",", 3)
    assert not files.read(CLEAN).warnings


def test_options_override_each_decision(files):
    assert files.read(SAVED["totals"], totals_row=False).values["town"][-1] == "Total"
    assert files.read(CLEAN, totals_row=True).facts.rows == 3
    assert files.read(SAVED["units"], units_row=False).facts.rows == 5
    assert files.read(CLEAN, units_row=True).values["price"] == [20, 35, 40]
    assert files.read(CLEAN, header_row=0).facts.rows == 5
    assert list(files.read("1,2\n3,4\n5,6\n", header_row=1).values) == ["1", "2"]
    assert files.read('a "b\nc,d\n' + CLEAN, header_row=3).values == VALUES
    assert files.read(CLEAN.replace(",", "~"), separator="~").values == VALUES
    assert files.read(SAVED["tabs"], separator="tab").values == VALUES


@pytest.mark.parametrize(
    "text", [ROWS, "1,2,3\n4,5,6\n7,8,9\n", "a,x\nb,y\na,y\nb,x\n", "1,,\n2,3,4\n5,6,7\n"]
)
def test_a_file_without_a_header_keeps_its_first_row(files, text):
    read = files.read(text)
    assert read.facts.rows == text.count("\n")
    assert next(iter(read.values)) == "column_1"
    assert read.reading.header_row == 0 and "no_header" in read.warnings


@pytest.mark.parametrize(
    "text",
    [
        "land,2019,2020\nPeru,1.5,2.5\nChad,3.5,4.5\n",
        "0,1,2\n5,3,8\n1,9,4\n",
        "name,colour\nAnn,red\nBob,red\n",
        "land,2020-01-31,2020-02-29\nPeru,1,2\nChad,3,4\n",
        "name,age\nAnn,unknown\nBob,31\nCy,45\nDi,22\nEd,60\n",
    ],
)
def test_unusual_headers_are_headers(files, text):
    read = files.read(text)
    assert list(read.values) == text.splitlines()[0].split(",")
    assert read.facts.rows == text.count("\n") - 1


def test_export_details_above_two_columns(files):
    read = files.read("Exported,2024-01-05\nUser,admin\n\nx,y\n1,2\n3,4\n5,6\n")
    assert read.values == {"x": [1, 3, 5], "y": [2, 4, 6]}


def test_an_unnamed_column_is_named_after_its_position(files):
    assert files.read(",a\nx,1\ny,2\n").values == {"column_1": ["x", "y"], "a": [1, 2]}
    assert list(files.read(",column_1\nx,1\ny,2\n").values) == ["column_1_", "column_1"]


@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_a_header_written_by_r_is_one_name_short(files, separator):
    text = '"a","b"\n"1",5,7\n"2",6,9\n'.replace(",", separator)
    assert files.read(text).values == {"column_1": [1, 2], "a": [5, 6], "b": [7, 9]}


def test_quotes_hold_separators_and_line_breaks(files):
    read = files.read('"long\nname",b\n"x;y;z,\n\nTotal",1\n"say ""hi""",2\n5\'11",3\n')
    assert read.values == {"long\nname": ["x;y;z,\n\nTotal", 'say "hi"', "5'11\""], "b": [1, 2, 3]}


def test_separators_inside_values_are_not_taken_for_the_files(files):
    assert files.read("tags,n\na|b,1\nc|d,2\n").values["tags"] == ["a|b", "c|d"]
    assert files.read("1,5;2,5\n3,5;4,25\n").values["column_2"] == [2.5, 4.25]
    assert files.read("price\n1,5\n2,25\n").values == {"price": [1.5, 2.25]}
    assert files.read("full name\nAnn Lee\nBo Ek\n").values == {"full name": ["Ann Lee", "Bo Ek"]}


def test_a_firm_named_total_is_data(files):
    assert files.read("firm,price\nShell,5\nEni,7\nTotal,6\n").facts.rows == 3


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", 3),
        ("a,b,c\n1,2,3\n4,5,6,7\n", 3),
        ("a,b,c\n1,2\n3,4\n5,6\n", 2),
        ("a,b\n7,2,5\n3,4,5\n9,1,5\n", 2),
        ("a,b\nx,y,z\nx,v,w\n", 2),
        ("a,b,c\n1,2,3\n4,5,6\n7", 4),
        ("a,b\n1,2,\n3,4,\n5,6,7\n", 4),
        ('Title\n\na,b\n"x\ny",1\n\nz,2\nw,3\n4\nv,5\n', 9),
        ("a,b\n" + "1,2\n" * 5000 + "1,2,3\n1,2\n", 5002),
    ],
    ids=range(9),
)
def test_a_ragged_line_is_refused_with_its_number(files, text, line):
    error = files.refusal(text)
    assert error.code == "ragged_line" and f"Line {line} " in error.detail


@pytest.mark.parametrize("rest", ["3,c\n4,d\n", '3,"c\n4,d\n'])
def test_an_open_quote_never_swallows_rows(files, rest):
    error = files.refusal('n,word\n1,a\n2,"b\n' + rest)
    assert error.code == "unclosed_quote" and "line 3" in error.detail


@pytest.mark.parametrize(
    ("text", "options", "code", "mention"),
    [
        ("", {}, "empty_file", "empty"),
        ("\ufeff \n,,\n", {}, "empty_file", "empty"),
        ("a,b\n", {}, "no_rows", "no rows"),
        ("a,price, price\n1,2,2\n", {}, "repeated_name", "'price'"),
        (CLEAN, {"header_row": 9}, "invalid_option", "header_row"),
        (CLEAN, {"separator": "::"}, "invalid_option", "separator"),
        (CLEAN, {"column_type": ["size:date"]}, "unknown_column", "'size'"),
        (CLEAN, {"column_type": ["town:number"]}, "invalid_option", "'Lyon'"),
    ],
)
def test_refusals_name_the_cause(files, text, options, code, mention):
    error = files.refusal(text, **options)
    assert (error.status, error.code) == (422, code) and mention in error.detail
