"""Users' names and values, as messages put them."""

import re
from collections.abc import Hashable, Sequence
from datetime import timedelta

LONGEST_QUOTE = 100
# Control characters, and the marks that reverse the direction of the text after them.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, keep: str = "") -> str:
    """Spell out control characters, in a way that is also valid inside a JSON string."""
    return _UNSAFE.sub(lambda hit: hit[0] if hit[0] in keep else f"\\u{ord(hit[0]):04x}", text)


def quoted(value: object) -> str:
    """Text is cut short, and its control characters are spelled out."""
    if not isinstance(value, str):
        return str(value)
    return repr(f"{value[:LONGEST_QUOTE]}{'…' if len(value) > LONGEST_QUOTE else ''}")


def listed(values: Sequence[object], most: int = 8) -> str:
    shown = ", ".join(map(quoted, values[:most]))
    return f"{shown} and {len(values) - most:,} more" if len(values) > most else shown


def column_name(label: Hashable) -> str:
    """A pandas label as a file would spell it. The levels of a header are joined."""
    parts = label if isinstance(label, tuple) else (label,)
    return " ".join(filter(None, map(str, parts)))


def clock_text(span: timedelta) -> str:
    """In hours, minutes and seconds, such as -36:00:05.5."""
    minutes, rest = divmod(abs(span), timedelta(minutes=1))
    sign, seconds = "-" * (span < timedelta()), str(rest).removeprefix("0:00:")
    return f"{sign}{minutes // 60}:{minutes % 60:02}:{seconds}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
