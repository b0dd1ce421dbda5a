"""Pydantic's complaints, put as sentences that name the field and the fix."""

import re
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from glmserve.errors import InvalidInput
from glmserve.schemas.dataset import COLUMN_TOKEN_PATTERN, TYPE_OVERRIDE_PATTERN
from glmserve.schemas.spec import NAME_PATTERN

Document = TypeVar("Document", bound=BaseModel)

FAULTS_SHOWN = 5
# Listing the faults costs memory in proportion to their number.
FAULTS_LISTED = 10_000
# A location also names the branch of a union that was tried, which means nothing to a client.
_UNION_BRANCH = re.compile(r"bool|int|float|str|constrained-\w+|(list|literal)\[.*")
_FORMS = {
    NAME_PATTERN: "up to 64 ASCII letters and digits, with _ . or - after the first",
    TYPE_OVERRIDE_PATTERN: "COLUMN:number, COLUMN:category, COLUMN:date or COLUMN:text",
    COLUMN_TOKEN_PATTERN: "COLUMN:TOKEN, such as weight:-200",
}


def validated(schema: type[Document], document: Any) -> Document:
    try:
        return schema.model_validate(document)
    except ValidationError as error:
        if error.error_count() > FAULTS_LISTED:
            detail = f"The body has {error.error_count():,} faults. /docs shows what it must hold."
            raise InvalidInput("invalid_request", detail) from None
        raise refusal_of(error.errors(include_url=False), schema) from None


def refusal_of(
    faults: Sequence[Mapping[str, Any]], schema: type[BaseModel] | None = None
) -> InvalidInput:
    by_field: dict[str, list[Mapping[str, Any]]] = {}
    for fault in faults:
        steps = (str(step)[:100] for step in fault["loc"])
        if fault["type"] != "extra_forbidden":
            steps = (step for step in steps if not _UNION_BRANCH.fullmatch(step))
        by_field.setdefault(".".join(steps), []).append(fault)
    # Where one branch of a union got as far as an item, the other branches' faults are noise.
    parents = {field.rpartition(".")[0] for field in by_field if field}
    fields = [field for field in by_field if field not in parents]
    sentences = [_describe(field, by_field[field], schema) for field in fields[:FAULTS_SHOWN]]
    if len(fields) > FAULTS_SHOWN:
        sentences.append(f"And {len(fields) - FAULTS_SHOWN} more.")
    return InvalidInput("invalid_request", " ".join(sentences), field=fields[0] or None)


def known_keys_hint(key: str, known: Iterable[str]) -> str:
    known = list(known)
    if close := get_close_matches(key[:100], known, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"The keys here are: {', '.join(known)}." if known else "Leave it out."


def _describe(field: str, faults: list[Mapping[str, Any]], schema: type[BaseModel] | None) -> str:
    fault = faults[0]
    subject = f"'{field}'" if field else "The body"
    match fault["type"]:
        case "missing":
            return f"{subject} is required."
        case "extra_forbidden":
            *location, key = fault["loc"]
            keys = _keys_under(schema, location)
            homes = [f"'{home}'" for home in keys if key in _keys_under(schema, [*location, home])]
            hint = (
                f"It belongs inside {' or '.join(homes)}."
                if homes
                else known_keys_hint(str(key), keys)
            )
            return f"{subject} is not a known key. {hint}"
        case "model_type" | "model_attributes_type":
            keys = _keys_under(schema, fault["loc"])
            hint = f" Its keys are: {', '.join(keys)}." if keys else ""
            return f"{subject} must be a JSON object, not {reprlib.repr(fault['input'])}.{hint}"
        case "string_pattern_mismatch" if form := _FORMS.get(fault["ctx"]["pattern"]):
            return f"{subject} takes {form}; got {reprlib.repr(fault['input'])}."
        case "value_error":
            return f"{subject}: {fault['msg'].removeprefix('Value error, ').rstrip('.')}."
        case _:
            others = (other["msg"].removeprefix("Input should be ") for other in faults[1:])
            wanted = ", or ".join([fault["msg"], *others])
            return f"{subject}: {wanted}; got {reprlib.repr(fault['input'])}."


def _keys_under(schema: type[BaseModel] | None, location: Sequence[int | str]) -> list[str]:
    for step in location:
        if schema and isinstance(step, str):
            field = schema.model_fields.get(step)
            schema = _schema_within(field.annotation) if field else None
    fields = schema.model_fields if schema else {}
    return [field.alias or name for name, field in fields.items()]


def _schema_within(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_schema_within, get_args(annotation))), None)
