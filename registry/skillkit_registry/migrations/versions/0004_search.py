"""Search by relevance and by meaning, and what the home page counts and sorts skills by."""

import sqlalchemy as sa
from alembic import op

from skillkit_registry.migrations import history
from skillkit_registry.store import embeddings, search_index

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    _add_listing_columns()
    _create_embeddings()
    embeddings.add_missing(op.get_bind())
    search_index.rebuild(op.get_bind())


def _create_embeddings() -> None:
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


def _add_listing_columns() -> None:
    for column in (
        sa.Column("approved", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("updated_at", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("recent_uses", sa.BigInteger, nullable=False, server_default="0"),
    ):
        op.add_column("skills", column)
    history.summarise_versions(op.get_bind())
    op.drop_index("ix_skills_live_page", "skills")
    live = sa.text("deleted_at IS NULL")
    for name, columns in {
        "ix_skills_live_by_name": ["name", "namespace", "approved"],
        "ix_skills_live_by_time": ["updated_at", "pk", "namespace", "approved"],
        "ix_skills_live_by_use": ["recent_uses", "pk", "namespace", "approved"],
        "ix_skills_live_page": ["namespace", "pk", "approved"],
    }.items():
        op.create_index(name, "skills", columns, sqlite_where=live, postgresql_where=live)
