"""Expand the terms once, into the base design that every fold shares."""

from dataclasses import dataclass

import numpy as np

from glmserve import spill
from glmserve.arrays import Floats, Ints
from glmserve.errors import FitFailed
from glmserve.features.blocks import Block, DenseBlock, IndicatorBlock
from glmserve.features.rows import TrainingRows
from glmserve.glm.design import Design
from glmserve.glm.kernels.rows import GAP_WEIGHT, SQUARES, centre_and_summarise, deal
from glmserve.glm.shape import is_wide
from glmserve.glm.threads import Threads

# Numbers gathered at a time, so that they are still in the cache when they are summarised.
_CHUNK = 2**16
# Dates or splines can make a design many times its table. A large one then waits in a file.
_SWOLLEN, _MANY_CELLS = 4, 2**23


@dataclass(frozen=True)
class BaseDesign:
    """Column 0 is all ones. Then come the numeric terms, shifted, with gaps as zero; an indicator
    of the gaps of each that has any; and the indicators of the levels."""

    design: Design
    blocks: list[Block]
    first_column: Ints
    """By block."""
    shift: Floats
    """By dense column."""
    summary: Floats
    """(SUM, SQUARES and GAP_WEIGHT, segments, dense columns)"""
    gappy: Ints
    """The dense columns with gaps, in the order of their indicators."""
    gaps: list[Ints]
    """The rows of each one's gaps."""


def _places(training: TrainingRows) -> Ints | None:
    """Each of the table's rows in the design, where the others all land on its first row.

    Dealing a long column out to the folds is quicker than picking from it once for each.
    """
    count, total = len(training.index), training.table.n_rows
    if count < max(_CHUNK, 0.75 * total) or spill.is_on():
        return None
    places = np.zeros(total, np.uint32)
    places[training.index] = np.arange(count)
    return np.asarray(places)


def _fill(
    training: TrainingRows, term: DenseBlock, blocks: list[slice], places: Ints | None, out: Floats
) -> None:
    if not term.factors:
        column = training.table.columns[term.name]
        if places is not None:
            values = column.values.view()
            values.flags.writeable = False  # As a stored column is, or the kernel compiles twice.
            deal(values, places, out)
            out[0] = values[training.index[0]]
        elif len(blocks) == 1:
            column.values.take(training.index, out=out, mode="clip")
        else:
            for at in blocks:
                out[at] = column.read(training.index[at])
        column.release()
        return
    out[:] = 1
    for name, factor in zip(term.columns, term.factors, strict=True):
        for at in blocks:
            out[at] *= factor.values_on(training.table[name].take(training.index[at]))


def _by_row(n_rows: int, lists: list[tuple[Ints | slice, Ints | int]]) -> tuple[Ints, Ints]:
    """Lists of (rows, the column that each has a 1 in), as one list sorted by row."""
    starts = np.zeros(n_rows + 1, np.int64)
    for rows, _ in lists:
        starts[1:][rows] += 1
    np.cumsum(starts, out=starts)
    indicators, place = np.empty(starts[-1], np.int32), starts[:-1].copy()
    for rows, columns in lists:
        indicators[place[rows]] = columns
        place[rows] += 1
    return starts, indicators


def _ones(
    n_rows: int, gaps: list[tuple[Ints, int]], levels: list[tuple[Ints, Ints]]
) -> tuple[Ints, Ints]:
    """`_by_row` of some gaps' rows with their column, and of some codes with their columns."""

    def of_block(at: slice) -> tuple[Ints, Ints]:
        lists: list[tuple[Ints | slice, Ints | int]] = []
        for rows, column in gaps:
            first, last = rows.searchsorted(np.array([at.start, at.stop], rows.dtype))
            lists.append((rows[first:last] - at.start, column))
        for codes, columns in levels:
            listed = slice(None) if codes[at].min() >= 0 else np.flatnonzero(codes[at] >= 0)
            lists.append((listed, columns[codes[at][listed]]))
        return _by_row(at.stop - at.start, lists)

    if len(blocks := spill.blocks(n_rows)) == 1:
        return of_block(blocks[0])
    if not (gaps or levels):
        return np.zeros(n_rows + 1, np.int64), np.empty(0, np.int32)
    count = sum(len(rows) for rows, _ in gaps)
    count += sum(int(np.count_nonzero(codes >= 0)) for codes, _ in levels)
    starts, indicators, done = spill.empty(n_rows + 1, np.int64), spill.empty(count, np.int32), 0
    for at in blocks:
        own_starts, own = of_block(at)
        starts[at.start : at.stop + 1], indicators[done : done + len(own)] = own_starts + done, own
        done += len(own)
    return starts, indicators


def base_design(
    training: TrainingRows, terms: list[Block], edges: Ints, threads: Threads, few_passes: bool
) -> BaseDesign:
    """`few_passes` says that the fit will do with the rows' moments."""
    n_rows = len(training.index)
    numeric = [term for term in terms if type(term) is DenseBlock]
    shape = len(numeric) + 1, n_rows
    is_large = len(numeric) * n_rows > _MANY_CELLS and not is_wide(n_rows, len(numeric))
    is_swollen = is_large and len(numeric) > _SWOLLEN * len(training.columns)
    dense = spill.seldom_read(shape) if few_passes and is_swollen else spill.empty(shape)
    dense[0] = 1
    shift, summary = np.zeros(len(dense)), np.zeros((3, len(edges) - 1, len(dense)))
    weights = spill.full(n_rows, 1) if training.weights is None else training.weights
    at_once, blocks, places = max(1, _CHUNK // n_rows), spill.blocks(n_rows), _places(training)

    def gather(first: int) -> None:
        last = min(first + at_once, len(dense))
        for column in range(first, last):
            _fill(training, numeric[column - 1], blocks, places, dense[column])
        centre_and_summarise(dense, first, last, edges, weights, shift, summary)

    # Short columns are all interpreter time, which threads don't share.
    threads.map(gather, range(1, len(dense), at_once), 10 * dense.size * (n_rows > 5_000))
    if is_swollen:
        training.release()
    too_large = np.flatnonzero(~np.isfinite(summary[SQUARES].sum(axis=0)))
    if len(too_large):
        raise FitFailed(
            "number_too_large",
            f"The values of {numeric[too_large[0] - 1].name!r} are too large to be squared. Use a "
            "larger unit for it, or put it in features.exclude.",
        )

    gappy = np.flatnonzero(summary[GAP_WEIGHT].any(axis=0))
    gaps = [spill.kept(spill.places(np.isnan(dense[column]))) for column in gappy]
    for column, rows in zip(gappy, gaps, strict=True):
        dense[column, rows] = 0

    width, levels = len(dense) + len(gappy), []
    is_numeric = np.array([type(term) is DenseBlock for term in terms], np.bool_)
    first_column = np.cumsum(is_numeric, dtype=np.int64)
    for place in np.flatnonzero(~is_numeric).tolist():
        term = terms[place]
        assert isinstance(term, IndicatorBlock)
        levels.append((term.codes, (width + term.slots).astype(np.int32)))
        first_column[place] = width
        width += int(term.slots.max()) + 1

    of_gaps = [(rows, column) for column, rows in enumerate(gaps, len(dense))]
    design = Design(dense, *_ones(n_rows, of_gaps, levels), width, edges)
    if is_wide(n_rows, width):
        design = design.made_dense()
    return BaseDesign(design, terms, first_column, shift, summary, gappy, gaps)
