"""The API's messages as a page says them: with the forms' labels in place of options' keys."""

import json
import re
from functools import cache

from glmserve.schemas.dataset import ReadOptions
from glmserve.schemas.spec import Spec
from glmserve.web.form_fields import field_groups

# Text in quotes is the person's own, unless it opens a complaint about a field.
_PIECE = re.compile(
    r"(?:^|(?<=\. ))'(?P<subject>[\w.]+)'(?=: [A-Z]| takes | is required)"
    r"|(?<!\w)'.*?'(?!\w)"
    r"|\b(?P<key>[a-z]\w*(?:\.[a-z]\w*)*)(?P<after>=| option\b)?"
)
_ADVICE = (
    (r"\bcolumn_type=.+?:(number|category|date|text)\b", r"its type to \1"),
    (r"\bcolumn_missing=.+?:(?=[^:]+$)", "its missing value to "),
    (r"\b([Ll]eave (?:it|lambda)) null\b", r"\1 empty"),
    (r"\b([Ii]ts) /effects gives", r"\1 charts give"),
    (r'"penalty": \{"kind": "(\w+)"\}', r"penalty.kind \1"),
)


def in_form_words(detail: str) -> str:
    for pattern, plain in _ADVICE:
        detail = re.sub(pattern, plain, detail, flags=re.DOTALL)
    return _PIECE.sub(_reworded, detail)


def _reworded(piece: re.Match[str]) -> str:
    labels, choices = _vocabulary()
    if subject := piece["subject"]:
        return next(
            (labels[key] for key in labels if f"{subject}.".startswith(f"{key}.")), piece[0]
        )
    key, after = piece["key"], piece["after"] or ""
    # A key of one word, such as name or sheet, is also a word of ordinary sentences.
    if key in labels and (after or not key.isalpha()):
        return labels[key] + after.replace("=", " to ")
    return choices.get(piece[0], piece[0])


@cache
def _vocabulary() -> tuple[dict[str, str], dict[str, str]]:
    """The labels by key, and the words for the choices."""
    groups = [*field_groups(Spec, ("precedent",)).values(), *field_groups(ReadOptions).values()]
    fields = [field for group in groups for field in group]
    labels = {field.path: f"“{field.label}”" for field in fields}
    labels |= {key.partition(".")[2]: labels[key] for key in labels if re.search(r"\..*_", key)}
    labels["target_transform"] = labels["target_transform.function"]
    labels["split.test_column"] = labels["split.test_column.column"]
    choices = {json.loads(key): text for one in fields for key, text in one.choices if "_" in key}
    return labels, choices
