"""What the home page counts and sorts skills by."""

import sqlalchemy as sa
from alembic import op

from skillkit_registry.migrations import history

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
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
