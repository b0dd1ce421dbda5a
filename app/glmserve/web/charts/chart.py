"""A chart as pages, the API and the report know it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias


class Size(NamedTuple):
    """In CSS pixels."""

    width: int
    height: int


REGULAR = Size(440, 300)
SQUARE = Size(440, 400)
MEDIUM = Size(340, 260)
SMALL = Size(260, 160)


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    draw: Callable[..., None]
    """Takes the axes, then an Extract of each model if it is `of_models`, then `arguments`."""
    of_models: bool = False
    arguments: tuple[object, ...] = ()
    size: Size = REGULAR


Charts: TypeAlias = dict[str, Chart]
"""By the name in their address."""
