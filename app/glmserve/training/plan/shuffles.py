"""Random splits and folds that equal scikit-learn's, draw for draw, without its start-up cost."""

import threading

import numpy as np
from numpy.random import RandomState

from glmserve import spill
from glmserve.arrays import Ints

_per_thread = threading.local()


def seeded(seed: int) -> RandomState:
    """This thread's generator, restarted: a new one costs as much as a small plan."""
    if not hasattr(_per_thread, "random"):
        _per_thread.random = RandomState()
    random: RandomState = _per_thread.random
    random.seed(seed)
    return random


def stratified_split(classes: Ints, n_test: int, random: RandomState) -> tuple[Ints, Ints]:
    """Positions of the training and test rows. Every class gets a training row."""
    counts = spill.counts(classes, int(classes.max()) + 1)
    n_trained = _apportion(counts, len(classes) - n_test, random)
    # The test rows are simply the rest, but scikit-learn may spend draws on finding that out.
    _apportion(counts - n_trained, n_test, random)
    train, test = [], []
    for code, count in enumerate(np.maximum(n_trained, 1)):
        random.shuffle(members := spill.places(classes == code))
        train.append(members[:count])
        test.append(members[count:])
    sides = np.concatenate(train), np.concatenate(test)
    for side in sides:
        random.shuffle(side)
    return sides


def plain_folds(n_items: int, n_folds: int, random: RandomState) -> Ints:
    """Each item's fold."""
    sizes = (n_items + np.arange(n_folds)[::-1]) // n_folds
    fold = np.empty(n_items, spill.integer_type(n_folds))
    random.shuffle(order := np.arange(n_items, dtype=spill.integer_type(n_items)))
    fold[order] = np.repeat(np.arange(n_folds, dtype=fold.dtype), sizes)
    return fold


def stratified_folds(classes: Ints, n_folds: int, random: RandomState) -> Ints:
    """Each row's fold: the classes, in order of appearance, are dealt round the folds."""
    present = np.flatnonzero(spill.counts(classes, int(classes.max()) + 1))
    by_class = [spill.places(classes == code) for code in present.tolist()]
    fold = np.empty(len(classes), spill.integer_type(n_folds))
    dealt = 0
    for members in sorted(by_class, key=lambda members: int(members[0])):
        sizes = np.roll((len(members) + np.arange(n_folds)[::-1]) // n_folds, dealt)
        fold[members] = random.permutation(np.repeat(np.arange(n_folds, dtype=fold.dtype), sizes))
        dealt += len(members)
    return fold


def _apportion(counts: Ints, total: int, random: RandomState) -> Ints:
    """Share out `total` in proportion to `counts`, by largest remainder, with ties drawn."""
    remainders, whole = np.modf(counts / counts.sum() * total)
    shares: Ints = whole.astype(np.intp)
    for remainder in sorted(set(remainders.tolist()), reverse=True):
        spare = total - int(shares.sum())
        if spare <= 0:
            break
        shares[random.permutation(np.flatnonzero(remainders == remainder))[:spare]] += 1
    return shares
