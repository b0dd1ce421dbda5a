from typing import NamedTuple

import numpy as np
import pytest
from numba.core import event

from glmserve.glm.kernels.compiler import kernel, subroutine
from glmserve.glm.kernels.indirect import rare_part
from glmserve.glm.kernels.lending import lend


class Limits(NamedTuple):
    is_strict: bool
    most: float


class Numbers(NamedTuple):
    values: np.ndarray
    limits: Limits


@rare_part
def clip(numbers, first) -> int:
    count = 0
    for i in range(first, len(numbers.values)):
        if numbers.values[i] > numbers.limits.most:
            if numbers.limits.is_strict:
                raise ValueError("too large")
            numbers.values[i], count = numbers.limits.most, count + 1
    return count


@subroutine
def clip_lent(numbers):
    return clip(lend(numbers), 1)


@kernel
def clip_if(is_wanted, numbers):
    return clip_lent(numbers) if is_wanted else -1


class Stop(BaseException):
    pass


class Stopper(event.Listener):
    def on_start(self, _):
        raise Stop

    def on_end(self, _):
        pass


def test_a_part_is_compiled_at_its_first_call_and_errors_reach_python():
    numbers = Numbers(np.array([9.0, 1.0, 7.0, 8.0]), Limits(False, 5.0))
    assert clip_if(False, numbers) == -1
    with event.install_listener("numba:compiler_lock", Stopper()), pytest.raises(Stop):
        clip_if(True, numbers)
    with pytest.raises(ValueError, match="too large"):
        clip_if(True, numbers._replace(limits=Limits(True, 5.0)))
    with event.install_listener("numba:compiler_lock", Stopper()):
        assert clip_if(True, numbers) == 2
    assert numbers.values.tolist() == [9, 1, 5, 5]
