"""The current tables. Every change here needs a migration.

Deleted skills and versions keep their rows, marked by `deleted_at`. That keeps numbers and labels
from being used again, and lets a listing continue after an item that has just been deleted.
"""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    false,
    text,
)

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
    }
)

# With approved versions in the index on `review`, SQLite would read them all to find a few.
_PENDING = text("review = 'pending'")


def _live_index(name: str, *columns: str, unique: bool = False) -> Index:
    live = text("deleted_at IS NULL")
    return Index(name, *columns, unique=unique, sqlite_where=live, postgresql_where=live)


users = Table(
    "users",
    metadata,
    Column("pk", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("admin", Boolean, nullable=False),
    Column("disabled", Boolean, nullable=False, default=False),
    Column("created_at", BigInteger, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("pk", Integer, primary_key=True),
    Column("user_pk", ForeignKey("users.pk"), nullable=False),
    Column("name", Text, nullable=False),
    Column("id", Text, nullable=False, unique=True),
    Column("sha256", Text, nullable=False, unique=True),
    Column("role", Text, nullable=False),
    Column("namespace", Text),
    Column("created_at", BigInteger, nullable=False),
    Column("expires_at", BigInteger),
    Column("revoked_at", BigInteger),
    Column("kind", Text, nullable=False, server_default="personal"),  # A `TokenKind`.
    Column("made_by", Text),  # A user's name.
    Column("made_with", Text),  # A token's ID.
    Column("last_used_at", BigInteger),
    Index("ix_tokens_user", "user_pk"),
)

# Who a user is at the OpenID provider, and what it last said of them.
identities = Table(
    "identities",
    metadata,
    Column("user_pk", ForeignKey("users.pk"), primary_key=True),
    Column("issuer", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("display_name", Text),
    Column("email", Text),
    Column("admin", Boolean, nullable=False),  # Whether a group makes them the registry's admin.
    Column("confirmed_until", BigInteger, nullable=False),
    Column("refresh_token", Text),  # Sealed.
    Column("checking_until", BigInteger, nullable=False, default=0),  # While it is being asked.
    Column("failed_at", BigInteger, nullable=False, default=0),  # When it last gave no answer.
    UniqueConstraint("issuer", "subject"),
)

user_groups = Table(
    "user_groups",
    metadata,
    Column("user_pk", ForeignKey("users.pk"), primary_key=True),
    Column("group_name", Text, primary_key=True),
    Index("ix_user_groups_group", "group_name"),
)

# A `skillkit login` that has not got its token yet.
logins = Table(
    "logins",
    metadata,
    Column("challenge", Text, primary_key=True),
    Column("user_code", Text, nullable=False, unique=True),
    Column("machine", Text, nullable=False),
    Column("address", Text, nullable=False),
    Column("port", Integer),
    Column("created_at", BigInteger, nullable=False),
    Column("approved", Boolean),
    Column("user_pk", ForeignKey("users.pk")),
    Column("code_sha256", Text),
)

# A browser's sign-in. It can do what its token can, and ends when that does.
sessions = Table(
    "sessions",
    metadata,
    Column("sha256", Text, primary_key=True),
    Column("token_pk", ForeignKey("tokens.pk"), nullable=False),
    Column("expires_at", BigInteger, nullable=False),
)

# Rate limits are counted here, so that replicas share them.
attempts = Table(
    "attempts",
    metadata,
    Column("key", Text, primary_key=True),
    Column("count", Integer, nullable=False),
    Column("resets_at", BigInteger, nullable=False),
)

namespaces = Table(
    "namespaces",
    metadata,
    Column("name", Text, primary_key=True),
    Column("public", Boolean, nullable=False, default=False),
    Column("require_review", Boolean, nullable=False, default=False),
    Column("require_eval", Boolean, nullable=False, default=False),
    Column("report_use", Boolean, nullable=False, server_default=false()),
    Column("eval_min_trials", Integer, nullable=False, server_default="0"),
    Column("eval_min_pass", Double, nullable=False, server_default="0"),
    Column("eval_no_regression", Boolean, nullable=False, server_default=false()),
    Column("eval_agents", JSON, nullable=False, server_default="[]"),
    Column("eval_models", JSON, nullable=False, server_default="[]"),
    Column("created_at", BigInteger, nullable=False),
)

members = Table(
    "members",
    metadata,
    Column("user_pk", ForeignKey("users.pk"), primary_key=True),
    Column("namespace", ForeignKey("namespaces.name"), primary_key=True),
    Column("role", Text, nullable=False),
    Index("ix_members_namespace", "namespace"),
)

group_members = Table(
    "group_members",
    metadata,
    Column("group_name", Text, primary_key=True),
    Column("namespace", ForeignKey("namespaces.name"), primary_key=True),
    Column("role", Text, nullable=False),
)

trust_rules = Table(
    "trust_rules",
    metadata,
    Column("pk", Integer, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("namespace", ForeignKey("namespaces.name"), nullable=False),
    Column("issuer", Text, nullable=False),
    Column("audience", Text, nullable=False),
    Column("claims", JSON, nullable=False),
    Column("role", Text, nullable=False),  # A `JobRole`.
    Column("pinned_ids", JSON, nullable=False),
    Column("allow_private", Boolean, nullable=False),  # Whether the issuer may be private.
    Column("user_pk", ForeignKey("users.pk"), nullable=False),  # Its machine user.
    Column("created_by", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("removed_at", BigInteger),
    Index("ix_trust_rules_namespace", "namespace"),
    Index("ix_trust_rules_user", "user_pk"),
)

# The rules that a CI job's token was given under, which are its only source of roles.
ci_tokens = Table(
    "ci_tokens",
    metadata,
    Column("token_id", ForeignKey("tokens.id"), primary_key=True),
    Column("rule_id", ForeignKey("trust_rules.id"), primary_key=True),
    Column("job", JSON, nullable=False),  # A `CiJob`.
)

spent_identity_tokens = Table(
    "spent_identity_tokens",
    metadata,
    Column("sha256", Text, primary_key=True),
    Column("proof_sha256", Text, nullable=False),  # Empty if it came with no proof.
    Column("expires_at", BigInteger, nullable=False),
)

skills = Table(
    "skills",
    metadata,
    Column("pk", Integer, primary_key=True),  # Also the order of creation.
    Column("id", Text, nullable=False, unique=True),
    Column("namespace", ForeignKey("namespaces.name"), nullable=False),
    Column("name", Text, nullable=False),
    Column("default_number", Integer, nullable=False),
    Column("latest_number", Integer, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("deleted_at", BigInteger),
    Column("deprecation", JSON(none_as_null=True)),  # A `wire.Deprecation`.
    Column("mirror_id", Text),  # Not a foreign key: it outlasts the mirror's record.
    Column("usage_since", BigInteger),  # Set only if the skill is older than the record of usage.
    # These three repeat what `versions` and `usage_by_day` say, so that lists need neither.
    Column("approved", Boolean, nullable=False, server_default=false()),  # Whether its default is.
    Column("updated_at", BigInteger, nullable=False, server_default="0"),
    Column("recent_uses", BigInteger, nullable=False, server_default="0"),
    Index("ix_skills_name", "namespace", "name"),
    _live_index("ix_skills_live_name", "namespace", "name", unique=True),
    # It serves counts too. Given an index of their own, SQLite would misuse it for pages.
    _live_index("ix_skills_live_page", "namespace", "pk", "approved"),
    _live_index("ix_skills_live_by_name", "name", "namespace", "approved"),
    _live_index("ix_skills_live_by_time", "updated_at", "pk", "namespace", "approved"),
    _live_index("ix_skills_live_by_use", "recent_uses", "pk", "namespace", "approved"),
)

versions = Table(
    "versions",
    metadata,
    Column("skill_id", ForeignKey("skills.id"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("label", Text),
    Column("digest", Text, nullable=False),
    Column("description", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("file_count", Integer, nullable=False),
    Column("archive_sha256", Text, nullable=False),  # The hash of the zip as it is served.
    Column("excerpt", Text, nullable=False),  # The start of SKILL.md's body, for search.
    Column("flat_sha256", Text),  # The hash of the discovery index's zip, once it is listed.
    Column("metadata", JSON, nullable=False),
    Column("findings", JSON, nullable=False),  # The warnings of validation and of the scan.
    Column("review", Text, nullable=False),
    Column("wants_default", Boolean, nullable=False),  # Whether approval moves the default.
    Column("yanked", Text),
    Column("quarantined", Text),
    Column("publisher_pk", ForeignKey("users.pk"), nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("deleted_at", BigInteger),
    Column("edit", Integer, nullable=False, server_default="0"),  # A label names only edit 0.
    Column("turn", Integer),  # See `catalog.turn_of`.
    Column("origin", JSON(none_as_null=True)),  # A `wire.Origin`.
    Column("ci_job", JSON(none_as_null=True)),  # A `CiJob`.
    Column("notes", Text),
    Column("mirror_id", Text),  # The mirror that last uploaded this content.
    Column("rejection", JSON(none_as_null=True)),  # A `wire.Rejection`.
    Column("as_default", Text),  # "kept" or "rolled_back", once it has been the default.
    Index("ix_versions_review", "review", sqlite_where=_PENDING, postgresql_where=_PENDING),
    Index("ix_versions_label", "skill_id", "label"),
    _live_index("ix_versions_live_digest", "digest", "skill_id", unique=True),
)

signatures = Table(
    "signatures",
    metadata,
    Column("version_id", ForeignKey("versions.id"), primary_key=True),
    Column("fingerprint", Text, primary_key=True),
    Column("signature", Text, nullable=False),
    Column("user_pk", ForeignKey("users.pk"), nullable=False),
    Column("created_at", BigInteger, nullable=False),
)

evaluations = Table(
    "evaluations",
    metadata,
    Column("pk", Integer, primary_key=True),  # Also the order of arrival.
    Column("version_id", ForeignKey("versions.id"), nullable=False),
    Column("result", JSON, nullable=False),  # A `wire.NewEvaluation`.
    Column("counts", Boolean, nullable=False),  # Whether it meets `require_eval`.
    Column("user_pk", ForeignKey("users.pk"), nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Index("ix_evaluations_version", "version_id"),
)

mirrors = Table(
    "mirrors",
    metadata,
    Column("id", Text, primary_key=True),
    Column("namespace", ForeignKey("namespaces.name"), nullable=False),
    Column("repository", Text, nullable=False),
    Column("folder", Text, nullable=False),
    Column("rev", Text),
    Column("exclude", JSON, nullable=False),
    Column("waivers", JSON, nullable=False),  # Each is a `wire.Waiver`.
    Column("commit", Text),
    Column("synced_at", BigInteger),
    Column("created_at", BigInteger, nullable=False),
)

collections = Table(
    "collections",
    metadata,
    Column("namespace", ForeignKey("namespaces.name"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("description", Text, nullable=False),
    Column("members", JSON, nullable=False),  # References, each with its namespace.
    Column("created_at", BigInteger, nullable=False),
    Column("updated_at", BigInteger, nullable=False),
)

# A namespace's git remote has numbered snapshots. Each row here puts a version in a run of them.
git_entries = Table(
    "git_entries",
    metadata,
    Column("namespace", ForeignKey("namespaces.name"), primary_key=True),
    Column("version_id", ForeignKey("versions.id"), primary_key=True),
    Column("added_in", Integer, primary_key=True),
    Column("removed_in", Integer),
)

git_commits = Table(
    "git_commits",
    metadata,
    Column("namespace", ForeignKey("namespaces.name"), primary_key=True),
    Column("id", Text, primary_key=True),
    Column("snapshot", Integer, nullable=False),
    Column("on_main", Boolean, nullable=False),  # Whether a new clone gets it.
    Column("parent", Text),
    Column("tree", Text, nullable=False),
    Column("message", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Index("ix_git_commits_snapshot", "namespace", "on_main", "snapshot"),
)

# Usage has no foreign keys: it is written late and in batches, which one row must not fail.
usage_by_user = Table(
    "usage_by_user",
    metadata,
    Column("skill_id", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("user_name", Text, primary_key=True),  # Empty for anonymous callers.
    Column("way", Text, primary_key=True),  # A `Way`.
    Column("first_at", BigInteger, nullable=False),
    Column("last_at", BigInteger, nullable=False),
    Column("times", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

usage_by_day = Table(
    "usage_by_day",
    metadata,
    Column("skill_id", Text, primary_key=True),
    Column("day", Integer, primary_key=True),  # Since 1970, in UTC.
    Column("number", Integer, primary_key=True),
    Column("downloads", BigInteger, nullable=False),
    Column("resolves", BigInteger, nullable=False),
    Column("uses", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

webhooks = Table(
    "webhooks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text),
    Column("namespace", ForeignKey("namespaces.name")),  # None for the whole registry.
    Column("url", Text, nullable=False),
    Column("secret", Text, nullable=False),
    Column("events", JSON, nullable=False),  # Empty for all.
    Column("allow_private", Boolean, nullable=False),
    Column("user_pk", ForeignKey("users.pk"), nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("stopped", Text),  # Why the last attempt sent nothing, or was the last one wanted.
    Column("busy_until", BigInteger, nullable=False, default=0),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("pk", Integer, primary_key=True),  # Also the order of events.
    Column("id", Text, nullable=False, unique=True),
    Column("webhook_id", ForeignKey("webhooks.id"), nullable=False),
    Column("event", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("payload", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("state", Text, nullable=False, default="pending"),
    Column("attempts", Integer, nullable=False, default=0),
    Column("result", Text),
    Column("due_at", BigInteger),  # None once it is delivered or given up.
    Index("ix_deliveries_due", "webhook_id", "due_at", "pk"),
)

# Each skill's vector for search by meaning. It can be made again, so backups leave it out.
embeddings = Table(
    "embeddings",
    metadata,
    Column("serial", Integer, primary_key=True),  # The order of changes.
    Column("skill_pk", ForeignKey("skills.pk"), nullable=False, unique=True),
    Column("model", Text),
    Column("vector", LargeBinary),
    sqlite_autoincrement=True,  # Otherwise a replaced row could get its old serial again.
)

# Its one row changes with whatever a cached look-up depends on; see `lookups`. A migration that
# rebuilds such a table, or adds a column to `tokens` or `skills`, must make the triggers again.
change_stamp = Table(
    "change_stamp",
    metadata,
    Column("pk", Integer, primary_key=True, autoincrement=False),
    Column("accounts", Text, nullable=False),
    Column("catalog", Text, nullable=False),
)

audit = Table(
    "audit",
    metadata,
    Column("pk", Integer, primary_key=True),
    Column("created_at", BigInteger, nullable=False),
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("namespace", Text),
    Column("detail", Text, nullable=False),
    Index("ix_audit_namespace", "namespace", "pk"),
)
