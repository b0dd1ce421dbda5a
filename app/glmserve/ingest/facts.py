"""What a dataset says about itself."""

from collections import Counter
from collections.abc import Iterable

from glmserve.json_types import Notice
from glmserve.schemas.dataset import ColumnInfo, DatasetFacts, Reading
from glmserve.table import Table

_MOST_OF_A_KIND = 20


def describe(
    table: Table,
    reading: Reading,
    warnings: Iterable[Notice] = (),
    default_target: str | None = None,
) -> DatasetFacts:
    columns = [
        ColumnInfo(name=column.name, type=column.type, missing=column.count_gaps())
        for column in table
    ]
    return DatasetFacts(
        rows=table.n_rows,
        columns=columns,
        reading=reading,
        warnings=_bounded(warnings),
        default_target=default_target,
    )


def _bounded(warnings: Iterable[Notice]) -> list[Notice]:
    """A wide file can earn the same warning thousands of times."""
    seen: Counter[str] = Counter()
    kept = []
    for warning in warnings:
        seen[warning.code] += 1
        if seen[warning.code] <= _MOST_OF_A_KIND:
            kept.append(warning)
    return kept + [
        Notice(code=code, detail=f"The same holds for {count - _MOST_OF_A_KIND:,} more columns.")
        for code, count in seen.items()
        if count > _MOST_OF_A_KIND
    ]
