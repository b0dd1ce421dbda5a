"""A model in the form that is stored: one JSON text for each of its parts."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, TypeAlias

import msgspec
from pydantic import BaseModel

from glmserve.json_types import ValueFormat
from glmserve.model.factors import Lookup
from glmserve.model.inputs import Input
from glmserve.model.predictor import Predictor
from glmserve.model.terms import Term
from glmserve.schemas.dataset import Reading
from glmserve.schemas.model import TrainedModel
from glmserve.schemas.precedent import Precedent
from glmserve.schemas.registry import LEARNED_PENALTY, ModelOutline

DocumentKind: TypeAlias = Literal[
    "facts",
    "predictor",
    "sketch",
    "history",
    "path",
    "cv",
    "inference",
    "evidence",
    "fingerprint",
    "split_predictor",
    "distributions",
]

# Python leaves room for more attributes in a class's first objects.
_OBJECTS_UNTIL_SNUG = 32


def to_json(document: BaseModel) -> bytes:
    return document.__pydantic_serializer__.to_json(document)


def read_predictor(document: bytes) -> Predictor:
    """A term at a time. For a wide model, a single call would hold the GIL for seconds."""
    fields = msgspec.json.decode(document, type=dict[str, msgspec.Raw])
    outputs = msgspec.json.decode(fields["outputs"], type=list[dict[str, msgspec.Raw]])
    predictor = _with_inputs(fields | {"outputs": [{**one, "terms": ()} for one in outputs]})
    keys: dict[str, Any] = {entry.name: entry.levels for entry in predictor.inputs}
    for output, stored in zip(predictor.outputs, outputs, strict=True):
        for text in msgspec.json.decode(stored["terms"], type=list[msgspec.Raw]):
            output.terms.append(term := Term.model_validate_json(bytes(text)))
            _slim(term, *term.factors)
            # Each class lists a column's keys again. One list serves them all.
            for lookup in (one for one in term.factors if isinstance(one, Lookup)):
                if lookup.keys == keys.get(lookup.column):
                    lookup.keys = keys[lookup.column]
                keys[lookup.column] = lookup.keys
    return predictor


def _with_inputs(fields: dict[str, Any]) -> Predictor:
    """Inputs that are written alike share one format, which is larger than the rest of them."""
    predictor = Predictor.model_validate_json(msgspec.json.encode(fields | {"inputs": ()}))
    formats: dict[str, ValueFormat] = {}
    for text in msgspec.json.decode(fields["inputs"], type=list[msgspec.Raw]):
        predictor.inputs.append(entry := Input.model_validate_json(bytes(text)))
        entry.format = formats.setdefault(repr(vars(entry.format)), entry.format)
        _slim(entry)
    return predictor


def _slim(*parts: BaseModel) -> None:
    """Pydantic gives each object the set of its given fields, and its own copy of their names.

    That is two thirds of its memory.
    """
    for part in parts:
        names, blank = _shared_by(type(part))
        (fields := blank.copy()).update(vars(part))
        object.__setattr__(part, "__dict__", fields)
        object.__setattr__(part, "__pydantic_fields_set__", names)


@cache
def _shared_by(kind: type[BaseModel]) -> tuple[set[str], dict[str, Any]]:
    """The dictionaries of a plain class's objects share their keys, and so do copies of them."""
    plain = type(kind.__name__, (), {})
    for _ in range(_OBJECTS_UNTIL_SNUG):
        blank = plain()
        for name in kind.model_fields:
            setattr(blank, name, None)
    return set(kind.model_fields), vars(blank)


def reading_of(dataset: bytes) -> Reading:
    """From a dataset's JSON, whose columns may be a hundred thousand."""
    fields = msgspec.json.decode(dataset, type=dict[str, msgspec.Raw])
    return Reading.model_validate_json(bytes(fields["reading"]))


def read_signature(document: bytes) -> Predictor:
    """A predictor without its terms: what it takes, and what it answers."""
    fields = msgspec.json.decode(document, type=dict[str, msgspec.Raw])
    bare = {"outputs": [{"intercept": 0, "terms": ()}], "residuals": None, "by_total": None}
    return _with_inputs(fields | bare)


def read_precedent(facts: bytes) -> Precedent | None:
    """From a model's facts, which have several entries for each of its columns."""
    spec = msgspec.json.decode(facts, type=dict[str, msgspec.Raw])["spec"]
    found = msgspec.json.decode(spec, type=dict[str, msgspec.Raw]).get("precedent", b"null")
    return None if bytes(found) == b"null" else Precedent.model_validate_json(bytes(found))


@dataclass(frozen=True, slots=True)
class ModelDocuments:
    """Made in the training process, so that the server never parses or writes a large model."""

    name: str | None
    dataset_id: str | None
    outline: bytes
    parts: dict[str, bytes]

    @classmethod
    def of_trained(cls, model: TrainedModel) -> "ModelDocuments":
        facts, spec = model.facts, model.facts.spec
        outline = ModelOutline(
            target=model.predictor.target,
            family=facts.family,
            total_column=facts.total_column,
            dataset=spec.dataset,
            penalty=spec.penalty.kind if facts.terms is None else LEARNED_PENALTY,
            lambda_=facts.lambda_,
            l1_ratio=facts.l1_ratio,
            test=facts.metrics.test,
            history_steps=len(model.history.step),
        )
        parts = {kind: to_json(part) for kind, part in model if part is not None}
        return cls(spec.name, spec.dataset, to_json(outline), parts)

    @classmethod
    def of_imported(cls, predictor: Predictor, name: str | None) -> "ModelDocuments":
        outline = ModelOutline(
            target=predictor.target,
            family=predictor.family,
            total_column=predictor.total_column,
            imported=True,
        )
        return cls(name, None, to_json(outline), {"predictor": to_json(predictor)})
