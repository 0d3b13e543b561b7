import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from skillkit.errors import ConfigError
from skillkit_registry import auth
from skillkit_registry.registry import open_registry
from skillkit_registry.store.schema import metadata


def test_the_migrations_build_the_schema(tmp_path):
    with open_registry(tmp_path) as registry, registry.database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_newer_database_is_refused(tmp_path):
    with open_registry(tmp_path) as registry, registry.database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")

    with pytest.raises(ConfigError, match="newer skillkit"), open_registry(tmp_path):
        pass


def test_a_file_that_is_not_a_database(tmp_path):
    (tmp_path / "registry.db").write_text("Something else entirely.")

    with pytest.raises(ConfigError, match="not a database"), open_registry(tmp_path):
        pass


def test_a_chosen_admin_token_replaces_only_the_one_chosen_before(tmp_path):
    with open_registry(tmp_path) as registry:
        issued = auth.issue_admin_token(registry.database)
        for token in ("old", "new", "new"):
            auth.set_admin_token(registry.database, token)

        assert auth.identify(registry.database, "old") is None
        assert auth.identify(registry.database, "new").admin
        assert auth.identify(registry.database, issued).admin
        with pytest.raises(ConfigError, match="HTTP header"):
            auth.set_admin_token(registry.database, "naïve token")
