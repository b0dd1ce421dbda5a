"""The database's tables. Documents are UTF-8 JSON, kept as bytes so that they are served as is."""

import re
import secrets
from datetime import UTC, datetime

import sqlalchemy as sa

metadata = sa.MetaData()

_KEY = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_Sequence = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
# Sorted by code point in both databases.
_Keywords = sa.String().with_variant(sa.String(collation="C"), "postgresql")


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(10)}"


def as_key(text: str) -> str:
    """A client's id or name, or "" (which matches no row) if it can't be one.

    PostgreSQL would raise on a NUL rather than find nothing.
    """
    return text if _KEY.fullmatch(text) else ""


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


datasets = sa.Table(
    "datasets",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("created_at", sa.Double, nullable=False, index=True),
    sa.Column("document", sa.LargeBinary, nullable=False),
    sa.Column("keywords", _Keywords),
    sa.Column("row_count", sa.BigInteger),
)

# Datasets whose files are being written or removed. After a crash, only these files are swept.
loose_files = sa.Table(
    "loose_files",
    metadata,
    sa.Column("dataset_id", sa.String, primary_key=True),
    sa.Column("since", sa.Double, nullable=False),
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("created_at", sa.Double, nullable=False, index=True),
    sa.Column("started_at", sa.Double),
    sa.Column("ended_at", sa.Double),
    sa.Column("dataset_id", sa.String, nullable=False),
    sa.Column("idempotency_digest", sa.String, index=True, unique=True),
    sa.Column("status", sa.String, nullable=False, index=True),
    sa.Column("stage", sa.String, nullable=False),
    sa.Column("progress", sa.Double, nullable=False),
    sa.Column("loss", sa.Double),
    sa.Column("fit_s", sa.Double),
    # Counts every start. Only the latest attempt may write to the row.
    sa.Column("attempt", sa.Integer, nullable=False),
    # Counts the starts that weren't handed back by a clean stop.
    sa.Column("tries", sa.Integer, nullable=False),
    sa.Column("model_id", sa.String),
    sa.Column("error", sa.LargeBinary),
    sa.Column("spec", sa.LargeBinary, nullable=False),
    sa.Column("keywords", _Keywords),
)

models = sa.Table(
    "models",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("created_at", sa.Double, nullable=False, index=True),
    sa.Column("dataset_id", sa.String, index=True),
    sa.Column("name", sa.String),
    sa.Column("version", sa.Integer),
    sa.Column("outline", sa.LargeBinary, nullable=False),
    sa.Column("keywords", _Keywords),
    sa.Column("family", sa.String),
    sa.Column("score", sa.Double),
    sa.Index("ix_models_name_version", "name", "version", unique=True),
)

documents = sa.Table(
    "documents",
    metadata,
    sa.Column("model_id", sa.ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("kind", sa.String, primary_key=True),
    sa.Column("body", sa.LargeBinary, nullable=False),
)

# A name outlives its models, so that a version number never comes to mean another model.
names = sa.Table(
    "names",
    metadata,
    sa.Column("name", sa.String, primary_key=True),
    sa.Column("last_version", sa.Integer, nullable=False),
)

# A stack for each name: the top is live, and a rollback pops it.
promotions = sa.Table(
    "promotions",
    metadata,
    sa.Column("sequence", _Sequence, primary_key=True),
    sa.Column("name", sa.String, nullable=False, index=True),
    sa.Column(
        "model_id", sa.ForeignKey("models.id", ondelete="CASCADE"), nullable=False, index=True
    ),
)

# What each named model has predicted on each day, as counts in bins and sums. It holds no row.
traffic = sa.Table(
    "traffic",
    metadata,
    sa.Column("model_id", sa.ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("day", sa.Date, primary_key=True, index=True),
    sa.Column("rows", sa.BigInteger, nullable=False),
    sa.Column("totals", sa.LargeBinary, nullable=False),
)

# One row, raised whenever a model's id or name may come to mean something else.
revision = sa.Table("revision", metadata, sa.Column("value", sa.BigInteger, nullable=False))

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("seen_at", sa.Double, nullable=False),
)

# Open browser sessions, by the digest of their cookie. A backup leaves them out.
sessions = sa.Table(
    "sessions",
    metadata,
    sa.Column("digest", sa.String, primary_key=True),
    sa.Column("origin", sa.LargeBinary, nullable=False),
    sa.Column("ends_at", sa.Double, nullable=False),
)
