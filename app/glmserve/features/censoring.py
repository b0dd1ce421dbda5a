"""What the names of columns say about times that may be censored."""

import re
from collections.abc import Iterable

import numpy as np

from glmserve.json_types import Notice
from glmserve.table import Column
from glmserve.wording import quoted

_CENSORED = "cens|censor(ed|ing)?|censur[a-z]*|cnsr|alive"
_NO_EVENT = re.compile(
    rf"\b({_CENSORED}|living|surviv(ed|or|ing|es)|active|retained|"
    r"(event|disease|relapse|progression) ?free$)\b"
)
_ENDING = re.compile(rf"((vital|os|pfs) )?status|(is )?({_CENSORED}|event|death|dead|died)")
_TIME = re.compile(r"\b([a-z]{0,4}time|days|weeks|months|duration|tenure|follow ?up)\b")
_MOST_MARKS, _ROWS_SEEN = 3, 5_000


def _words(name: str) -> str:
    """isCensored and IS_CENSORED both give `is censored`."""
    return " ".join(re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def may_mark_no_event(name: str) -> bool:
    """Whether yes or 1 can mean that the row was censored, as under CDISC's name CNSR."""
    return _NO_EVENT.search(_words(name)) is not None


def censored_target(target: Column, columns: Iterable[Column]) -> list[Notice]:
    """A warning, if the target is named as a time and another column as how that ended."""
    if target.type != "number" or not _TIME.search(_words(target.name)):
        return []
    for column in (one for one in columns if _ENDING.fullmatch(_words(one.name))):
        if 2 <= len(np.unique(column.gather(slice(_ROWS_SEEN)))) <= _MOST_MARKS:
            detail = (
                f"If {quoted(column.name)} says whether each {quoted(target.name)} ended in an "
                "event or was cut short, a model of the plain number misleads. Then set family to "
                f"'cox' and event_column to {quoted(column.name)}."
            )
            return [Notice(code="target_may_be_censored", detail=detail, column=target.name)]
    return []
