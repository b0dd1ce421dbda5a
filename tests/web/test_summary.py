from types import SimpleNamespace

import pytest

from glmserve.schemas.prediction import Effect, EffectAxis, Effects
from glmserve.schemas.report import ConfusionMatrix, Interval, Report, Scores
from glmserve.schemas.spec import Spec
from glmserve.web.summary import drivers
from glmserve.web.verdict import headline, score_tiles, verdict


def facts_of(family, **options):
    spec = Spec(dataset="d", target="price", **options)
    return SimpleNamespace(
        family=family,
        spec=spec,
        quantile=spec.quantile,
        classes=None,
        total_column=None,
        terms=None,
        importance=[SimpleNamespace(name="age", spread=2), SimpleNamespace(name="idle", spread=0)],
    )


FACTS = facts_of("gaussian")


@pytest.mark.parametrize(
    ("rmse", "lowest_r2", "ending"),
    [
        (5, 0.5, "50% below that of a baseline that ignores every column."),
        (9, -0.1, "10% below that of a baseline that ignores every column, a gap that could"),
        (10, -0.1, "no better than that of a baseline"),
        (12, -0.9, "20% above that of a baseline that ignores every column, which is worse."),
    ],
)
def test_the_verdict_flatters_no_model(rmse, lowest_r2, ending):
    report = Report(
        source="test",
        rows=40,
        metrics=Scores(rmse=rmse, mae=3),
        baseline=Scores(rmse=10, r2=0),
        intervals={"r2": Interval(lower=lowest_r2, upper=0.9)},
    )
    assert ending in verdict(FACTS, report)
    assert "off by 3 on average" in verdict(FACTS, report)


@pytest.mark.parametrize("labels", [["No", "Yes"], [1, 0]])
def test_a_low_threshold_is_set_against_the_best_constant_answer(labels):
    report = Report(
        source="test",
        rows=100,
        metrics=Scores(accuracy=0.7, f1=0.6),
        baseline=Scores(accuracy=0.27, f1=0.425),
        threshold=0.2,
        positive_class=labels[1],
        confusion_matrix=ConfusionMatrix(labels=labels, counts=[[48, 25], [5, 22]]),
    )
    assert f"Always answering {labels[0]} gets 73%" in verdict(facts_of("binomial"), report)
    notes = {tile.name: tile.note for tile in headline(facts_of("binomial"), report)}
    assert notes == {"Accuracy": "baseline 0.73", "F1": "baseline 0.425"}


def test_a_curve_that_turns_is_given_no_direction():
    axis = EffectAxis(column="age", kind="number", points=[0.0, 1.0, 2.0])
    effects = Effects(scale="price", effects=[Effect(axes=[axis], values=[-1, 2, 1])])
    assert drivers(FACTS, effects) == {"age": "its effect both rises and falls"}


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ([0, 5, 4.9, 10], "higher values raise the prediction"),
        ([10, 3, 5, 0], "higher values mostly lower the prediction"),
    ],
)
def test_a_wobble_does_not_hide_a_direction(values, words):
    axis = EffectAxis(column="age", kind="number", points=[0.0, 1.0, 2.0, 3.0])
    effects = Effects(scale="price", effects=[Effect(axes=[axis], values=values)])
    assert drivers(FACTS, effects) == {"age": words}


def test_a_quantile_is_judged_by_the_share_below_it_and_its_own_loss():
    facts = facts_of("quantile", quantile=0.9)
    scores = {"metrics": Scores(pinball=2, share_below=0.88), "baseline": Scores(pinball=8)}
    found = verdict(facts, Report(source="test", rows=40, **scores))
    assert "88% of the time, where 90% is the aim" in found and "Its loss is 25%" in found


def test_a_score_gets_more_digits_only_if_they_tell_it_from_its_baseline():
    def shown(score, baseline):
        report = SimpleNamespace(
            metrics={"f1": score}, baseline={"f1": baseline}, confusion_matrix=None
        )
        return score_tiles(report, ["f1"])[0][1:]

    assert shown(22 / 51, 22 / 51 + 1e-16) == ("0.431", "baseline 0.431")
    assert shown(0.4314, 0.4311) == ("0.4314", "baseline 0.4311")
