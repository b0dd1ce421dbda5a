"""Form fields derived from a pydantic class, so that a new option needs no change to a page."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from pydantic import BaseModel

from glmserve.json_schema import Schema, alternatives, inlined_schema
from glmserve.schemas.spec import Spec
from glmserve.web.wording import words

# static/fields.js has a parser for each.
Kind: TypeAlias = Literal[
    "text", "label", "number", "numbers", "choice", "column", "columns", "lines", "json"
]
# Left out, these don't simply have their default: giving even that value changes the model.
_SIGNIFICANT = ("penalty.kind", "solver.kind", "features.scale", "cv.folds")
# Where the key alone would say too little, or the same as another key.
_LABELS = {
    "features.include": "Use only these columns",
    "features.exclude": "Columns to leave out",
    "features.keep": "Columns to keep",
    "features.pca": "PCA",
    "target_transform.function": "Transform",
    "split.test_column.column": "Test column",
    "split.test_column.value": "Its value in test rows",
    "split.seed": "Seed of the split",
    "cv.rule": "Selection rule",
    "cv.seed": "Seed of the folds",
    "threshold.rule": "Threshold rule",
    "threshold.value": "Threshold",
    "penalty.kind": "Penalty",
    "solver.kind": "Solver",
}


@dataclass(frozen=True)
class FormField:
    path: str
    label: str
    help: str
    kind: Kind
    placeholder: str = ""
    """What an empty field means."""
    example: str = ""
    """The shape of a value that is more than a word or a number."""
    choices: tuple[tuple[str, str], ...] = ()
    """Each as (JSON, words), without the default."""


def field_groups(
    model: type[BaseModel], skip: Collection[str] = (), leading: Sequence[str] = ()
) -> dict[str, list[FormField]]:
    """A group for each nested class. The group "" holds the class's own fields.

    The fields with the `leading` paths move to a group of that name.
    """
    groups: dict[str, list[FormField]] = {"": []}
    for name, schema in inlined_schema(model)["properties"].items():
        if name not in skip:
            group = name if "properties" in alternatives(schema)[0] else ""
            groups.setdefault(group, []).extend(_fields(name, schema))
    by_path = {field.path: field for group in groups.values() for field in group}
    groups = {name: [f for f in group if f.path not in leading] for name, group in groups.items()}
    return groups | {"leading": [by_path[path] for path in leading]}


def short_spec(spec: Spec) -> dict[str, Any]:
    """Without what would be the same if it were left out."""
    short, whole = spec.model_dump(mode="json", exclude_defaults=True), spec.model_dump()
    short.setdefault("cv", {})["folds"] = spec.cv.folds
    for section, key in (("cv", "folds"), ("features", "expand")):
        rest = {name: value for name, value in short.get(section, {}).items() if name != key}
        if Spec.model_validate(short | {section: rest}).model_dump() == whole:
            short[section] = rest
    return {key: value for key, value in short.items() if value != {}}


def spec_words(spec: Spec) -> str:
    """What a job sets beyond its dataset, target and name."""
    parts = []
    for path, value in values_by_path(
        short_spec(spec.model_copy(update={"precedent": None}))
    ).items():
        if path not in ("dataset", "target", "name") and not isinstance(value, dict):
            text = ", ".join(map(str, value)) if isinstance(value, list) else value
            parts.append(f"{option_name(path)}: {words(text) if path.endswith('kind') else text}")
    return "; ".join(parts)


def option_name(path: str) -> str:
    """Away from its section of the form. A path may go on to the name of a column."""
    section, _, rest = path.partition(".")
    if section == "bounds":
        return f"Bounds: {rest}"
    key, _, column = rest.partition(".")
    return (
        f"{_label(f'{section}.{key}')}: {column}"
        if column and path not in _LABELS
        else _label(path)
    )


def values_by_path(document: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Each value, nested or not, under the path that its field would have."""
    found = {prefix + key: value for key, value in document.items()}
    for key, value in document.items():
        if isinstance(value, dict):
            found |= values_by_path(value, f"{prefix}{key}.")
    return found


def _fields(path: str, schema: Schema) -> Iterator[FormField]:
    options = alternatives(schema)
    if "properties" in options[0]:
        for name, nested in options[0]["properties"].items():
            yield from _fields(f"{path}.{name}", nested)
        return
    default = None if path in _SIGNIFICANT else schema.get("default")
    field = FormField(path, _label(path), schema.get("description", ""), _kind(path, options))
    if field.kind == "choice":
        values = [value for option in options for value in _listed(option) if value != default]
        choices = tuple((json.dumps(value), _words(value)) for value in values)
        yield replace(field, placeholder=_words(default), choices=choices)
    elif field.kind == "json":
        yield replace(field, example=json.dumps(_example(options[0])))
    elif field.kind == "numbers":
        yield replace(field, example="0.1, 0.01, 0.001")
    else:
        yield replace(field, placeholder="" if default in (None, []) else str(default))


def _label(path: str) -> str:
    key = path.split(".", 1)[-1]
    return _LABELS.get(path) or words(key).replace(".", ": ").capitalize()


def _kind(path: str, options: list[Schema]) -> Kind:
    types = {option.get("type") for option in options}
    if all(_listed(option) for option in options):
        return "choice"
    if types <= {"integer", "number"}:
        return "number"
    if types == {"number", "array"}:
        return "numbers"
    if types == {"string"}:
        return "column" if path.endswith("column") else "text"
    if "string" in types:
        return "label"
    if options[0].get("items", {}).get("type") == "string":
        return "columns" if path.startswith("features.") else "lines"
    return "json"


def _listed(option: Schema) -> list[Any]:
    if option.get("type") == "boolean":
        return [True, False]
    return [option["const"]] if "const" in option else list(option.get("enum", []))


def _words(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return {None: "not set", ".": "point", ",": "comma"}.get(value) or words(value)


def _example(schema: Schema) -> object:
    schema = alternatives(schema)[0]
    if "properties" in schema:
        return {name: _example(nested) for name, nested in schema["properties"].items()}
    if schema["type"] == "object":
        return {"column": _example(schema["additionalProperties"])}
    if schema["type"] == "array":
        return [_example(schema["items"])] * schema.get("minItems", 1)
    if schema["type"] == "string":
        return schema.get("enum", ["column"])[0]
    return schema.get("minimum", 0)
