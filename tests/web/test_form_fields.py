import json
from typing import Literal

import pytest

from glmserve.json_types import Strict
from glmserve.schemas.spec import Spec
from glmserve.web.form_fields import advice_in_form_words, field_groups, short_spec

FIELDS = {
    field.path: field
    for group in field_groups(Spec, ["precedent", "text_classes"]).values()
    for field in group
}


def test_every_option_of_the_spec_has_a_field():
    def paths(document, prefix=""):
        for key, value in document.items():
            if isinstance(value, dict) and value:
                yield from paths(value, f"{prefix}{key}.")
            else:
                yield prefix + key

    spec = Spec(
        dataset="iris",
        target_transform={"function": "log"},
        split={"test_column": {"column": "a", "value": 1}},
    )
    assert set(FIELDS) == set(paths(spec.model_dump()))


def test_every_choice_and_example_that_the_form_offers_is_valid():
    offers = [(path, choice) for path, field in FIELDS.items() for choice, _ in field.choices]
    offers += [(path, field.example) for path, field in FIELDS.items() if field.kind == "json"]
    assert len(offers) > 30
    for path, text in offers:
        spec = {"dataset": "iris", "target_transform": {"function": "log"}}
        group, _, key = path.rpartition(".")
        (spec.setdefault(group, {}) if group else spec)[key] = json.loads(text)
        Spec.model_validate(spec)


def test_help_defaults_and_choices_come_from_the_class():
    class Options(Strict):
        warm_start: Literal["off", "per_fold"] = "off"
        """Where a fit begins."""
        depth: int = 3

    warm_start, depth = field_groups(Options)[""]
    assert (warm_start.label, warm_start.help) == ("Warm start", "Where a fit begins.")
    assert (warm_start.placeholder, warm_start.choices) == ("off", (('"per_fold"', "per fold"),))
    assert (depth.kind, depth.placeholder) == ("number", "3")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cv": {"folds": 10}},
        {"features": {"expand": "none"}},
        {"features": {"expand": "none"}, "cv": {"folds": 5}},
        {"penalty": {"kind": "lasso"}},
    ],
)
def test_a_short_spec_holds_what_it_takes_to_train_the_same_model(options):
    given = {"dataset": "iris", **options}
    assert short_spec(Spec.model_validate(Spec(**given).model_dump())) == given


@pytest.mark.parametrize(
    ("detail", "shown"),
    [
        ("Set column_type=a:b\nc:number to read them.", "Set its type to number to read them."),
        (
            "Set column_missing=a:b:-9, or missing_token=-9 for all.",
            "Set its missing value to -9, or “Missing token” to -9 for all.",
        ),
        (
            "'first_year' has a sheet. Set first_year.",
            "'first_year' has a sheet. Set “First year”.",
        ),
    ],
)
def test_a_warnings_advice_names_the_forms_fields(detail, shown):
    assert advice_in_form_words(detail) == shown


def test_every_option_that_names_columns_is_a_picker():
    pickers = {path for path, field in FIELDS.items() if field.kind in ("column", "columns")}
    assert pickers >= {"event_column", "split.test_column.column", "features.splines"}
