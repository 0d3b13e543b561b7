"""Accounts, namespaces, skills and their versions, and the audit log."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "users",
        sa.Column("pk", sa.Integer),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("admin", sa.Boolean, nullable=False),
        sa.Column("disabled", sa.Boolean, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("pk", name="pk_users"),
        sa.UniqueConstraint("name", name="uq_users_name"),
    )
    op.create_table(
        "tokens",
        sa.Column("pk", sa.Integer),
        sa.Column("user_pk", sa.Integer, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("sha256", sa.Text, nullable=False),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("namespace", sa.Text),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("expires_at", sa.BigInteger),
        sa.Column("revoked_at", sa.BigInteger),
        sa.PrimaryKeyConstraint("pk", name="pk_tokens"),
        sa.ForeignKeyConstraint(["user_pk"], ["users.pk"], name="fk_tokens_user_pk"),
        sa.UniqueConstraint("sha256", name="uq_tokens_sha256"),
        sa.UniqueConstraint("id", name="uq_tokens_id"),
    )
    op.create_table(
        "sessions",
        sa.Column("sha256", sa.Text),
        sa.Column("token_pk", sa.Integer, nullable=False),
        sa.Column("expires_at", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("sha256", name="pk_sessions"),
        sa.ForeignKeyConstraint(["token_pk"], ["tokens.pk"], name="fk_sessions_token_pk"),
    )
    op.create_table(
        "attempts",
        sa.Column("key", sa.Text),
        sa.Column("count", sa.Integer, nullable=False),
        sa.Column("resets_at", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_attempts"),
    )
    op.create_table(
        "namespaces",
        sa.Column("name", sa.Text),
        sa.Column("public", sa.Boolean, nullable=False),
        sa.Column("require_review", sa.Boolean, nullable=False),
        sa.Column("require_eval", sa.Boolean, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_namespaces"),
    )
    op.create_table(
        "members",
        sa.Column("user_pk", sa.Integer),
        sa.Column("namespace", sa.Text),
        sa.Column("role", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("user_pk", "namespace", name="pk_members"),
        sa.ForeignKeyConstraint(["user_pk"], ["users.pk"], name="fk_members_user_pk"),
        sa.ForeignKeyConstraint(["namespace"], ["namespaces.name"], name="fk_members_namespace"),
    )
    op.create_table(
        "skills",
        sa.Column("pk", sa.Integer),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("namespace", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("default_number", sa.Integer, nullable=False),
        sa.Column("latest_number", sa.Integer, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("deleted_at", sa.BigInteger),
        sa.PrimaryKeyConstraint("pk", name="pk_skills"),
        sa.ForeignKeyConstraint(["namespace"], ["namespaces.name"], name="fk_skills_namespace"),
        sa.UniqueConstraint("id", name="uq_skills_id"),
    )
    op.create_table(
        "versions",
        sa.Column("skill_id", sa.Text),
        sa.Column("number", sa.Integer),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("label", sa.Text),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("description", sa.Text, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("file_count", sa.Integer, nullable=False),
        sa.Column("archive_sha256", sa.Text, nullable=False),
        sa.Column("excerpt", sa.Text, nullable=False),
        sa.Column("flat_sha256", sa.Text),
        sa.Column("metadata", sa.JSON, nullable=False),
        sa.Column("findings", sa.JSON, nullable=False),
        sa.Column("review", sa.Text, nullable=False),
        sa.Column("wants_default", sa.Boolean, nullable=False),
        sa.Column("yanked", sa.Text),
        sa.Column("quarantined", sa.Text),
        sa.Column("publisher_pk", sa.Integer, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("deleted_at", sa.BigInteger),
        sa.PrimaryKeyConstraint("skill_id", "number", name="pk_versions"),
        sa.ForeignKeyConstraint(["skill_id"], ["skills.id"], name="fk_versions_skill_id"),
        sa.ForeignKeyConstraint(["publisher_pk"], ["users.pk"], name="fk_versions_publisher_pk"),
        sa.UniqueConstraint("id", name="uq_versions_id"),
    )
    op.create_table(
        "signatures",
        sa.Column("version_id", sa.Text),
        sa.Column("fingerprint", sa.Text),
        sa.Column("signature", sa.Text, nullable=False),
        sa.Column("user_pk", sa.Integer, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("version_id", "fingerprint", name="pk_signatures"),
        sa.ForeignKeyConstraint(["version_id"], ["versions.id"], name="fk_signatures_version_id"),
        sa.ForeignKeyConstraint(["user_pk"], ["users.pk"], name="fk_signatures_user_pk"),
    )
    op.create_table(
        "evaluations",
        sa.Column("pk", sa.Integer),
        sa.Column("version_id", sa.Text, nullable=False),
        sa.Column("result", sa.JSON, nullable=False),
        sa.Column("counts", sa.Boolean, nullable=False),
        sa.Column("user_pk", sa.Integer, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("pk", name="pk_evaluations"),
        sa.ForeignKeyConstraint(["version_id"], ["versions.id"], name="fk_evaluations_version_id"),
        sa.ForeignKeyConstraint(["user_pk"], ["users.pk"], name="fk_evaluations_user_pk"),
    )
    op.create_table(
        "audit",
        sa.Column("pk", sa.Integer),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("namespace", sa.Text),
        sa.Column("detail", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("pk", name="pk_audit"),
    )
    op.create_index("ix_tokens_user", "tokens", ["user_pk"])
    op.create_index("ix_members_namespace", "members", ["namespace"])
    op.create_index("ix_evaluations_version", "evaluations", ["version_id"])
    op.create_index("ix_audit_namespace", "audit", ["namespace", "pk"])
    pending = sa.text("review = 'pending'")
    op.create_index(
        "ix_versions_review", "versions", ["review"], sqlite_where=pending, postgresql_where=pending
    )
    op.create_index("ix_skills_name", "skills", ["namespace", "name"])
    op.create_index("ix_versions_label", "versions", ["skill_id", "label"])
    live = sa.text("deleted_at IS NULL")
    for name, table, columns, unique in [
        ("ix_skills_live_name", "skills", ["namespace", "name"], True),
        ("ix_skills_live_page", "skills", ["namespace", "pk"], False),
        ("ix_versions_live_digest", "versions", ["digest", "skill_id"], True),
    ]:
        op.create_index(
            name, table, columns, unique=unique, sqlite_where=live, postgresql_where=live
        )
