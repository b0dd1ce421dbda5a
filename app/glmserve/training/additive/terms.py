"""A fitted additive model, term by term: for the Predictor, and for people."""

from collections import Counter
from functools import cached_property
from itertools import compress

import numpy as np

from glmserve import spill
from glmserve.additive.basis import Basis
from glmserve.additive.centring import Centring
from glmserve.arrays import Floats
from glmserve.features.additive.variables import Variables
from glmserve.model.factors import Surface, Words
from glmserve.model.predictor import LinearPredictor
from glmserve.model.terms import Term
from glmserve.schemas.model import TermFacts

# A word whose weight is under this share of the largest is left out.
_NEGLIGIBLE = 1e-3


class NamedTerms:
    """Those of one basis. People see the curve, codes and swings of one column as one term."""

    def __init__(
        self, variables: Variables, basis: Basis, row_weights: Floats, texts_help: list[bool]
    ) -> None:
        self.idle = {
            bag.column for bag, helps in zip(variables.bags, texts_help, strict=True) if not helps
        }
        self.bags, self.shares = variables.bags, spill.kept(row_weights / row_weights.sum())
        self.centred = Centring(basis, self.shares)
        self.basis = basis = self.centred.basis
        self.rulers = [[variables.rulers[m] for m in own if m >= 0] for own in basis.terms.tolist()]
        in_order = [sorted(own, key=lambda ruler: ruler.name) for own in self.rulers]
        self.columns = [[bag.column] for bag in self.bags]
        self.columns += [[ruler.column for ruler in own] for own in in_order]
        self.names = [bag.column for bag in self.bags]
        self.names += ["*".join(ruler.name for ruler in own) for own in in_order]

    def _deviations(self, weights: Floats, owners: list[list[str]]) -> dict[str, float]:
        """The standard deviation of each owner's values. Several owners share a term equally."""
        lines = {name: line for line, name in enumerate({n: 0 for own in owners for n in own})}
        places = [[lines[name] for name in own] for own in owners]
        deviations: list[float] = []
        for values in self.basis.by_owner(self.centred(weights), places):
            values -= (values @ self.shares)[..., None]
            deviations += np.sqrt(
                (np.square(values, out=values) @ self.shares).mean(axis=0)
            ).tolist()
        found = zip(lines, deviations, strict=False)
        return {name: 0.0 if name in self.idle else spread for name, spread in found}

    def spreads(self, weights: Floats) -> dict[str, float]:
        return self._deviations(weights, [[name] for name in self.names])

    def column_spreads(self, weights: Floats) -> dict[str, float]:
        return self._deviations(weights, self.columns)

    def facts(self, weights: Floats, freedom: Floats) -> list[TermFacts]:
        """The strongest first. `freedom` is by feature."""
        starts = np.append(self.basis.bag_starts[:-1], self.basis.tables.feature_starts)
        spreads, found = self.spreads(weights), dict[str, TermFacts]()
        by_term = np.diff(np.cumsum(self.centred.padded(freedom))[starts - 1]).tolist()
        for name, columns, own in zip(self.names, self.columns, by_term, strict=True):
            own += found[name].degrees_of_freedom if name in found else 0
            found[name] = TermFacts(
                name=name,
                columns=list(dict.fromkeys(columns)),
                spread=spreads[name],
                degrees_of_freedom=own,
            )
        return sorted((term for term in found.values() if term.spread), key=lambda t: -t.spread)

    def _tables(self, cells: Floats) -> list[Floats]:
        return np.split(cells, self.basis.tables.cell_starts[1:])[:-1]

    @cached_property
    def _cell_shares(self) -> list[Floats]:
        return self._tables(self.basis.sums(self.shares[None])[:, 0])

    def linear_predictor(self, weights: Floats) -> LinearPredictor:
        """Of one output's weights. The basis must have all the training rows."""
        intercept, terms = float(weights[0]), []
        tables = self._tables(self.basis.cells(self.centred(weights[None]))[:, 0])
        for rulers, table, shares in zip(self.rulers, tables, self._cell_shares, strict=True):
            mean = float(table @ shares)
            if len(rulers) == 1:
                term, constant = rulers[0].term(table, mean)
                intercept += constant
            else:
                first, second = (ruler.position for ruler in rulers)
                values = table.reshape(rulers[0].slots, -1).tolist()
                surface = Surface.model_construct(first=first, second=second, values=values)
                term = Term.model_construct(factors=[surface], weight=1.0, mean=mean)
            terms.append(term)
        for bag, own in zip(self.bags, np.split(weights, self.basis.bag_starts)[1:], strict=False):
            means = own * (self.shares @ bag.matrix)
            kept = np.abs(own) > _NEGLIGIBLE * np.abs(own).max()
            if bag.column not in self.idle:
                by_word = dict(zip(compress(bag.words, kept), own[kept].tolist(), strict=True))
                words = Words.model_construct(column=bag.column, weights=by_word)
                mean = float(means[kept].sum())
                terms.append(Term.model_construct(factors=[words], weight=1.0, mean=mean))
                intercept += float(means[~kept].sum())
        return LinearPredictor.model_construct(intercept=intercept, terms=terms)

    def slopes(self, weights: Floats) -> dict[str, float]:
        """The coefficients of the columns whose whole effect is one straight line."""
        uses = Counter(column for own in self.columns for column in own)
        tables, found = (
            self._tables(self.basis.cells(self.centred(weights[None]))[:, 0]),
            dict[str, float](),
        )
        for (ruler, *others), table in zip(self.rulers, tables, strict=True):
            if not others and uses[ruler.column] == 1:
                found |= ruler.slopes(table)
        return found
