"""Rows of Python values, saved in each format. A workbook takes its sheets by name."""

import csv
import io
import json
import re
import sqlite3
import struct
import zipfile
from datetime import date, datetime, time, timedelta
from itertools import groupby
from xml.sax.saxutils import escape, quoteattr

import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter
import xlwt

from glmserve.cli.query import Query

NUMBER_FORMATS = {
    date: "dd/mm/yyyy",
    datetime: "dd/mm/yyyy hh:mm",
    time: "hh:mm",
    timedelta: "[h]:mm:ss",
}


def cells_of(rows):
    for row, cells in enumerate(rows):
        yield from ((row, column, cell) for column, cell in enumerate(cells) if cell is not None)


def xlsx(sheets, touch=lambda book: None, **options):
    file = io.BytesIO()
    plain = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook(file, plain | options) as book:
        formats = {kind: book.add_format({"num_format": f}) for kind, f in NUMBER_FORMATS.items()}
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row, column, cell in cells_of(rows):
                sheet.write(row, column, cell, formats.get(type(cell)))
        touch(book)
    return file.getvalue()


def serial(cell):
    """A spreadsheet's number for it."""
    if type(cell) is time:
        cell = datetime.combine(date.min, cell) - datetime.min
    elif isinstance(cell, date):
        cell = datetime.fromisoformat(cell.isoformat()) - datetime(1899, 12, 30)
    return cell / timedelta(days=1) if isinstance(cell, timedelta) else cell


def xls(sheets):
    book, file = xlwt.Workbook(), io.BytesIO()
    styles = {kind: xlwt.easyxf(num_format_str=f) for kind, f in NUMBER_FORMATS.items()}
    for name, rows in sheets.items():
        sheet = book.add_sheet(name)
        for row, column, cell in cells_of(rows):
            sheet.write(row, column, serial(cell), styles.get(type(cell), xlwt.Style.default_style))
    book.save(file)
    return file.getvalue()


def zipped(parts):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def unzipped(book):
    with zipfile.ZipFile(io.BytesIO(book)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewritten(book, pattern, replacement, part="content.xml"):
    parts = unzipped(book)
    text, count = re.subn(pattern, replacement, parts[part].decode())
    assert count
    return zipped(parts | {part: text})


def xlsb(sheets, merges=()):
    """No library writes it, so these are the records of [MS-XLSB] that a table needs.

    A merge is its first and last row and its first and last column, from 0.
    """
    shared = {}

    def record(kind, body=b""):
        def varying(n):
            return bytes([n]) if n < 128 else bytes([n % 128 + 128]) + varying(n // 128)

        return varying(kind) + varying(len(body)) + body

    def text(value):
        encoded = value.encode("utf-16-le")
        return struct.pack("<I", len(encoded) // 2) + encoded

    def cell_record(column, cell):
        style = [*NUMBER_FORMATS].index(type(cell)) + 1 if type(cell) in NUMBER_FORMATS else 0
        place = struct.pack("<II", column, style)
        if type(cell) is str and column % 2:
            return record(7, place + struct.pack("<I", shared.setdefault(cell, len(shared))))
        if type(cell) is str:
            return record(6, place + text(cell))
        if type(cell) is bool:
            return record(4, place + bytes([cell]))
        return record(5, place + struct.pack("<d", serial(cell)))

    def relations(kind, targets):
        space = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
        links = (
            f'<Relationship Id="r{at}" Type="{space}/{kind}" Target="{target}"/>'
            for at, target in enumerate(targets)
        )
        return f"<Relationships>{''.join(links)}</Relationships>"

    paths = [f"worksheets/sheet{at}.bin" for at in range(len(sheets))]
    tabs = (struct.pack("<II", 0, at) + text(f"r{at}") + text(n) for at, n in enumerate(sheets))
    styles = (record(47, struct.pack("<HH12x", 0, format)) for format in (0, 14, 22, 20, 46))
    parts = {
        "_rels/.rels": relations("officeDocument", ["xl/workbook.bin"]),
        "xl/_rels/workbook.bin.rels": relations("worksheet", paths),
        "xl/workbook.bin": b"".join(
            [*(record(156, tab) for tab in tabs), *map(record, (144, 132))]
        ),
        "xl/styles.bin": b"".join([record(617, struct.pack("<I", 5)), *styles, record(618)]),
    }
    merged = [record(176, struct.pack("<4I", *merge)) for merge in merges]
    merged = merged and [record(177, struct.pack("<I", len(merged))), *merged, record(178)]
    for path, rows in zip(paths, sheets.values(), strict=True):
        cells = (
            record(0, struct.pack("<I13x", row)) + b"".join(cell_record(*one[1:]) for one in own)
            for row, own in groupby(cells_of(rows), lambda one: one[0])
        )
        opening = record(129) + record(148, bytes(16)) + record(145)
        parts[f"xl/{path}"] = b"".join([opening, *cells, record(146), *merged, record(130)])
    texts = (record(19, b"\0" + text(one)) for one in shared)
    opening = record(159, struct.pack("<II", len(shared), len(shared)))
    parts["xl/sharedStrings.bin"] = b"".join([opening, *texts, record(160)])
    return zipped(parts)


def ods(sheets):
    def typed(cell):
        if type(cell) is bool:
            return "boolean", "boolean-value", str(cell).lower()
        if isinstance(cell, date):
            return "date", "date-value", cell.isoformat()
        if isinstance(cell, time | timedelta):
            seconds = round(serial(cell) * 86_400)
            return (
                "time",
                "time-value",
                f"PT{seconds // 3600:02}H{seconds // 60 % 60:02}M{seconds % 60:02}S",
            )
        return "float", "value", repr(cell)

    def cell_xml(cell):
        if cell is None:
            return "<table:table-cell/>"
        if type(cell) is str:
            lines = "".join(f"<text:p>{escape(line)}</text:p>" for line in cell.split("\n"))
            return f'<table:table-cell office:value-type="string">{lines}</table:table-cell>'
        return '<table:table-cell office:value-type="{}" office:{}="{}"/>'.format(*typed(cell))

    def rows_xml(rows):
        lines = ("".join(map(cell_xml, row or [None])) for row in rows)
        return "".join(f"<table:table-row>{line}</table:table-row>" for line in lines)

    return ods_of({name: rows_xml(rows) for name, rows in sheets.items()})


def ods_of(sheets, manifest=""):
    tables = "".join(
        f"<table:table table:name={quoteattr(name)}>{xml}</table:table>"
        for name, xml in sheets.items()
    )
    body = f"<office:body><office:spreadsheet>{tables}</office:spreadsheet></office:body>"
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": f"<manifest:manifest>{manifest}</manifest:manifest>",
            "content.xml": f"<office:document-content {spaces}>{body}</office:document-content>",
        }
    )


def parquet(columns, **options):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, **options)
    return file.getvalue()


def arrow(columns, new=pa.ipc.new_file, compression=None, rows=None):
    table, file = pa.table(columns), io.BytesIO()
    with new(file, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
        writer.write_table(table, rows)
    return file.getvalue()


def rows_of(columns):
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def records_of(columns):
    names, *rows = rows_of(columns)
    return [dict(zip(names, row, strict=True)) for row in rows]


def csv_of(columns):
    file = io.StringIO()
    csv.writer(file).writerows(rows_of(columns))
    return file.getvalue().encode()


def json_lines(columns):
    """Without the keys of gaps, but for the first record's."""
    first, *others = records_of(columns)
    others = [{key: cell for key, cell in one.items() if cell is not None} for one in others]
    return "".join(json.dumps(one, default=str) + "\n" for one in [first, *others]).encode()


def database(path, columns):
    """Its URL. The table is `t`."""
    names, *rows = rows_of(columns)
    rows = [[str(cell) if type(cell) in NUMBER_FORMATS else cell for cell in row] for row in rows]
    connection = sqlite3.connect(path)
    with connection:
        connection.execute(f"CREATE TABLE t ({', '.join(map(json.dumps, names))})")
        connection.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(names))})", rows)
    connection.close()
    return f"sqlite:///{path}"


def query(url, sql="SELECT * FROM t"):
    with Query(sql, url).lines() as lines:
        return b"".join(lines)


WORKBOOKS = {"xlsx": xlsx, "xlsb": xlsb, "xls": xls, "ods": ods}
SAVERS = {
    "csv": csv_of,
    **{
        name: lambda columns, save=save: save({"Sheet1": rows_of(columns)})
        for name, save in WORKBOOKS.items()
    },
    "xlsx of 1904": lambda columns: xlsx({"Sheet1": rows_of(columns)}, date_1904=True),
    "json": lambda columns: json.dumps(records_of(columns), default=str, indent=1).encode(),
    "json lines": json_lines,
    "parquet": parquet,
    "feather": lambda columns: arrow(columns, compression="lz4"),
    "arrow stream": lambda columns: arrow(columns, pa.ipc.new_stream, rows=7),
}
