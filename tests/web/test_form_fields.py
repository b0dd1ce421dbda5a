import json
from typing import Literal

import pytest

from glmserve.json_types import Strict
from glmserve.schemas.spec import Spec
from glmserve.web.form_fields import field_groups, option_name, short_spec
from glmserve.web.form_words import in_form_words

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
        (
            "Use a learning_rate of 1, or leave it null.",
            "Use a “Learning rate” of 1, or leave it empty.",
        ),
        (
            'Its /effects gives it. Use "penalty": {"kind": "none"}.',
            "Its charts give it. Use “Penalty” none.",
        ),
        ("Use solver.kind gradient_descent.", "Use “Solver” gradient descent."),
        (
            "'it's cv.folds' can't be in features.keep.",
            "'it's cv.folds' can't be in “Columns to keep”.",
        ),
        ("'cv.folds': Input is 'x'. 'name' takes 2.", "“Folds”: Input is 'x'. “Name” takes 2."),
        ("'name': almost a copy of the target.", "'name': almost a copy of the target."),
    ],
)
def test_a_warnings_advice_names_the_forms_fields(detail, shown):
    assert in_form_words(detail) == shown


def test_every_option_that_names_columns_is_a_picker():
    pickers = {path for path, field in FIELDS.items() if field.kind in ("column", "columns")}
    assert pickers >= {"event_column", "split.test_column.column", "features.splines"}


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"split": {"group_column": "sex"}}, "split.group_column"),
        ({"split": {"test_size": 2}}, "split.test_size"),
        ({"cv": {"folds": 3, "fold_column": "sex"}}, "cv.folds"),
        ({"weight_column": "nothing"}, "weight_column"),
        ({"family": "binomial", "target": "sex", "positive_class": "x"}, "positive_class"),
        ({"family": "cox"}, "event_column"),
        ({"features": {"exclude": ["target"]}}, "features.exclude"),
    ],
)
def test_a_refused_spec_carries_its_field(client, options, field):
    answer = client.post("/api/v1/jobs", json={"dataset": "diabetes"} | options)
    assert (answer.status_code, answer.json()["field"]) == (422, field)


def test_only_a_page_is_refused_in_the_forms_words(client):
    spec = {"dataset": "diabetes", "solver": {"learning_rate": 1}}
    from_page = {"X-Requested-With": "glmserve-page"}
    to_program = client.post("/api/v1/jobs", json=spec).json()["detail"]
    to_page = client.post("/api/v1/jobs", json=spec, headers=from_page).json()["detail"]
    assert to_program.startswith("solver.learning_rate has no effect with solver.kind auto")
    assert to_page.startswith("“Learning rate” has no effect with “Solver” auto")
    assert "field" not in client.get("/api/v1/jobs/none").json()


def test_an_options_name_keeps_a_columns_name_as_it_is():
    assert option_name("features.polynomial.Floor_m.2") == "Polynomial: Floor_m.2"
    assert option_name("split.test_column.value") == "Its value in test rows"
