"""Counts of the rows that each model has predicted, by day."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "traffic",
        sa.Column(
            "model_id", sa.String, sa.ForeignKey("models.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("day", sa.Date, primary_key=True, index=True),
        sa.Column("rows", sa.BigInteger, nullable=False),
        sa.Column("totals", sa.LargeBinary, nullable=False),
    )
