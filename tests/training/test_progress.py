import pytest

from glmserve.training.run import train
from tests.training.fits import simulate, spec_of, table_of


@pytest.mark.parametrize(
    ("penalty", "epochs"), [("none", 3_000), ("ridge", 100), ("ridge", None)], ids=str
)
def test_gradient_descent_reports_a_loss_along_its_whole_bar(penalty, epochs):
    solver, seen = {"kind": "gradient_descent", "epochs": epochs}, []
    spec = spec_of(family="binomial", penalty={"kind": penalty}, solver=solver)
    train(table_of(simulate("binomial")), spec, seen.append, 1)
    shares = [report.progress for report in seen]
    assert shares == sorted(shares)
    assert min(report.progress for report in seen if report.loss is not None) <= 0.1
    descent = [report.loss for report in seen if report.stage == "descent"]
    assert descent == pytest.approx(sorted(descent, reverse=True))
