"""Whether digits are numbers, and which decimal mark they have."""

import re
from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glmserve.arrays import Bools, Floats
from glmserve.errors import InvalidInput
from glmserve.ingest.cells import Cells
from glmserve.ingest.decisions.draft import Draft, KeptAsLabels
from glmserve.ingest.decisions.durations import duration_values
from glmserve.ingest.readings.formatted import declared_gaps, numbers_of
from glmserve.ingest.readings.numbers import NumberReadings
from glmserve.ingest.readings.patterns import matching, probes
from glmserve.ingest.values import ambiguous_number
from glmserve.json_types import ValueFormat
from glmserve.model.cells import Mark, is_missing_token
from glmserve.model.cells.numbers import GROUP_MARK
from glmserve.model.inputs import cell_reader
from glmserve.schemas.dataset import ReadOptions
from glmserve.table import Column
from glmserve.wording import quoted

_OPTIONS = re.compile(r"[1-9]?[0-9](?:, ?[1-9]?[0-9])*")
_UNLIKE_AN_OPTION = re.compile(r"[0-9][.,][0-9]")


def refuse_codes(draft: Draft) -> None:
    """Raises if a cell shows the digits to be labels."""
    numbers = draft.cells.spellings.filter(draft.valid())
    if code := _code_among(numbers):
        raise KeptAsLabels(
            "code_column",
            f"{quoted(draft.name)} holds codes such as {quoted(code)}, which are kept as written. "
            f"Set column_type={draft.name}:number to read them as numbers.",
        )


def refuse_ticked_options(draft: Draft) -> None:
    spellings = draft.cells.spellings
    if ticked_options(probes(spellings)) and (ticked := ticked_options(spellings.to_pylist())):
        raise KeptAsLabels(
            "code_column",
            f"{quoted(draft.name)} holds lists of options such as {quoted(ticked)}, which are kept "
            f"as written. Set column_type={draft.name}:number to read them as decimals.",
        )


def ticked_options(texts: Iterable[str]) -> str | None:
    """A cell such as 2,3, if the column's cells are lists that draw on one set of options."""
    lists, words = {}, 0
    for text in texts:
        if _OPTIONS.fullmatch(text):
            lists[text] = [int(part) for part in text.split(",")]
        elif not is_missing_token(text):
            words += 1  # Such as Other.
            if words > 3 or _UNLIKE_AN_OPTION.search(text):
                return None
    several = {text: parts for text, parts in lists.items() if len(parts) > 1}
    # One cell of three parts may be a slip among decimals.
    longer = [text for text, parts in several.items() if len(parts) > 2 or " " in text]
    if 20 * len(longer) > len(several):
        return longer[0]
    pairs = [pair for parts in several.values() for pair in pairwise(parts)]
    firsts, lasts = {parts[0] for parts in lists.values()}, {last for _, last in pairs}
    if lasts <= {5} or (len(lasts) == 1 and not lasts <= firsts):  # Halves: 1,5 and 2,5.
        return None
    if all(first < last for first, last in pairs):
        # The last option is first only where it is alone.
        is_one_set = lasts - firsts <= {max(lasts)} or len(pairs) > 8
        fits = is_one_set and max(lasts) <= max(firsts) + 2
    else:
        fits = len(pairs) > 8 and lasts <= firsts and all(first != last for first, last in pairs)
    return next(iter(several)) if fits else None


def _code_among(numbers: pa.Array) -> str | None:
    """A leading zero, or more digits than a float holds."""
    if not len(numbers) or not pc.all(pc.ascii_is_decimal(numbers)).as_py():
        return None
    lengths = pc.binary_length(numbers).to_numpy()
    padded = pc.starts_with(numbers, "0").to_numpy(zero_copy_only=False) & (lengths > 1)
    if padded.any() or lengths.min() >= 16:
        return str(numbers[int(padded.argmax())].as_py())
    return None


def number_column(draft: Draft, options: ReadOptions, mark: Mark | None, is_usual: bool) -> Column:
    """`mark` is the file's. With `is_usual`, the file's format has a mark of its own."""
    readings = draft.readings
    assert isinstance(readings, NumberReadings)
    ambiguous = readings.ambiguous() & (draft.counts > 0)
    if options.decimal is None:
        if len(own := readings.marks()) == 1:
            (mark,) = own
        elif not is_usual and _looks_grouped(draft, readings, mark):
            mark = None
        if ambiguous.any():
            if mark is None:
                raise ambiguous_number(draft.name, draft.example(ambiguous))
            refuse_changing_mark(draft, readings, mark)
    both_marks = options.decimal == "both"
    draft.record(decimal=mark or ".", both_marks=both_marks)
    if draft.format.duration:
        # As a token, the stray 90 would make a gap of 0:01:30 too.
        is_number = NumberReadings.of(pa.array(draft.strays, pa.string())).fitting().valid()
        draft.strays = [text for text, no in zip(draft.strays, is_number, strict=True) if not no]

    def read(spellings: pa.Array) -> Floats:
        if two_parts := draft.format.duration:
            return duration_values(spellings, two_parts, draft.is_forced)
        fitting = NumberReadings.of(spellings).fitting(cell_reader("number", draft.format))
        return fitting.values(mark or ".", both_marks)

    return draft.column("number", readings.values(mark or ".", both_marks), read)


def _looks_grouped(draft: Draft, readings: NumberReadings, mark: Mark | None) -> bool:
    """293 beside 3.449 and 1.624 suggests thousands, whatever the other columns' mark."""
    ambiguous, counts = readings.ambiguous(), draft.counts
    as_fractions = readings.values(mark or ".")[ambiguous]
    whole = counts[(readings.point == readings.comma) & (np.abs(readings.point) >= 10)].sum()
    return bool(
        len(as_fractions)
        and np.abs(as_fractions).max() < 1000
        and 10 * whole > counts[ambiguous].sum()
    )


def refuse_changing_mark(draft: Draft, readings: NumberReadings, mark: Mark, fix: str = "") -> None:
    """7,373 is no 7373 beside 2,5, nor where the other numbers are like 2.130 or 6.4."""
    is_used, spellings, group = draft.valid(), draft.cells.spellings, GROUP_MARK[mark]
    grouped = is_used & (abs(readings.values(mark)) > abs(readings.values(mark, both_marks=True)))
    if not grouped.any():
        return
    rivals = is_used & readings.needing("," if mark == "." else ".")
    if not rivals.any():
        rivals = is_used & matching(spellings, rf"\d[{mark}]\d")
        if not rivals.any() or (rivals & matching(spellings, rf"\d[{group}]\d")).any():
            return
        alike = matching(spellings, rf"\d[{mark}]\d{{3}}\D*$")[rivals].all()
        if not (alike or _stand_apart(draft, abs(readings.values(mark)), grouped, rivals)):
            return
    fix = fix or (
        f"Set the decimal option to 'both' if it does, or to '{mark}' if '{group}' groups "
        "thousands there."
    )
    raise InvalidInput(
        "ambiguous_number",
        f"Column {quoted(draft.name)} has {quoted(draft.example(rivals))} and "
        f"{quoted(draft.example(grouped))}, so its decimal mark may change. {fix}",
    )


def checked_numbers(cells: Cells, format: ValueFormat, fix: str = "") -> NumberReadings:
    """The readings of cells to predict, refused as an upload's are if their mark may change."""
    reader = cell_reader("number", format)
    readings = numbers_of(cells.spellings, reader)
    if format.version > 1 and not format.both_marks and readings.ambiguous().any():
        counts = np.where(declared_gaps(cells.spellings, reader), 0, cells.counts())
        draft = Draft(cells, format, counts, readings=readings)
        refuse_changing_mark(draft, readings, format.decimal, fix)
    return readings


def _stand_apart(draft: Draft, sizes: Floats, grouped: Bools, fractional: Bools) -> bool:
    """Whether thousands, none with a fraction, lie far above numbers that mostly have one."""
    others = draft.valid() & ~grouped & (sizes > 0)
    is_usual = 2 * draft.counts[fractional].sum() > draft.counts[others].sum()
    is_far = np.median(sizes[grouped]) > 30 * sizes[others].max(initial=0)
    return bool(is_usual and is_far and np.count_nonzero(fractional) > 3)
