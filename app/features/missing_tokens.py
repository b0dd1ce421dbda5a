"""The words that people write for a gap."""

from app.table import level_key

MISSING_TOKENS = frozenset(
    {
        *("", "na", "n/a", "n.a.", "n.a", "n.d.", "n/d", "nan", "-nan", "nat", "<na>"),
        *("null", "(null)", "\\n", "none", "nil", "missing", "(blank)"),
        *("?", ".", "..", "...", "-", "--", "---", "–", "—"),
        *("#n/a", "#na", "#null!", "#div/0!", "#value!", "#ref!", "#num!", "#name?"),
    }
)


def is_missing_token(text: str) -> bool:
    """Such a cell is a gap in a number or date column and in a target; elsewhere it is a level."""
    return level_key(text) in MISSING_TOKENS
