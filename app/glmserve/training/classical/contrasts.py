"""The errors of each level or band against its column's base, which need the fit's design."""

from collections import defaultdict
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from glmserve.arrays import Floats, Ints
from glmserve.features.bands import Banding, Bands
from glmserve.features.blocks import Block, DenseBlock, IndicatorBlock
from glmserve.features.own_units import OwnUnits
from glmserve.features.rows import TrainingRows
from glmserve.model.factors import Axis
from glmserve.schemas.inference import ContrastErrors, Inference
from glmserve.training.loss_curve import finite_or_null

_Blocks: TypeAlias = list[tuple[Block, int]]


def contrast_errors(
    rows: TrainingRows,
    units: OwnUnits,
    root: Floats,
    inference: Inference,
    variances_of: Callable[[Floats], tuple[Floats, Floats]],
) -> list[ContrastErrors]:
    """`root`, (k, width), is that of the base weights' inverse information.

    `variances_of` takes the root of some estimates to their variances and degrees of freedom.
    """
    by_axis: defaultdict[Axis, _Blocks] = defaultdict(list)
    for block, first in units.terms:
        if len(block.columns) == 1:
            part = block.codings[0].part if isinstance(block, IndicatorBlock) else None
            by_axis[Axis(block.columns[0], part)].append((block, first))
    # The intercept, if there is one, comes first.
    tests = dict(zip(units.columns[::-1].tolist(), inference.terms[::-1], strict=False))
    found, shaped = [], {}
    for axis, blocks in by_axis.items():
        (block, first), *others = blocks
        if others or not isinstance(block, DenseBlock) or block.factors:
            shaped[axis] = blocks
            continue
        test = tests[first]
        found.append(
            ContrastErrors(
                column=axis.column,
                slope=test.estimate,
                standard_errors=[test.standard_error],
                degrees_of_freedom=[test.degrees_of_freedom],
            )
        )
    if not shaped:
        return found

    banding, roots, parts, count = Banding(rows), [], [], 0
    for axis, blocks in shaped.items():
        bands = banding.reordered(banding.of(axis), rows.index)
        own, places = (_of_levels if bands.are_levels else _of_curve)(units, root, blocks, bands)
        base = places[bands.base]
        # The base, what is pooled with it, and what has no weight of its own, have no contrast.
        is_known = (places != base) & (places >= 0) & (base >= 0)
        kept, places = np.unique(places[is_known], return_inverse=True)
        roots.append(own[:, kept] - own[:, [base]])
        parts.append((axis, bands.labels[bands.base], is_known, count + places))
        count += len(kept)
    variances, freedom = variances_of(np.hstack(roots)) if count else np.empty((2, 0))
    figures = np.where((freedom > 0) & (variances > 0), [np.sqrt(variances), freedom], np.nan)
    for axis, label, is_known, places in parts:
        by_band = np.full((2, len(is_known)), np.nan)
        by_band[:, is_known] = figures[:, places]
        found.append(
            ContrastErrors(
                column=axis.column,
                part=axis.part,
                base=label,
                standard_errors=finite_or_null(by_band[0]),
                degrees_of_freedom=finite_or_null(by_band[1]),
            )
        )
    return found


def _of_levels(units: OwnUnits, root: Floats, blocks: _Blocks, bands: Bands) -> tuple[Floats, Ints]:
    """The roots of the distinct effects, and each level's place among them: -1 if it has none."""
    ((block, first),) = blocks
    assert isinstance(block, IndicatorBlock)
    columns = first + np.arange(block.slots.max() + 1)
    slots = np.where(np.isin(columns, units.columns)[block.slots], block.slots, -1)
    # The reference has the code -1, and an effect of 0.
    places = np.append(slots, len(columns))[block.codes[bands.examples()]]
    return np.column_stack([root[:, columns], np.zeros(len(root))]), places


def _of_curve(units: OwnUnits, root: Floats, blocks: _Blocks, bands: Bands) -> tuple[Floats, Ints]:
    """The same for bands, each of which has the mean effect of its rows."""
    base, columns, means = units.base, [first for _, first in blocks], []
    gaps = dict(zip(base.gappy.tolist(), base.gaps, strict=True))
    for column in columns:
        values = base.design.dense[column].copy()
        values[gaps.get(column, [])] = units.features.fill[column]
        means.append(bands.means(values))
    return root[:, columns] @ np.array(means), np.arange(len(bands.labels))
