"""What each column, and each pair, does to the linear predictor, ready to draw."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, combinations
from math import hypot
from typing import NamedTuple, TypeAlias, get_args

import numpy as np

from glmserve.arrays import Floats, Ints
from glmserve.errors import InvalidInput
from glmserve.json_types import DatePart
from glmserve.model.factors import Axis, Surface
from glmserve.model.factors.base import Factor
from glmserve.model.families import family_of
from glmserve.model.predictor import Predictor
from glmserve.model.terms import Term
from glmserve.prediction.effect_points import Points, points_of, readers, spaced, word_points
from glmserve.prediction.terms import TermSums
from glmserve.schemas.model import ModelFacts, TermFacts
from glmserve.schemas.prediction import Effect, Effects

_CURVE_STEPS, _SURFACE_STEPS = 101, 25
# The levels of one side of a pair among which its strongest are sought.
_LEVELS_SEARCHED = 250

_Axes: TypeAlias = tuple[Axis, ...]


class _Room(NamedTuple):
    """The most that an answer holds of each. None is no limit."""

    pairs: int | None = None
    classes: int | None = None
    pair_classes: int | None = None
    levels: int | None = None
    values: int = 1_000
    pair_points: int = 100


_BRIEF = _Room(pairs=10, classes=8, pair_classes=3, levels=200, values=400, pair_points=50)


@np.errstate(over="ignore", invalid="ignore")
def effect_curves(
    predictor: Predictor,
    columns: Sequence[str] | None = None,
    facts: ModelFacts | None = None,
    brief: bool = False,
    even_if_classical: bool = False,
) -> Effects:
    """Single columns first, then pairs, the strongest first. With `columns`: theirs, in order.

    A column whose weights are all zero has no curve. `brief` keeps only the strongest pairs,
    classes and levels of an additive model; a classical fit is whole unless `even_if_classical`.
    """
    names = dict.fromkeys(entry.name for entry in predictor.inputs)
    rank = {name: place for place, name in enumerate(names if columns is None else columns)}
    if unknown := [name for name in rank if name not in names]:
        raise InvalidInput("unknown_column", f"The model has no input named {unknown[0]!r}.")
    room = _Room()
    if brief and (even_if_classical or _is_additive(predictor, facts)):
        room = _BRIEF if len(predictor.outputs) == 1 else _BRIEF._replace(pair_points=25)
    spreads = {term_axes(term): term.spread for term in facts.terms or ()} if facts else {}
    model = _Shapes(predictor, spreads, room)
    wanted = [axes for axes in model.terms if any(axis.column in rank for axis in axes)]
    singles = [axes for axes in wanted if len(axes) == 1]
    singles.sort(key=lambda axes: (rank[axes[0].column], -spreads.get(axes, 0)))
    pairs = [axes for axes in wanted if len(axes) > 1]
    pairs.sort(key=lambda axes: -(spreads.get(axes, 0) if spreads else model.strength(axes)))
    shown = pairs[: room.pairs]
    return Effects(
        scale=effect_scale(predictor),
        effects=[*chain(*map(model.curves, singles), *map(model.surfaces, shown))],
        pairs_left_off=len(pairs) - len(shown),
    )


def term_axes(term: TermFacts) -> _Axes:
    """Found by trial, since a column's own name may hold a dot or a star."""
    if term.columns == [term.name]:
        return (Axis(term.name),)
    axes = [Axis(column, part) for column in term.columns for part in (None, *get_args(DatePart))]
    for own in chain(combinations(axes, len(term.columns)), combinations(axes, 2)):
        if term.name == "*".join(sorted(f"{name}.{part}" if part else name for name, part in own)):
            return _in_order(own)
    return _in_order([Axis(column) for column in term.columns])


def _is_additive(predictor: Predictor, facts: ModelFacts | None) -> bool:
    if facts is not None:
        return facts.terms is not None
    return any(isinstance(term.factors[0], Surface) for term in predictor.outputs[0].terms)


def _in_order(axes: Sequence[Axis]) -> _Axes:
    return tuple(sorted(set(axes), key=lambda axis: str(tuple(axis))))


def _largest(sizes: Floats, most: int | None) -> Ints:
    """Their places, ascending."""
    return np.sort(np.argsort(-sizes, kind="stable")[:most])


class _Shapes:
    """A predictor's terms, by the axes that they vary with and then by output."""

    def __init__(self, predictor: Predictor, spreads: dict[_Axes, float], room: _Room) -> None:
        self.spreads = spreads
        self.inputs, self.room = {entry.name: entry for entry in predictor.inputs}, room
        self.labels = predictor.classes if len(predictor.outputs) > 1 else None
        self.terms: dict[_Axes, dict[int, list[Term]]] = {}
        self.pairs_of: defaultdict[Axis, list[_Axes]] = defaultdict(list)
        for place, output in enumerate(predictor.outputs):
            for term in output.terms:
                self.terms.setdefault(_in_order(term.axes), {}).setdefault(place, []).append(term)
        for axes in self.terms:
            for axis in axes if len(axes) > 1 else ():
                self.pairs_of[axis].append(axes)

    def curves(self, axes: _Axes) -> list[Effect]:
        (axis,), by_output, room = axes, self.terms[axes], self.room
        if (column := self.inputs[axis.column]).type == "text":
            points, table = word_points(column, by_output.values())
        else:
            factors = self._readers(axis, axes, *self.pairs_of[axis])
            points = points_of(column, axis, factors, _CURVE_STEPS, room.values)
            at = np.append(points.values, np.nan)[None]
            table = np.array([self._centred(terms, axes, at) for terms in by_output.values()])
        outputs = _largest(np.abs(table[:, :-1]).max(axis=1, initial=0), room.classes)
        values, missing = table[outputs, :-1], table[outputs, -1]
        if points.kind == "levels":
            kept = _largest(np.abs(values).max(axis=0), room.levels)
            points, values = points.keep(kept), values[:, kept]
        shared, places = points.axis(), np.take(list(by_output), outputs).tolist()
        return [
            Effect.model_construct(
                axes=[shared],
                label=self.labels[place] if self.labels else None,
                values=own,
                missing=gap,
                spread=self.spreads.get(axes),
                share_in_pairs=self._share_in_pairs(axis),
                interacts_with=self._partners(axis, place),
                classes_left_off=len(by_output) - len(places),
            )
            for place, own, gap in zip(places, values.tolist(), missing.tolist(), strict=True)
        ]

    def surfaces(self, axes: _Axes) -> list[Effect]:
        by_output, sides = self.terms[axes], [self._side(axis, axes) for axis in axes]
        sizes = [np.abs(self._grid(terms, axes, sides)).mean() for terms in by_output.values()]
        places = np.take(list(by_output), _largest(np.array(sizes), self.room.pair_classes))
        alone = np.array([self._grid(by_output[place], axes, sides) for place in places])
        for line, side in enumerate(sides, 1):
            sizes_by_point = np.abs(np.moveaxis(alone, line, 0)).reshape(len(side.values), -1)
            kept = _largest(sizes_by_point.mean(axis=1), self.room.pair_points)
            sides[line - 1], alone = side.keep(kept), alone.take(kept, axis=line)
        shared, found = [side.axis() for side in sides], []
        for place, product in zip(places.tolist(), alone, strict=True):
            own = [term for axis in axes for term in self.terms.get((axis,), {}).get(place, [])]
            found.append(
                Effect.model_construct(
                    axes=shared,
                    label=self.labels[place] if self.labels else None,
                    values=np.nan_to_num(product + self._grid(own, axes, sides)).tolist(),
                    interaction=product.tolist(),
                    spread=self.spreads.get(axes),
                    classes_left_off=len(by_output) - len(places),
                )
            )
        return found

    def strength(self, axes: _Axes) -> float:
        """For want of the training rows, every point of the pair's grid counts alike."""
        sides, some = [self._side(axis, axes) for axis in axes], self.room.pair_classes
        by_output = list(self.terms[axes].values())[:some]
        return max(float(self._grid(terms, axes, sides).std()) for terms in by_output)

    def _side(self, axis: Axis, axes: _Axes) -> Points:
        column, most = self.inputs[axis.column], self.room.pair_points
        factors = self._readers(axis, (axis,), axes)
        points = points_of(column, axis, factors, _SURFACE_STEPS, _SURFACE_STEPS)
        if points.kind == "number" and len(ends := points.values) == 2 and not (ends % 1).any():
            # Evenly spaced knots, such as 1, 2 and 3, are stored as their two ends.
            steps = int(min(ends[1] - ends[0] + 1, _SURFACE_STEPS))
            points = points._replace(values=np.linspace(ends[0] / 2, ends[1] / 2, steps) * 2)
        if points.kind != "levels":
            return points.keep(spaced(len(points.values), most))
        if len(points.values) <= most:
            return points
        keys = {key for factor in self._readers(axis, axes) for key in factor.keys_on(axis) or ()}
        named = np.isin(
            points.values if points.keys is None else points.keys,
            [column.codes[key] if isinstance(key, str) else key for key in keys],
        )
        # A classical pair has a term for each level, which makes a larger grid dear.
        is_table = all(len(terms) == 1 for terms in self.terms[axes].values())
        searched = min(max(most, int(named.sum())), _LEVELS_SEARCHED) if is_table else most
        return points.keep(_largest(named.astype(float), searched))

    def _readers(self, axis: Axis, *groups: _Axes) -> list[Factor]:
        terms = (t for axes in groups for own in self.terms.get(axes, {}).values() for t in own)
        return [side for t in terms for factor in t.factors for side in readers(factor, axis)]

    def _partners(self, axis: Axis, place: int) -> list[str]:
        pairs = (pair for pair in self.pairs_of[axis] if place in self.terms[pair])
        ranked = sorted(
            (-self.spreads.get(pair, 0), other.column)
            for pair in pairs
            for other in pair
            if other != axis
        )
        return list(dict.fromkeys(column for _, column in ranked))

    def _share_in_pairs(self, axis: Axis) -> float | None:
        own, *paired = (self.spreads.get(axes, 0) for axes in ((axis,), *self.pairs_of[axis]))
        whole = hypot(own, *paired)
        return (hypot(*paired) / whole) ** 2 if whole else None

    def _grid(self, terms: list[Term], axes: _Axes, sides: Sequence[Points]) -> Floats:
        mesh = np.array(np.meshgrid(*(side.values for side in sides), indexing="ij"))
        return self._centred(terms, axes, mesh.reshape(len(axes), -1)).reshape(mesh.shape[1:])

    def _centred(self, terms: list[Term], axes: _Axes, values: Floats) -> Floats:
        """`values` has a line for each axis, so that two parts of one date can vary apart."""
        compiled = TermSums([terms], self.inputs, axes.index)
        return np.nan_to_num(compiled.totals(values, {}).ravel() - compiled.means[0])


def effect_scale(predictor: Predictor) -> str:
    if predictor.back_transform is not None:
        return f"{predictor.back_transform.function} of {predictor.target}"
    scale = family_of(predictor.family, predictor).link.scale
    outcome = predictor.target if predictor.total_column else predictor.positive_class
    return scale.format(target=predictor.target, outcome=outcome)
