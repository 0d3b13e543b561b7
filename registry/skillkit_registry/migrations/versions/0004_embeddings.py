"""Vectors for search by meaning. The index adds the rows of existing skills when it starts."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "embeddings",
        sa.Column("serial", sa.Integer),
        sa.Column("skill_pk", sa.Integer, nullable=False),
        sa.Column("model", sa.Text),
        sa.Column("vector", sa.LargeBinary),
        sa.PrimaryKeyConstraint("serial", name="pk_embeddings"),
        sa.UniqueConstraint("skill_pk", name="uq_embeddings_skill_pk"),
        sa.ForeignKeyConstraint(["skill_pk"], ["skills.pk"], name="fk_embeddings_skill_pk"),
        sqlite_autoincrement=True,
    )
