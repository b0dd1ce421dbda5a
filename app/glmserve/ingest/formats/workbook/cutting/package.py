"""The parts of an xlsx or xlsb file, and how they are linked."""

import posixpath
from collections.abc import Iterator, Mapping
from functools import cached_property
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from glmserve.ingest.formats.workbook.cutting.base import LONGEST_ITEM, Irregular, zipped


class Package:
    def __init__(self, archive: ZipFile, ending: str) -> None:
        """`ending` is that of its parts' names: xml or bin."""
        self._archive, self._ending = archive, ending
        self._names = {_key(name): name for name in archive.namelist()}
        main = (key for key in self._names if posixpath.basename(key) == f"workbook.{ending}")
        self._folder = posixpath.dirname(key := min(main, key=lambda key: key[:3] != "xl/"))
        self.main = self._names[key]
        self._links_part = self._part(f"_rels/workbook.{ending}.rels")
        self._links = list(elements(archive, self._links_part, "Relationship"))

    def linked(self, id: str | None) -> str:
        return self._part({one.get("Id"): one.attrib["Target"] for one in self._links}[id])

    def xlsx_sheet(self, name: str) -> str:
        return self.linked(self._sheet_links[name])

    @cached_property
    def _sheet_links(self) -> dict[str | None, str | None]:
        sheets = elements(self._archive, self.main, "sheet")
        return {one.get("name"): attribute(one, "id") for one in reversed(list(sheets))}

    def only(self, kind: str) -> str | None:
        """The part of styles or of sharedStrings, by its link or its usual name."""
        targets = [
            one.attrib["Target"] for one in self._links if one.get("Type", "").endswith(kind)
        ]
        keys = set(map(self._key_of, [*targets, f"{kind}.{self._ending}"])) & self._names.keys()
        if len(keys) > 1:
            raise Irregular
        return self._names[keys.pop()] if keys else None

    @cached_property
    def _common(self) -> dict[str, bytes]:
        roots = map(self._names.get, ("_rels/.rels", "[content_types].xml"))
        names = list(filter(None, [*roots, self.main, self._links_part, self.only("styles")]))
        if sum(self._archive.getinfo(name).file_size for name in names) > LONGEST_ITEM:
            raise Irregular
        return {name: self._archive.read(name) for name in names}

    def run_bytes(self, usual: int) -> int:
        """The library reads the styles again for each piece, so large ones call for long runs."""
        common = sum(map(len, self._common.values()))
        return usual * min(1 + common // (1 << 19), 8)

    def book(self, parts: Mapping[str, bytes]) -> bytes:
        """A workbook of these parts, and those that every sheet needs."""
        return zipped({**self._common, **parts})

    def _part(self, target: str) -> str:
        return self._names[self._key_of(target)]

    def _key_of(self, target: str) -> str:
        key = _key(posixpath.join(self._folder, target))
        return key if key in self._names else _key(target)


def _key(name: str) -> str:
    return posixpath.normpath(name.replace("\\", "/").lower()).lstrip("/")


def elements(archive: ZipFile, part: str, *names: str) -> Iterator[Element]:
    with archive.open(part) as file:
        yield from (element for _, element in iterparse(file) if local_name(element) in names)


def local_name(element: Element) -> str:
    """Without its namespace, in which writers differ."""
    return element.tag.rpartition("}")[2]


def attribute(element: Element, name: str) -> str | None:
    return next((value for key, value in element.items() if key.endswith(f"}}{name}")), None)
