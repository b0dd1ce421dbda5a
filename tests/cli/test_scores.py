"""The summary's scores agree with the model's page."""

from glmserve.cli.summary import print_scores

REPORT = {"rows": 100, "source": "test", "intervals": {}, "positive_class": None}
REPORT |= {"confusion_matrix": None, "residuals": {"median_size": 7}}


def printed(capsys, metrics, **parts):
    print_scores(REPORT | {"metrics": metrics, "baseline": dict.fromkeys(metrics, 0.27)} | parts)
    return " ".join(capsys.readouterr().out.split())


def test_a_classifier_is_set_against_the_best_constant_answer(capsys):
    matrix = {"labels": ["No", "Yes"], "counts": [[48, 25], [5, 22]]}
    words = printed(capsys, {"accuracy": 0.7}, confusion_matrix=matrix, positive_class="Yes")
    assert "accuracy 0.7 0.73" in words


def test_a_regression_has_its_median_error_and_a_pricing_model_its_gini(capsys):
    balance = {"gini": 0.18}
    assert "The median error is 7." in printed(capsys, {"rmse": 90}, balance=balance)
    words = printed(capsys, {"pseudo_r2": 0.01}, balance=balance)
    assert "The Gini is 0.18." in words and "median" not in words
