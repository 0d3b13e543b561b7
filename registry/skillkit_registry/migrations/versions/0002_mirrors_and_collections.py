"""Mirrors, collections, deprecation, and each version's origin and release notes.

Every new column is optional, so no row is rewritten and the rows of an older backup still fit.
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("skills", sa.Column("deprecation", sa.JSON))
    op.add_column("skills", sa.Column("mirror_id", sa.Text))
    op.add_column("versions", sa.Column("edit", sa.Integer, nullable=False, server_default="0"))
    op.add_column("versions", sa.Column("turn", sa.Integer))
    op.add_column("versions", sa.Column("origin", sa.JSON))
    op.add_column("versions", sa.Column("notes", sa.Text))
    op.add_column("versions", sa.Column("mirror_id", sa.Text))
    op.create_table(
        "mirrors",
        sa.Column("id", sa.Text),
        sa.Column("namespace", sa.Text, nullable=False),
        sa.Column("repository", sa.Text, nullable=False),
        sa.Column("folder", sa.Text, nullable=False),
        sa.Column("rev", sa.Text),
        sa.Column("exclude", sa.JSON, nullable=False),
        sa.Column("waivers", sa.JSON, nullable=False),
        sa.Column("commit", sa.Text),
        sa.Column("synced_at", sa.BigInteger),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_mirrors"),
        sa.ForeignKeyConstraint(["namespace"], ["namespaces.name"], name="fk_mirrors_namespace"),
    )
    op.create_table(
        "collections",
        sa.Column("namespace", sa.Text),
        sa.Column("name", sa.Text),
        sa.Column("description", sa.Text, nullable=False),
        sa.Column("members", sa.JSON, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("updated_at", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("namespace", "name", name="pk_collections"),
        sa.ForeignKeyConstraint(
            ["namespace"], ["namespaces.name"], name="fk_collections_namespace"
        ),
    )
