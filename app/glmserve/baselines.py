"""The scores of the best constant answer, which summaries set a classifier against."""

from collections.abc import Sequence


def best_constant_scores(
    labels: Sequence[object], counts: Sequence[Sequence[float]], positive: object
) -> dict[str, float | None]:
    """Of a confusion matrix, and its positive class if it has one.

    A report's baseline follows the threshold, and a low one makes it name the rarer class.
    """
    sizes = [sum(row) for row in counts]
    scores: dict[str, float | None] = {"accuracy": max(sizes) / sum(sizes)}
    if positive is not None and (share := sizes[labels.index(positive)] / sum(sizes)):
        # A recall of 1 is there for the asking, so it is nothing to be set against.
        scores |= {"precision": share, "recall": None, "f1": 2 * share / (1 + share)}
    return scores
