"""What the signs and letters around a column's numbers mean."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from glmserve.arrays import Bools, Floats
from glmserve.ingest.decisions.draft import Draft, KeptAsLabels, is_varied
from glmserve.ingest.readings.numbers import NumberReadings
from glmserve.ingest.values import MEASURE
from glmserve.model.cells.numbers import FLAG, FLAGGED_GAP, Notation, scale_of, unit_key
from glmserve.model.inputs import cell_reader
from glmserve.wording import counted, listed, quoted

_MOST_UNITS = 20
_KNOWN_UNIT = re.compile(rf" ?(?:{MEASURE})", re.IGNORECASE)
# One letter right after the digits is more often a part of a code, as in 12A.
_UNIT = re.compile(
    rf"(?!(?:st|nd|rd|th| ?[ap]\.?m\.?)$)(?=.{{1,20}}$)"
    rf"(?: ?(?:{MEASURE})|(?:[ /°]|[^\W\d_])[^\W\d_]\D*| ?(?:/|out of )(?:5|10|100)\b\D*)",
    re.IGNORECASE,
)


def may_follow_a_number(suffix: str) -> bool:
    return bool(not suffix or scale_of(suffix) or FLAG.fullmatch(suffix) or _UNIT.fullmatch(suffix))


def read_amounts(draft: Draft) -> None:
    """Gives the draft its readings as numbers, and records the notations that it can have."""
    column = _Amounts(draft, NumberReadings.of(draft.cells.spellings))
    if len(column.readings.notations) > 1:
        exact = column.having(lambda one: not one.is_bound)
        # A few numbers and an open end, as in 0, 1, 2, 3+, do as well as levels.
        kinds = (draft.counts[exact], draft.counts[column.valid & ~exact])
        # But so rare an open end would be no level: it would be a gap.
        notated = draft.counts[column.having(lambda one: one.is_bound or one.suffix)].sum()
        is_stray = 50 * notated <= column.total or (notated == 1 and column.total > 4)
        if draft.is_forced or is_stray or any(map(is_varied, kinds)):
            column.read_suffixes()
            column.read_bounds()
        column.read_symbols()
    unread = draft.cells.spellings.filter(~column.valid).to_pylist()
    if column.valid.any() and any(FLAGGED_GAP.fullmatch(text) for text in unread):
        draft.record(flags=True)
    draft.readings = column.readings.fitting(cell_reader("number", draft.format))


class _Amounts:
    def __init__(self, draft: Draft, readings: NumberReadings) -> None:
        self.draft, self.readings, self.name = draft, readings, quoted(draft.name)
        self.valid = readings.valid() & (draft.counts > 0)
        rows = np.bincount(readings.notation_at, draft.counts * self.valid, len(readings.notations))
        self.rows = {one: int(n) for one, n in zip(readings.notations, rows, strict=True) if n}
        self.total = sum(self.rows.values())

    def having(self, test: Callable[[Notation], object]) -> Bools:
        passes = np.array([bool(test(one)) for one in self.readings.notations])
        found: Bools = passes[self.readings.notation_at] & self.valid
        return found

    def sizes(self, among: Bools) -> Floats:
        """Zeros aside, since they fit any scale."""
        sizes: Floats = np.fmin(abs(self.readings.point), abs(self.readings.comma))[among]
        return sizes[sizes > 0]

    def tally(self, part: Callable[[Notation], str]) -> Counter[str]:
        found: Counter[str] = Counter()
        for notation, rows in self.rows.items():
            if text := part(notation):
                found[text] += rows
        return found

    def is_rare(self, rows: int) -> bool:
        return 20 * rows <= self.total or (rows == 1 and self.total >= 10)

    def read_bounds(self) -> None:
        if (bounded := self.having(lambda one: one.is_bound)).any():
            self.draft.record(bounds=True)
            self.draft.warn(
                "limit_values",
                f"{self.name} has {counted(self.draft.counts[bounded].sum(), 'cell')} such as "
                f"{quoted(self.draft.example(bounded))}. Each is read as the limit that it names.",
            )

    def read_suffixes(self) -> None:
        suffixes = self.tally(lambda one: one.suffix)
        scales = Counter({text: rows for text, rows in suffixes.items() if scale_of(text)})
        if 2 * scales.total() > suffixes.total() and self._are_scales(scales):
            self.draft.record(scales=True)
            suffixes -= scales
            shown = self.having(lambda one: one.suffix in scales)
            power = scale_of(
                self.readings.notations[self.readings.notation_at[shown.argmax()]].suffix
            )
            self.draft.warn(
                "scaled_values",
                f"{self.name} has cells such as {quoted(self.draft.example(shown))}, whose number "
                f"is multiplied by {10**power:,}. Set column_type={self.draft.name}:category to "
                "keep them as labels.",
            )
        flags = [text for text in suffixes if FLAG.fullmatch(text)]
        if self._are_flags(flags, suffixes):
            self.draft.record(flags=True)
            example = self.draft.example(self.having(lambda one: one.suffix in flags))
            detail = f"{self.name} has flags after its numbers, as in {quoted(example)}."
            self.draft.warn("flagged_values", f"{detail} The numbers are read without them.")
            return
        units = _by_key(Counter({text: n for text, n in suffixes.items() if _UNIT.fullmatch(text)}))
        if 2 * units.total() > self.total and len(units) <= _MOST_UNITS:
            unit = self._usual(units, "units")
            self.draft.record(unit=unit)
            self.draft.warn(
                "unit_column",
                f"{self.name} is read as numbers of {quoted(unit)}. "
                f"Set column_type={self.draft.name}:category to keep its cells as labels.",
            )

    def _are_scales(self, suffixes: Counter[str]) -> bool:
        """By itself, 5 m is a length, 300 K a temperature, 12B a flat and 80 CR a credit."""
        powers = sorted({scale_of(text) for text in suffixes})
        is_money = self.having(lambda one: one.symbol and one.suffix in suffixes).any()
        if len(powers) > 1:
            # 800m beside 42k are distances: millions would begin near where thousands end.
            m = self.sizes(self.having(lambda one: one.suffix.strip() == "m"))
            k = self.sizes(self.having(lambda one: scale_of(one.suffix) == 3))
            are_lengths = len(m) and len(k) and m.min() > k.max()
            return bool(is_money or (max(np.diff(powers)) <= 4 and not are_lengths))
        ((usual, _),) = suffixes.most_common(1)
        is_word = len(usual.strip()) > 1 or not usual.isascii()
        if not len(bare := self.sizes(self.having(lambda one: not one.suffix))):
            return bool(is_money or is_word or usual in ("k", "K", "M", "B"))
        if is_money or is_word:
            return usual.strip().lower() != "cr"
        # The bare numbers reach up to where the scaled ones begin.
        figures = self.sizes(self.having(lambda one: one.suffix in suffixes))
        smallest = figures.min(initial=1e3)
        meets = bare.max() > smallest and 100 * bare.max() >= smallest * 10 ** powers[0]
        # Or they are plainly not the same figures without their letter.
        are_counts = len(bare) > 3 and not (bare % 1).any() and (figures % 1).any()
        are_larger = 2 * suffixes.total() > self.total and bare.max() > 5 * figures.max(initial=0)
        return bool(meets or are_counts or are_larger) and usual.strip() in "kKMB"

    def _are_flags(self, flags: list[str], suffixes: Counter[str]) -> bool:
        if not flags or not self.is_rare(suffixes.total() - sum(suffixes[text] for text in flags)):
            return False
        if any(len(text) > 2 and _KNOWN_UNIT.fullmatch(text) for text in flags):
            return False
        # Letters after nearly every number are units, but for Eurostat's most usual flags.
        common = [text for text in flags if 20 * suffixes[text] > suffixes.total()]
        is_unmistakable = any(set(one) <= set(" bep") or not one[-1].isalpha() for one in common)
        return is_unmistakable or 2 * suffixes.total() <= self.total

    def read_symbols(self) -> None:
        reader = cell_reader("number", self.draft.format)
        fits = {one for one in self.rows if reader.power_of(one._replace(symbol="")) is not None}
        symbols = _by_key(self.tally(lambda one: one.symbol * (one in fits)))
        if not symbols or (self.draft.is_forced and len(symbols) > 1):
            return
        if self.draft.format.unit and 2 * symbols.total() < self.total:
            return
        symbol = self._usual(symbols, "currencies or units")
        self.draft.record(symbol=symbol)
        if symbol == "%":
            self._read_percent(self.having(lambda one: not one.symbol and one in fits))

    def _read_percent(self, unmarked: Bools) -> None:
        """Beside 17.8%, a bare 0.286 is a fraction, and a bare 28.6 is in percent."""
        marked = self.having(lambda one: one.symbol == "%")
        figures, bare = self.sizes(marked), self.sizes(unmarked)
        ratio = np.median(figures) / np.median(bare) if len(figures) and len(bare) else 1
        example = quoted(self.draft.example(marked))
        fewer = min(self.draft.counts[marked].sum(), self.draft.counts[unmarked].sum())
        fits = 0.1 < ratio < 1000 and not _are_in_both_scales(bare, figures)
        if not (fits or self.draft.is_forced or self.is_rare(fewer)):
            raise KeptAsLabels(
                "mixed_column",
                f"{self.name} has {example} beside numbers such as "
                f"{quoted(self.draft.example(unmarked))}, which are neither all in percent nor all "
                "fractions, so its cells are kept as labels. Write them all one way, or set "
                f"column_type={self.draft.name}:number.",
            )
        figure = self.readings.values(".", both_marks=True)[marked.argmax()]
        detail = f"is in percent: {example} is read as {figure:g}. Give it in percent"
        if ratio > 10 or (len(bare) > 3 and len(figures) and bare.max() <= 1 < figures.min()):
            self.draft.record(fractions=True)
            detail = (
                f"has fractions beside percentages: {example} is read as {figure / 100:g}. "
                "Give it as a fraction, or with its %,"
            )
        self.draft.warn("percent_column", f"{self.name} {detail} when predicting.")

    def _usual(self, measures: Counter[str], what: str) -> str:
        """The column's one unit or currency. Numbers in another become gaps, if they are rare."""
        usual, *odd = (text for text, _ in measures.most_common(_MOST_UNITS))
        # An earlier file may have had some as its odd ones.
        earlier = [one for one in self.draft.format.odd_units if one not in measures]
        self.draft.record(odd_units=earlier)
        if not odd:
            return usual
        count = measures.total() - measures[usual]
        if not (self.is_rare(count) or self.draft.is_forced):
            raise KeptAsLabels(
                "mixed_column",
                f"{self.name} holds numbers in different {what} ({listed([usual, *odd])}), so its "
                "cells are kept as labels. To use them as amounts, write them all in one.",
            )
        self.draft.record(odd_units=[*earlier, *odd])
        self.draft.warn(
            "odd_unit",
            f"{self.name} is in {quoted(usual)}, but has {counted(count, 'cell')} in "
            f"{listed(odd)}. Nothing is converted, so such a cell is left as missing.",
        )
        return usual


def _are_in_both_scales(bare: Floats, percentages: Floats) -> bool:
    """Whether many are too small to be in percent, and many too large to be fractions."""
    if len(bare) < 6 or not len(percentages) or np.mean(percentages <= 1) > 0.05:
        return False
    return bool(min(np.mean(bare <= 1), np.mean(bare > max(10, percentages.max() / 10))) > 0.2)


def _by_key(spellings: Counter[str]) -> Counter[str]:
    """The rows of each unit or currency, under its most frequent spelling."""
    usual: dict[str, str] = {}
    rows: Counter[str] = Counter()
    for text, count in spellings.most_common():
        rows[usual.setdefault(unit_key(text), text.strip())] += count
    return rows
