"""Names and numbers that fit beside a chart, and can still be told apart."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile

_UNITS = (("B", 1e9), ("M", 1e6), ("k", 1e3))


def width_of(text: str) -> int:
    """In Latin letters. A Korean or Chinese one takes about two."""
    return sum(2 if unicodedata.east_asian_width(letter) == "W" else 1 for letter in text)


def short(name: object, width: int = 22) -> str:
    """Its end is kept: that often tells similar names apart."""
    text = _printable(name)
    if width_of(text) <= width:
        return text
    letters = width * len(text) // width_of(text)
    tail = max(letters // 3, 1)
    return f"{text[: letters - tail - 1]}…{text[-tail:]}"


def short_names(names: Sequence[object], width: int = 22) -> list[str]:
    """Names that would shorten alike show the part in which they differ, or else a number."""
    texts = [_printable(name) for name in names]
    labels = [short(text, width) for text in texts]
    for group in _alike(labels):
        shared = _common_start([texts[at] for at in group])
        # From the start of the word in which they part, if that is near.
        start = max(shared.rfind(" ") + 1, len(shared) - width // 4)
        for at in group:
            label = f"{texts[at][:3]}…{texts[at][start:]}" if start > 4 else texts[at]
            label = label[: 2 * width]
            while width_of(label) > width:
                label = label[:-2] + "…"
            labels[at] = label
    for group in _alike(labels):
        for count, at in enumerate(group, 1):
            labels[at] = f"{short(labels[at], width - 4)} ({count})"
    return labels


def tick_labels(values: Sequence[float]) -> list[str]:
    for digits in (7, 11):
        if len(set(labels := [_tick_label(value, digits) for value in values])) == len(values):
            return labels
    return [_tick_label(value, 15) for value in values]


def _tick_label(value: float, digits: int) -> str:
    for suffix, unit in _UNITS:
        if max(unit, 1e4) <= abs(value) < unit * 1e3:
            return f"{value / unit:.{digits}g}{suffix}".replace("-", "−")
    return f"{value + 0.0:.{digits}g}".replace("-", "−")


def _printable(name: object) -> str:
    """XML can't hold control characters."""
    return "".join(letter if letter.isprintable() else " " for letter in str(name))


def _common_start(texts: Sequence[str]) -> str:
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))
    return "".join(letters[0] for letters in shared)


def _alike(labels: Sequence[str]) -> list[list[int]]:
    places = defaultdict(list)
    for at, label in enumerate(labels):
        places[label].append(at)
    return [group for group in places.values() if len(group) > 1]
