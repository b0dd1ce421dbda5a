"""A column of labels: which spellings are one level, and whether it is a category or a text."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from glmserve.ingest.cells import sorted_levels
from glmserve.ingest.decisions.draft import FEW_VALUES, Draft
from glmserve.ingest.decisions.many_levels import ManyLevels
from glmserve.json_types import ColumnType
from glmserve.model.cells import MISSING_TOKENS, YES_NO, composed, level_key
from glmserve.model.cells.text import NO, TICKS, YES
from glmserve.model.inputs import cell_reader
from glmserve.schemas.precedent import KnownColumn
from glmserve.table import Column
from glmserve.wording import quoted

_MOST_LEVELS_OF_ANY_CATEGORY = 20
_MANY_SPELLINGS = 1_000
_PARTNERS = {**dict(YES_NO), **{no: yes for yes, no in YES_NO}}


def says_yes_and_no(keys: Collection[str]) -> bool:
    """Whether the levels say both, in more ways than two. Alone, N may be north, and F female."""
    said = set(keys) & {*YES, *NO}
    others = set(keys) - said - MISSING_TOKENS
    if len(said) < 3 or said.isdisjoint(YES) or said.isdisjoint(NO):
        return False
    if any(len(key) == 1 or any(map(str.isdigit, key)) for key in others):
        return False
    initials = {key[0] for key in said if len(key) > 1}
    letters = (key for key in said if len(key) == 1 and key.isalpha())
    return all(key in initials or _PARTNERS[key] in said for key in letters)


def label_column(
    draft: Draft, forced: ColumnType | None, known: KnownColumn | None = None
) -> Column:
    """An earlier file settles the type, and whether a blank is a no: one month may have no no."""
    if draft.uploaded.is_whole and len(draft.cells.spellings) < _MANY_SPELLINGS:
        column = _of_few_spellings(draft, forced, known)
    else:
        levels = ManyLevels(draft.uploaded.text, draft.format)
        column = levels.column()
        if levels.merged:
            _warn_of_merging(draft, [levels.merged[1]], [levels.merged[2]])
    distinct = len(column.levels)
    is_many = distinct > _MOST_LEVELS_OF_ANY_CATEGORY
    is_text = is_many and 2 * distinct > len(column) - column.count_gaps()
    type = forced or (known and known.type) or ("text" if is_text else "category")
    return replace(column, type=type, format=draft.format)


def _of_few_spellings(draft: Draft, forced: ColumnType | None, known: KnownColumn | None) -> Column:
    cells = draft.uploaded
    written = spellings = cells.spellings.to_pylist()
    if draft.format.missing_tokens:
        is_gap = cell_reader("category", draft.format).is_gap
        spellings = ["" if is_gap(text) else text for text in spellings]
    tidy = [composed(text) for text in spellings]
    keys = [level_key(text) for text in tidy]
    is_few = not forced and len(set(keys)) <= 2 * FEW_VALUES
    if (known and known.format.yes_no) or (is_few and says_yes_and_no(keys)):
        draft.record(yes_no=True)
        keys = ["yes" if key in YES else "no" if key in NO else key for key in keys]
    marks = set(keys) - {""}
    if known:
        is_ticked = known.format.blank_is_no and (not marks or _are_ticks(marks))
    else:
        is_ticked = not forced and "" in written and _are_ticks(marks)
    if is_ticked:
        draft.record(blank_is_no=True)
        keys = [key and "yes" for key in keys]
    levels = _usual_spellings(tidy, keys, cells.counts().tolist())
    _warn_of_merging(draft, tidy, levels)
    if is_ticked:
        _warn_of_ticks(draft, max(levels))
        levels = [level if text else "no" for text, level in zip(written, levels, strict=True)]
    ordered, codes = sorted_levels(levels)
    return Column(cells.name, "category", cells.for_each_row(codes), ordered)


def _are_ticks(keys: set[str]) -> bool:
    """Together, x and y are names."""
    return bool(keys) and keys <= {*TICKS, "yes", "y", "true"} and not keys >= {"x", "y"}


def _usual_spellings(tidy: list[str], keys: Sequence[str], counts: Sequence[int]) -> list[str]:
    """For each spelling, the most frequent one of its key; of equals, the first when sorted."""
    if len(set(keys)) == len(keys):
        return tidy
    totals: Counter[tuple[str, str]] = Counter()
    for text, key, count in zip(tidy, keys, counts, strict=True):
        totals[text, key] += count
    usual: dict[str, str] = {}
    for text, key in sorted(totals, key=lambda pair: (-totals[pair], pair)):
        usual.setdefault(key, text)
    return [usual[key] for key in keys]


def _warn_of_merging(draft: Draft, spellings: Sequence[str], levels: Sequence[str]) -> None:
    are_answers = draft.format.yes_no or draft.format.blank_is_no
    alike = "say the same" if are_answers else "differ only in case"
    for text, level in zip(spellings, levels, strict=True):
        if text != level:
            detail = (
                f"In {quoted(draft.name)}, levels that {alike} are one: "
                f"{quoted(text)} is read as {quoted(level)}."
            )
            draft.warn("levels_merged", detail)
            return


def _warn_of_ticks(draft: Draft, tick: str) -> None:
    draft.warn(
        "tick_column",
        f"{quoted(draft.name)} holds {quoted(tick)} or nothing, so an empty cell is read as 'no'. "
        f"Set column_type={draft.name}:category to leave it missing.",
    )
