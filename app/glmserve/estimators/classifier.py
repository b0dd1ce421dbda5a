"""`glmserve.Classifier`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets

from glmserve.arrays import Floats, Ints
from glmserve.estimators.base import Estimator, Refused, Section, checked_weights, target_name
from glmserve.estimators.tables import checked_rows, checked_target
from glmserve.model.labels import has_target, labels_of
from glmserve.table import Column
from glmserve.wording import listed


@dataclass(kw_only=True, repr=False, eq=False)
class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """Predicts a class and its probability. With no parameters it is the service's default model.

    The parameters are the spec's fields, as for `Regressor`. `class_weight` is `"balanced"`, or a
    dict of weights by class that multiply those of the rows.
    """

    positive_class: Any = None
    class_weight: str | Mapping[Any, float] | None = None
    threshold: Section = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learns from every row. `sample_weight` is the spec's `weight_column`."""
        rows = checked_rows(self, X, is_fit=True)
        labels = checked_target(self, y, rows, None)
        check_classification_targets(labels)
        classes, codes = np.unique(labels, return_inverse=True)
        weights, fields = checked_weights(sample_weight, labels), dict[str, Any]()
        if isinstance(self.class_weight, Mapping):
            by_class = compute_sample_weight(dict(self.class_weight), labels)
            weights, fields = by_class * (1 if weights is None else weights), {"class_weight": None}
        count = len(np.unique(codes if weights is None else codes[weights > 0]))
        if count < 2:
            raise Refused("constant_target", "y has only one class, so there is nothing to learn.")
        own = _as_column(target_name(y), classes)
        family = "binomial" if count == 2 else "multinomial"
        fields["text_classes"] = isinstance(classes[0], str)
        self._fit(X, rows, own.take(codes), weights, family=family, **fields)
        spelled = labels_of(own, own.values)
        self.classes_ = classes
        # A class whose rows all weigh nothing is in `classes_`, and not in the model.
        self._places: Ints = np.array([spelled.index(one) for one in self.predictor_.classes or ()])
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """By the model's `threshold` or class weights, so it need not be the likeliest class."""
        chosen = [scored.chosen for scored in self._scored(X) if scored.chosen is not None]
        return np.asarray(self.classes_[self._places[np.concatenate(chosen)]])

    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes), in the order of `classes_`."""
        known = np.concatenate([scored.mean for scored in self._scored(X)])
        probabilities = np.zeros((len(known), len(self.classes_)))
        probabilities[:, self._places] = known
        return probabilities


def _as_column(name: str, classes: NDArray[Any]) -> Column:
    """A row for each class, spelled as the server would spell it."""
    if classes.dtype.kind in "iuf" and np.abs(classes).max() < 2**53:
        return Column(name, "number", classes.astype(np.float64))
    texts = [str(one).lower() if isinstance(one, bool) else str(one) for one in classes.tolist()]
    levels, codes = np.unique(texts, return_inverse=True)
    column = Column(name, "category", codes.astype(np.int32), tuple(levels.tolist()))
    if gaps := [
        text for text, is_class in zip(texts, has_target(column), strict=True) if not is_class
    ]:
        detail = f"In y, {listed(gaps)} spells a gap. Drop those rows, or rename the class."
        raise Refused("invalid_values", detail)
    return column
