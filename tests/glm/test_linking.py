import numba
import numpy as np

from glmserve.glm.kernels.linking import optimising_once


def test_only_what_python_calls_gets_machine_code_and_other_numba_code_is_as_before():
    @numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)
    def inner(x):
        return np.sort(x)[-1] + x.sum()

    ours, theirs = (numba.njit(lambda x: inner(x) + np.sort(x)[0]) for _ in range(2))
    numbers = np.array([3.0, 1.0, 2.0])
    with optimising_once(ours.targetctx, ours.py_func.__qualname__):
        assert ours(numbers) == 10
    (part,) = inner.overloads.values()
    assert not part.library._compiled
    assert theirs(numbers) == 10
    assert type(theirs.overloads[theirs.signatures[0]].library).__module__ == "numba.core.codegen"
