"""A model in the form that is stored: one JSON text for each of its parts."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import msgspec
from pydantic import BaseModel

from glmserve.model.factors import Lookup
from glmserve.model.predictor import Predictor
from glmserve.model.terms import Term
from glmserve.schemas.dataset import Reading
from glmserve.schemas.model import TrainedModel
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


def to_json(document: BaseModel) -> bytes:
    return document.__pydantic_serializer__.to_json(document)


def read_predictor(document: bytes) -> Predictor:
    """A term at a time. For a wide model, a single call would hold the GIL for seconds."""
    fields = msgspec.json.decode(document, type=dict[str, msgspec.Raw])
    outputs = msgspec.json.decode(fields["outputs"], type=list[dict[str, msgspec.Raw]])
    bare = {**fields, "outputs": [{**output, "terms": ()} for output in outputs]}
    predictor = Predictor.model_validate_json(msgspec.json.encode(bare))
    keys: dict[str, Any] = {entry.name: entry.levels for entry in predictor.inputs}
    for output, stored in zip(predictor.outputs, outputs, strict=True):
        for text in msgspec.json.decode(stored["terms"], type=list[msgspec.Raw]):
            output.terms.append(term := Term.model_validate_json(bytes(text)))
            # Each class lists a column's keys again. One list serves them all.
            for lookup in (one for one in term.factors if isinstance(one, Lookup)):
                if lookup.keys == keys.get(lookup.column):
                    lookup.keys = keys[lookup.column]
                keys[lookup.column] = lookup.keys
    return predictor


def reading_of(dataset: bytes) -> Reading:
    """From a dataset's JSON, whose columns may be a hundred thousand."""
    fields = msgspec.json.decode(dataset, type=dict[str, msgspec.Raw])
    return Reading.model_validate_json(bytes(fields["reading"]))


def read_signature(document: bytes) -> Predictor:
    """A predictor without its terms: what it takes, and what it answers."""
    fields = msgspec.json.decode(document, type=dict[str, msgspec.Raw])
    bare = {"outputs": [{"intercept": 0, "terms": ()}], "residuals": None, "by_total": None}
    return Predictor.model_validate_json(msgspec.json.encode({**fields, **bare}))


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
