"""A flag for each field of a pydantic class, with the field's own type, default and help."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property, reduce
from pkgutil import resolve_name
from typing import Any

import click
from click.core import ParameterSource

from glmserve.cli.terminal import Json
from glmserve.json_schema import alternatives, inlined_schema

KeyPath = tuple[str, ...]
_PLAIN_TYPES = {"integer": click.INT, "number": click.FLOAT, "string": click.STRING}
_SHORT_NAMES: dict[KeyPath, KeyPath] = {("features", "monotone"): ("monotone",)}


class JsonValue(click.ParamType[Json]):
    name = "json"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> Json:
        for parse in (json.loads, float):  # float, because JSON has no `.5`
            with suppress(ValueError, RecursionError):
                return parse(value)
        raise click.BadParameter(f"{value!r} is not JSON.", ctx, param)


class Choices(click.ParamType[Json]):
    """A choice for each of some columns, as `age=increasing` or as a JSON object."""

    def __init__(self, choices: Sequence[str]) -> None:
        self.choices, self.name = choices, f"COLUMN={'|'.join(choices)}"

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> Json:
        column, _, choice = value.rpartition("=")
        if column and choice in self.choices:
            return {column: choice}
        with suppress(ValueError, RecursionError):
            if isinstance(given := json.loads(value), dict):
                return given
        raise click.BadParameter(f"Write {value!r} as {self.name}.", ctx, param)


class FieldFlag(click.Option):
    """Named by the field's path: `--cv.folds` sets `{"cv": {"folds": ...}}`."""

    def __init__(self, path: KeyPath, field: Json, short_name: KeyPath | None) -> None:
        self.path = path
        names = [f"--{_spelled(keys)}" for keys in (short_name, path) if keys]
        forms = alternatives(field)
        if {form.get("type") for form in forms} == {"boolean"}:
            names = [f"{name}/--no-{name[2:]}" for name in names]
            behaviour: dict[str, Any] = {"default": None}
        else:
            behaviour = _value_behaviour(forms)
        notes = [field.get("description", "")]
        if behaviour.get("multiple"):
            notes.append("Repeatable.")
        if field.get("default") not in (None, [], {}):
            notes.append(f"[default: {json.dumps(field['default']).strip(chr(34))}]")
        super().__init__([*names, "__".join(path)], help=" ".join(notes).strip(), **behaviour)

    def field_value(self, given: Any) -> Json:
        if isinstance(self.type, Choices):
            return reduce(merged, given)
        return list(given) if self.multiple else given


@dataclass(frozen=True)
class Fields:
    """A pydantic class, named by its import path so that other commands don't wait for it."""

    title: str
    import_path: str
    leave_out: tuple[str, ...] = ()
    """Names, or patterns such as `max_*`."""

    @cached_property
    def flags(self) -> list[FieldFlag]:
        schema = inlined_schema(resolve_name(self.import_path))
        return [
            flag
            for flag in _walk(schema["properties"], ())
            if not any(fnmatch(flag.path[0], pattern) for pattern in self.leave_out)
        ]

    def collect(self, ctx: click.Context) -> Json:
        """Take these flags out of a command's values, as a document of those that were given."""
        document: Json = {}
        for flag in self.flags:
            value = ctx.params.pop(str(flag.name))
            if ctx.get_parameter_source(str(flag.name)) is ParameterSource.COMMANDLINE:
                section = document
                for key in flag.path[:-1]:
                    section = section.setdefault(key, {})
                section[flag.path[-1]] = flag.field_value(value)
        return document


class FlagsCommand(click.Command):
    """Each entry of `documents` adds a class's flags, and passes them on as one argument."""

    def __init__(self, *, documents: Mapping[str, Fields], **options: Any) -> None:
        super().__init__(**options)
        self._documents = documents

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        generated = (flag for fields in self._documents.values() for flag in fields.flags)
        return [*super().get_params(ctx), *generated]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, Sequence[click.Parameter]] = {"Options": super().get_params(ctx)}
        sections |= {fields.title: fields.flags for fields in self._documents.values()}
        for title, flags in sections.items():
            with formatter.section(title):
                records = (f.get_help_record(ctx) for f in flags if isinstance(f, click.Option))
                formatter.write_dl([record for record in records if record])

    def invoke(self, ctx: click.Context) -> Any:
        for argument, fields in self._documents.items():
            ctx.params[argument] = fields.collect(ctx)
        return super().invoke(ctx)


def merged(base: Json, overrides: Json) -> Json:
    if not (isinstance(base, dict) and isinstance(overrides, dict)):
        return overrides
    return base | {key: merged(base.get(key), value) for key, value in overrides.items()}


def _walk(fields: Json, path: KeyPath) -> Iterator[FieldFlag]:
    for position, (key, field) in enumerate(fields.items()):
        first = alternatives(field)[0]
        if "properties" in first:
            yield from _walk(first["properties"], (*path, key))
        # A secret gets no flag: other users can read a command line.
        elif not first.get("items", first).get("writeOnly"):
            # A section that opens with a choice is known by it: `--penalty lasso`.
            leads = bool(path) and position == 0 and "enum" in first
            yield FieldFlag((*path, key), field, path if leads else _SHORT_NAMES.get((*path, key)))


def _value_behaviour(forms: list[Json]) -> dict[str, Any]:
    first = forms[0]
    if all("enum" in form or "const" in form for form in forms):
        choices = [value for form in forms for value in form.get("enum") or [form["const"]]]
        return {"type": click.Choice(choices)}
    if any(form.get("type") == "string" for form in forms):
        return {"type": click.STRING, "metavar": "PATH" if first.get("format") == "path" else None}
    if len(forms) == 1 and first.get("type") in _PLAIN_TYPES:
        return {"type": _PLAIN_TYPES[first["type"]]}
    if len(forms) == 1 and first.get("items", {}).get("type") in _PLAIN_TYPES:
        return {"type": _PLAIN_TYPES[first["items"]["type"]], "multiple": True}
    if isinstance(entry := first.get("additionalProperties"), dict) and "enum" in entry:
        return {"type": Choices(entry["enum"]), "multiple": True}
    return {"type": JsonValue()}


def _spelled(path: KeyPath) -> str:
    return ".".join(path).replace("_", "-")
