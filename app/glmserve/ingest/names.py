"""The names of a file's columns, and the reading options that name one."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import cast

from glmserve.errors import InvalidInput
from glmserve.json_types import ColumnType, ValueFormat
from glmserve.model.cells import Mark, composed
from glmserve.model.inputs import match_columns
from glmserve.schemas.dataset import ReadOptions
from glmserve.schemas.precedent import KnownColumn, Precedent
from glmserve.wording import listed, quoted

_NOTATIONS = ("unit", "odd_units", "fractions", "scales", "bounds", "flags")


def tidy_name(name: str) -> str:
    """Trimmed, and the same whichever line ends the file has."""
    return composed(name).replace("\r\n", "\n").replace("\r", "\n")


def column_names(header: Sequence[str]) -> list[str]:
    """A column without a name is called after its position: column_1."""
    repeated = [name for name, uses in Counter(header).items() if name and uses > 1]
    if repeated:
        raise InvalidInput(
            "repeated_name",
            f"More than one column is named {listed(repeated)}. Give each its own name; if that "
            "line holds no names, set header_row to the line that does, or to 0 for none.",
            field="header_row",
        )
    taken = set(header)
    names = list(header)
    for at in (at for at, name in enumerate(header) if not name):
        names[at] = f"column_{at + 1}"
        while names[at] in taken:
            names[at] += "_"
    return names


class Overrides:
    def __init__(
        self, options: ReadOptions, names: Sequence[str], precedent: Precedent | None = None
    ) -> None:
        self.options = options
        self.types = {
            name: cast(ColumnType, type)
            for name, type in _pairs("column_type", options.column_type, names)
        }
        self.stated_types = set(self.types)
        """The columns whose type this file's own options give."""
        self._tokens: dict[str, list[str]] = {}
        for name, token in _pairs("column_missing", options.column_missing, names):
            self._tokens.setdefault(name, []).append(token)
        self._formats: dict[tuple[object, ...], ValueFormat] = {}
        self._distinct: dict[str, ValueFormat] = {}
        self.earlier = precedent.options if precedent else ReadOptions()
        self.known: dict[str, KnownColumn] = {}
        """The columns that an earlier file had, unless the options give them another type."""
        self.unused: set[str] = set()
        """Those of them that the earlier model did without."""
        if precedent:
            self._follow(precedent, names)

    def _follow(self, precedent: Precedent, names: Sequence[str]) -> None:
        columns, stated = precedent.by_name(), set(self.earlier.column_type)
        self.unused.update(match_columns(names, precedent.unused).values())
        for earlier, name in match_columns(names, columns).items():
            type, format = known = columns[earlier]
            own = {*self.options.missing_token, *self._tokens.get(name, ())}
            if tokens := [token for token in format.missing_tokens if token not in own]:
                self._tokens.setdefault(name, []).extend(tokens)
            if type and self.types.get(name, type) == type:
                self.known[name] = known
                if f"{earlier}:{type}" in stated:
                    self.types[name] = type

    def format(self, name: str, decimal: Mark = ".") -> ValueFormat:
        """An uploaded column's, before its cells are looked at. Equal formats are one object."""
        key = (decimal, *self._tokens.get(name, ()))
        if key not in self._formats:
            self._formats[key] = self.added_to(name, ValueFormat(version=2, decimal=decimal))
        known = self.known.get(name)
        if known and known.type == "number" and known.format.version > 1:
            notations = {field: getattr(known.format, field) for field in _NOTATIONS}
            return self._formats[key].model_copy(update=notations)
        return self._formats[key]

    def added_to(self, name: str, format: ValueFormat, **fields: object) -> ValueFormat:
        """With the options' missing tokens, and these fields changed. Equal ones are one object."""
        tokens = [*self.options.missing_token, *self._tokens.get(name, ()), *format.missing_tokens]
        changed = format.model_copy(update={"missing_tokens": tokens, **fields})
        return self._distinct.setdefault(repr(vars(changed)), changed)


def _pairs(
    option: str, entries: Sequence[str], names: Collection[str]
) -> Iterator[tuple[str, str]]:
    known = set(names) if entries else set()
    for entry in entries:
        name, _, value = entry.rpartition(":")
        if tidy_name(name) not in known:
            raise InvalidInput(
                "unknown_column",
                f"{option} names {quoted(name)}, but the columns are {listed(list(names), 20)}.",
            )
        yield tidy_name(name), value
