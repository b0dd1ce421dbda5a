"""Short text, as the words and the pairs of words that it holds."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import scipy

from glmserve import spill
from glmserve.arrays import Ints
from glmserve.features.rows import TrainingRows
from glmserve.model.cells import words_of
from glmserve.model.factors.words import is_word
from glmserve.table import Column

_MOST_WORDS = 3_000
_TEXTS_READ, _TEXTS_PROBED = 50_000, 200
_LONGEST_MEAN = 100
_FEW_LEVELS = 20


class Bag(NamedTuple):
    column: str
    words: list[str]
    matrix: "scipy.sparse.csr_array"
    """(rows, words): 1 where the row's text has the word."""


def is_short_text(column: Column, rows: Ints) -> bool:
    """Whether its values are phrases, and so varied that a new row's is often a new one."""
    if not column.is_coded or len(column.levels) <= _FEW_LEVELS:
        return False
    slots = spill.each(lambda codes: codes + 1, column.gather(rows))
    counts = spill.counts(slots, len(column.levels) + 1)[1:]
    used = spill.places(counts > 0)
    if len(used) <= _FEW_LEVELS or np.count_nonzero(counts == 1) < counts.sum() / 10:
        return False
    lengths = [len(column.levels[code].split()) for code in used[:: len(used) // _TEXTS_PROBED + 1]]
    return bool(1.5 <= np.mean(lengths) <= _LONGEST_MEAN)


def holds_text(rows: TrainingRows, name: str) -> bool:
    wanted = rows.spec.features
    named = name in wanted.categorical or any(name in pair for pair in wanted.interactions)
    return not named and is_short_text(rows.table[name], rows.index)


def bag_of_words(rows: TrainingRows, name: str) -> Bag:
    coding, counts = rows.coding(name), Counter[str]()
    texts = [*map(str, coding.keys), ""]
    read = np.bincount(coding.codes[:: len(coding.codes) // _TEXTS_READ + 1])
    for code in np.flatnonzero(read).tolist():
        counts.update(dict.fromkeys(words_of(texts[code]), int(read[code])))
    total = int(read.sum())
    telling = [word for word, count in counts.items() if 2 <= count <= total - 2 and is_word(word)]
    words = sorted(sorted(telling, key=lambda word: (-counts[word], word))[:_MOST_WORDS])
    place = {word: number for number, word in enumerate(words)}
    found = [sorted(place[word] for word in words_of(text) if word in place) for text in texts]
    starts = np.cumsum([0, *map(len, found)])
    columns = np.fromiter((number for own in found for number in own), np.int32)
    by_text = scipy.sparse.csr_array(
        (np.ones(len(columns)), columns, starts), (len(texts), len(words))
    )
    return Bag(name, words, by_text[coding.codes])
