"""Which rows of a Cox model ended in the event."""

import numpy as np

from glmserve.arrays import Bools, Ints
from glmserve.errors import InvalidInput
from glmserve.features.censoring import may_mark_no_event
from glmserve.json_types import Label, Notice
from glmserve.model.labels import distinct_labels, find_label, has_target
from glmserve.refusals import refuse_values
from glmserve.schemas.spec import Spec
from glmserve.table import Column
from glmserve.wording import counted, listed, quoted

_MOST_VALUES = 20


def find_events(column: Column | None, rows: Ints, spec: Spec) -> tuple[Bools, Label]:
    """For every row of the table; and the value that marks an event."""
    if column is None:
        raise InvalidInput(
            "event_required",
            f"family cox reads {quoted(spec.target)} as a time, and needs to know whether each "
            "ended in the event or was censored. Name that column in event_column.",
            field="event_column",
        )
    need = "event_column needs a value in every row"
    refuse_values(
        column,
        rows,
        ~has_target(column)[rows],
        need,
        "Correct or remove such rows.",
        "event_column",
    )
    labels, stored = distinct_labels(column, rows)
    name = quoted(column.name)
    if len(labels) > _MOST_VALUES:
        raise InvalidInput(
            "invalid_values",
            f"event_column takes a column that says how each time ended, but {name} has "
            f"{len(labels):,} different values. Name another column.",
            field="event_column",
        )
    place = find_label(labels, True if spec.event_value is None else spec.event_value)
    if spec.event_value is None:
        # Studies also code events as 2 and censored rows as 1, so nothing is guessed.
        others = len(labels) - (place is not None) - (find_label(labels, False) is not None)
        if others:
            raise InvalidInput(
                "event_value_required",
                f"event_column: {name} has the values {listed(labels)}. Set event_value to the one "
                "that marks the event. All others then count as censored.",
                field="event_value",
            )
        if place is not None and may_mark_no_event(column.name):
            raise InvalidInput(
                "event_value_required",
                f"event_column: under the name {name}, {quoted(labels[place])} may mark the rows "
                f"that had no event. Set event_value to the one of {listed(labels)} that marks "
                "the event.",
                field="event_value",
            )
    if place is None:
        wanted = "an event" if spec.event_value is None else quoted(spec.event_value)
        raise InvalidInput(
            "no_events",
            f"event_column: no row has {wanted} in {name}, only {listed(labels)}.",
            field="event_column",
        )
    return column.values == stored[place], labels[place]


def censoring_warnings(column: Column, rows: Ints, event: Label) -> list[Notice]:
    """A third mark is a competing cause, an unknown outcome or another spelling of the event."""
    labels, stored = distinct_labels(column, rows)
    if len(labels) < 3:
        return []
    values = column.values[rows]
    others = ", ".join(
        f"{quoted(label)} in {counted(int(np.count_nonzero(values == own)), 'row')}"
        for label, own in zip(labels, stored, strict=True)
        if label != event
    )
    detail = (
        f"Only {quoted(event)} in {quoted(column.name)} is the event. These all count as "
        f"censored: {others}. If one also means the event, correct it. If one is a competing "
        "cause, 1 − survival overstates how many will have the event."
    )
    return [Notice(code="several_censored_values", detail=detail, column=column.name)]


def check_events(events: Bools, name: str | None) -> None:
    """Of the training rows."""
    if (count := int(np.count_nonzero(events))) < 2:
        raise InvalidInput(
            "no_events",
            f"The training rows have {counted(count, 'event')} in {quoted(name)}, and a Cox model "
            "needs at least 2. Add rows, or change split.",
        )
