import numpy as np

from glmserve.glm.kernels import rows
from glmserve.training.warm_up import warm_up


def test_the_warm_up_reaches_the_moments_of_large_tables_in_both_precisions(monkeypatch):
    """Only a large table uses this kernel, so a first large job would wait for it to compile."""
    seen, real = set(), rows.dense_moments

    def watched(dense, *rest):
        seen.add(dense.dtype.type)
        return real(dense, *rest)

    monkeypatch.setattr(rows, "dense_moments", watched)
    warm_up()
    assert seen == {np.float32, np.float64}
