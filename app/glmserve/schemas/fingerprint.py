"""What a model keeps to recognise its training rows. No route gives it, and no export has it."""

from pydantic import ConfigDict

from glmserve.json_types import Answer


class _Binary(Answer):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


class RowHashes(_Binary):
    """The leading bits of a hash of each row, sorted, so that nothing of their order is left."""

    columns: list[str]
    bits: int
    steps: bytes
    """From each hash to the next, in four bytes."""
    is_whole: bool = True
    """Of very many rows only the lowest hashes are kept. No row with a higher one can be told."""


class RowPlaces(_Binary):
    """Where the training rows stood in their table."""

    rows: int
    digest: str
    """Of the whole table's hashes, in order."""
    trained: bytes
    """A bit for each row."""


class Fingerprint(Answer):
    hashes: list[RowHashes]
    """The first that a table has the columns for is used. The last needs no others than an
    evaluation does."""
    places: RowPlaces | None = None
    """Kept where different rows are often alike in the last one's columns, or it isn't whole."""
    groups: RowHashes | None = None
    """Of split.group_column."""
