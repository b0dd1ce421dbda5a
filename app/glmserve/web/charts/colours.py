"""The charts' colours. A chart is drawn in the light ones, and its SVG names the dark ones."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.colors import Colormap

_DARK: dict[str, str] = {}
_SHADES = 20


def _colour(light: str, dark: str) -> str:
    _DARK[light] = dark
    return light


def _shades(colour: str, strongest: float = 1.0) -> list[str]:
    """From the card's colour, which stands for zero in both themes, towards this one."""

    def mixed(start: str, end: str, share: float) -> str:
        channels = zip(bytes.fromhex(start[1:]), bytes.fromhex(end[1:]), strict=True)
        return "#" + bytes(round(first + share * (last - first)) for first, last in channels).hex()

    return [
        _colour(mixed(CARD, colour, share), mixed(_DARK[CARD], _DARK[colour], share))
        for share in (strongest * step / _SHADES for step in range(_SHADES + 1))
    ]


CARD, INK = _colour("#ffffff", "#1b2229"), _colour("#1f2933", "#e2e8ee")
MUTED, FAINT = _colour("#596673", "#9fadba"), _colour("#c5ccd3", "#4d5966")
AXIS, GRID = _colour("#b9c2cb", "#566371"), _colour("#edf0f3", "#28313a")
STRIPE, DATA = _colour("#f1f3f6", "#222b34"), _colour("#d5dce3", "#3b4753")
BLUE, ORANGE = _colour("#2b6fae", "#62a8e8"), _colour("#d9782d", "#f0a05c")
PALETTE = [
    BLUE,
    ORANGE,
    _colour("#2f9470", "#55c39a"),
    _colour("#b5487f", "#e482b3"),
    _colour("#7560b8", "#a896e6"),
    _colour("#a8921f", "#d4c04f"),
    _colour("#3fa9c9", "#86dcef"),
    _colour("#7a5540", "#bd9780"),
]
SIGNED = [*_shades(ORANGE)[:0:-1], *_shades(BLUE)]
UNDER_TEXT = _shades(BLUE, strongest=0.55)
"""Faint enough for text in INK to be read on each."""


def colour_map(shades: list[str]) -> Colormap:
    from matplotlib.colors import ListedColormap

    return ListedColormap(shades)


def with_dark_theme(svg: str) -> str:
    """Programs that know no themes ignore these rules, and show the light chart."""
    used = sorted(set(re.findall(r"(fill|stroke): (#[0-9a-f]{6})", svg)))
    rules = "".join(
        f'[style*="{part}: {light}"]{{{part}:{_DARK[light]}!important}}'
        for part, light in used
        if light in _DARK
    )
    dark = f"@media screen and (prefers-color-scheme: dark){{{rules}}}"
    return svg.replace("</style>", f"{dark}</style>", 1)
