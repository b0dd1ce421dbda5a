"""Predictions as the JSON of `PredictAnswer`, written without building its objects."""

from collections.abc import Callable, Iterable, Sequence
from typing import IO, Any

import orjson

from glmserve.prediction.answers import Answerer, Scored
from glmserve.prediction.scorer import Scorer


def row_fields(scorer: Scorer, scored: Scored) -> dict[str, Sequence[Any]]:
    """The fields that have one entry a row."""
    fields: dict[str, Sequence[Any]] = {} if scored.ids is None else {"ids": scored.ids}
    if (classes := scorer.predictor.classes) is None or scored.chosen is None:
        fields["predictions"] = scored.mean.tolist()
    else:
        fields["predictions"] = [classes[place] for place in scored.chosen.tolist()]
        fields["probabilities"] = scored.mean.tolist()
    if scored.bounds is not None:
        fields["lower"], fields["upper"] = (end.tolist() for end in scored.bounds)
    if scored.survival is not None:
        fields["survival"] = scored.survival.tolist()
    if (reasons := scored.reasons) is not None:
        fields["reasons"] = [
            [
                {"column": name, "contribution": size}
                for name, size in zip(*row, strict=True)
                if size
            ]
            for row in zip(reasons.names(scorer).T.tolist(), reasons.sizes.T.tolist(), strict=True)
        ]
    if scored.contributions is not None:
        names = list(scorer.layout.line)
        by_output: list[list[dict[str, Any]]] = [
            [
                {
                    "base": base,
                    "contributions": dict(zip(names, shares, strict=True)),
                    "linear_predictor": total,
                }
                for shares, total in zip(contributions.T.tolist(), eta.tolist(), strict=True)
            ]
            for base, contributions, eta in zip(
                scorer.base, scored.contributions, scored.eta, strict=True
            )
        ]
        for explanations, found in zip(by_output, scored.words or (), strict=False):
            for explanation, *words in zip(explanations, *found.values(), strict=True):
                explanation["words"] = dict(zip(found, words, strict=True))
        fields["explanations"] = by_output[0]
        if classes is not None and len(by_output) > 1:
            labels = list(map(str, classes))
            rows = zip(*by_output, strict=True)
            fields["explanations"] = [dict(zip(labels, row, strict=True)) for row in rows]
    return fields


def warnings_as_data(answerer: Answerer) -> list[dict[str, Any]]:
    return [notice.model_dump() for notice in answerer.notices()]


def json_answer(answerer: Answerer, scored: Scored, model_id: str) -> bytes:
    """The answer to a request of one batch."""
    return orjson.dumps(row_fields(answerer.scorer, scored) | _closing_fields(answerer, model_id))


def write_json(
    answerer: Answerer, batches: Iterable[Scored], model_id: str, new_file: Callable[[], IO[bytes]]
) -> None:
    """The same for any number of batches. It is the files of `new_file`, one after the other."""
    files: dict[str, IO[bytes]] = {}
    for scored in batches:
        for name, entries in row_fields(answerer.scorer, scored).items():
            if name in files:
                files[name].write(b",")
            else:
                opening = b"]," if files else b"{"
                files[name] = new_file()
                files[name].write(b'%s"%s":[' % (opening, name.encode()))
            files[name].write(memoryview(orjson.dumps(entries))[1:-1])
    new_file().write(b"]," + orjson.dumps(_closing_fields(answerer, model_id))[1:])


def _closing_fields(answerer: Answerer, model_id: str) -> dict[str, Any]:
    fields: dict[str, Any] = {"warnings": warnings_as_data(answerer), "model_id": model_id}
    if times := answerer.options.times:
        fields["times"] = times
    classes = answerer.scorer.predictor.classes
    return fields if classes is None else {"classes": classes, **fields}
