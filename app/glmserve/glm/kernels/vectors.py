"""Vector arithmetic. Loops from zero over whole arrays are the ones that Numba vectorises."""

from glmserve.arrays import Floats, Ints
from glmserve.glm.kernels.compiler import inlined, subroutine


@subroutine
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@subroutine
def add_scaled(target: Floats, scale: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] += scale * source[i]


@subroutine
def fill(target: Floats, value: float) -> None:
    for i in range(len(target)):
        target[i] = value


@inlined
def four_of(numbers: Ints, first: int) -> tuple[int, int, int, int]:
    """The last is repeated if there are fewer."""
    last = len(numbers) - 1
    b, c, d = min(first + 1, last), min(first + 2, last), min(first + 3, last)
    return numbers[first], numbers[b], numbers[c], numbers[d]
