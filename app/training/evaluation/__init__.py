"""How good a model is: at the end of training, at another threshold, and on other rows."""

from app.training.evaluation.assessment import Assessment, assess
from app.training.evaluation.classification import report_at
from app.training.evaluation.other_rows import evaluate, evaluation_inputs

__all__ = ["Assessment", "assess", "evaluate", "evaluation_inputs", "report_at"]
