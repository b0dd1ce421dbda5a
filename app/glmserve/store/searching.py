"""Finding rows by words. Case is folded here, as the two databases would each do it their way."""

import unicodedata
from collections.abc import Callable

import sqlalchemy as sa

from glmserve.schemas.registry import ModelOutline
from glmserve.store.schema import datasets

Condition = sa.ColumnElement[bool]


def keywords(*texts: object) -> str:
    """What a row is found and sorted by. PostgreSQL stores no NUL."""
    joined = " ".join(str(text) for text in texts if text is not None).replace("\0", " ")
    return " ".join(unicodedata.normalize("NFKC", joined).casefold().split())


def listed_as(model: ModelOutline, name: str | None, version: int | None) -> dict[str, object]:
    """The columns that a model is found and sorted by."""
    words = keywords(name and f"{name}@{version}", model.target, model.family, model.penalty)
    return {"keywords": words, "family": model.family, "score": model.score}


def has_words(search: str | None, *texts: str) -> bool:
    """`matching`, for what is not in the database."""
    return all(word in keywords(*texts) for word in keywords(search).split())


def matching(search: str | None, *places: Callable[[str], Condition]) -> list[Condition]:
    """Each word must be in one of the places."""
    return [sa.or_(*(place(word) for place in places)) for word in keywords(search).split()]


def within(text: sa.ColumnElement[str]) -> Callable[[str], Condition]:
    return lambda word: text.contains(word, autoescape=True)


def starting(id: sa.ColumnElement[str]) -> Callable[[str], Condition]:
    """An id is found by its start, such as m_4f. Its digits alone would match any short number."""
    return lambda word: id.startswith(word, autoescape=True) if "_" in word else sa.false()


def in_dataset(dataset_id: sa.ColumnElement[str]) -> Callable[[str], Condition]:
    def holds(word: str) -> Condition:
        uploads = sa.select(datasets.c.id).where(within(datasets.c.keywords)(word))
        is_upload = dataset_id.startswith("ds_", autoescape=True)
        built_in = ~is_upload & within(dataset_id)(word)
        return dataset_id.in_(uploads) | built_in | starting(dataset_id)(word)

    return holds
