"""Upgrades a database to the current schema."""

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from skillkit.errors import ConfigError


def upgrade(connection: Connection) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "skillkit_registry:migrations")
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    current = MigrationContext.configure(connection).get_current_revision()
    if current is not None and current not in known:
        raise ConfigError(
            f"the registry's database was written by a newer skillkit (schema {current})",
            hint="Upgrade skillkit, or choose another folder with --data.",
        )
    command.upgrade(config, "head")
