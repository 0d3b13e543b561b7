"""The index for a search by relevance, and the vectors for a search by meaning."""

import sqlalchemy as sa
from alembic import op

from skillkit_registry.store import search_index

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
    search_index.rebuild(op.get_bind())
