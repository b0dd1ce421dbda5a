"""Writes large workbooks in seconds, by joining their XML in Arrow."""

import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_LINK = f'<Relationship Id="{{0}}" Type="{_OFFICE}/{{0}}" Target="{{1}}"/>'
_XLSX_PARTS = {
    "_rels/.rels": "<Relationships>"
    + _LINK.format("officeDocument", "xl/workbook.xml")
    + "</Relationships>",
    "xl/_rels/workbook.xml.rels": "<Relationships>"
    + _LINK.format("worksheet", "worksheets/sheet1.xml")
    + _LINK.format("sharedStrings", "sharedStrings.xml")
    + "</Relationships>",
    "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_OFFICE}"><sheets>'
    '<sheet name="Data" sheetId="1" r:id="worksheet"/></sheets></workbook>',
}
_ODS_SPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for name in ("office", "table", "text")
)


def write_workbook(path: Path, tables: Iterable[pa.Table]) -> None:
    """An xlsx or ods file, by its name. No text may hold a character that XML escapes."""
    rest = iter(tables)
    first = next(rest)
    header = pa.table({name: [name] for name in first.column_names})
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        (_xlsx if path.suffix == ".xlsx" else _ods)(archive, chain([header, first], rest))


def _xlsx(archive: ZipFile, tables: Iterator[pa.Table]) -> None:
    """With every text shared, as Excel has them."""
    for name, content in _XLSX_PARTS.items():
        archive.writestr(name, content)
    rows = shared = 0
    with tempfile.TemporaryFile() as texts:
        with archive.open("xl/worksheets/sheet1.xml", "w") as sheet:
            sheet.write(f"<worksheet {_MAIN}><sheetData>".encode())
            for table in tables:
                numbers, cells = _counted(rows + 1, len(table)), []
                for at, column in enumerate(table.columns):
                    kind, values = "", column.cast(pa.string())
                    if column.type == pa.string():
                        _write(texts, "<si><t>", column, "</t></si>")
                        kind, values = ' t="s"', _counted(shared, len(table))
                        shared += len(table)
                    cells += [f'<c r="{_letters(at)}', numbers, f'"{kind}><v>', values, "</v></c>"]
                _write(sheet, '<row r="', numbers, '">', *cells, "</row>")
                rows += len(table)
            sheet.write(b"</sheetData></worksheet>")
        texts.seek(0)
        with archive.open("xl/sharedStrings.xml", "w") as part:
            part.write(f'<sst {_MAIN} uniqueCount="{shared}">'.encode())
            part.writelines(iter(lambda: texts.read(1 << 20), b""))
            part.write(b"</sst>")


def _ods(archive: ZipFile, tables: Iterator[pa.Table]) -> None:
    archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
    archive.writestr("META-INF/manifest.xml", "<manifest:manifest></manifest:manifest>")
    with archive.open("content.xml", "w") as part:
        part.write(f"<office:document-content {_ODS_SPACES}><office:body>".encode())
        part.write(b'<office:spreadsheet><table:table table:name="Data">')
        for table in tables:
            cells = []
            for column in table.columns:
                text = column.cast(pa.string())
                cells.append("<table:table-cell office:value-type=")
                is_text = column.type == pa.string()
                cells += ['"string"'] if is_text else ['"float" office:value="', text, '"']
                cells += ["><text:p>", text, "</text:p></table:table-cell>"]
            _write(part, "<table:table-row>", *cells, "</table:table-row>")
        part.write(b"</table:table></office:spreadsheet></office:body></office:document-content>")


def _write(file: IO[bytes], *pieces: str | pa.Array | pa.ChunkedArray) -> None:
    file.write("".join(pc.binary_join_element_wise(*pieces, "").to_pylist()).encode())


def _counted(first: int, count: int) -> pa.Array:
    return pa.array(np.arange(first, first + count)).cast(pa.string())


def _letters(at: int) -> str:
    return (_letters(at // 26 - 1) if at >= 26 else "") + chr(ord("A") + at % 26)
