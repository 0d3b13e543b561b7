"""Where a withdrawn default goes, and who rejected a version, also from an older schema's log."""

import zipfile

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, create_engine, select

from skillkit.client import lifecycle
from skillkit.errors import BlockedError, ConflictError
from skillkit_registry.admin.backup import MANIFEST, backup, restore
from skillkit_registry.migrations import history
from skillkit_registry.registry import DATABASE_FILE
from skillkit_registry.store.schema import metadata, skills, versions
from tests.client.helpers import upload

pytestmark = pytest.mark.slow

# Each history's last step withdraws the default. Beside it is the version then served.
HISTORIES = [
    ("publish 1, publish 2, yank 2", 1),
    ("publish 1, publish 2, promote 1, publish 3, yank 3", 1),
    ("publish 1, publish 2, promote 1, publish 3, delete 3", 1),
    ("publish 1, publish 2, publish 1, publish 3, yank 3", 1),
    ("publish 1, publish 2, publish 1, promote 2, publish 3, yank 3", 2),
    ("publish 1, publish 2, promote 1, promote 2, publish 3, yank 3", 2),
    ("publish 1, publish 2, publish 3, promote 2, yank 2", 1),
    ("publish 1, publish 2, publish 3, promote 1, promote 3, yank 3", 1),
    ("publish 1, publish 2, promote 1, publish 3, publish 4, yank 4, yank 3", 1),
    ("publish 1, publish 2, promote 1, publish 3, publish 4, yank 3, yank 4", 1),
    ("publish 1, publish 2, yank 2, restore 2, publish 3, yank 3", 1),
    ("publish 1, stage 2, publish 3, delete 3", 1),
    ("publish 1, stage 2, promote 2, publish 3, yank 3", 2),
    # Rather than bring back what was rolled back, a yank leaves the default where it is.
    ("publish 1, publish 2, promote 1, publish 3, yank 1, yank 3", 3),
    # Anthropic's API has no other way to delete a default.
    ("publish 1, publish 2, promote 1, delete 1", 2),
]
RECOVERED = select(*versions.c["id", "as_default", "rejection"]).order_by(versions.c.id)


def play(root, api, name, step):
    action, number = step.split()
    if action in ("publish", "stage"):
        upload(root, name, body=number, default=None if action == "publish" else False)
        return
    version = lifecycle.exact(root, f"{name}@{number}")
    if action == "promote":
        lifecycle.promote(root, version)
    elif action == "delete":
        path = f"/anthropic/v1/skills/{version.skill_id}/versions/{version.id}"
        api.delete(path).raise_for_status()
    else:
        lifecycle.mark(root, version, "yank", "Broken." if action == "yank" else None)


def assert_recoverable(registry):
    """Forget what older schemas did not store, and check that the log gives all of it back."""
    with registry.store.database.write() as connection:
        before = connection.execute(RECOVERED).all()
        connection.execute(versions.update().values(as_default=None, rejection=None))
        history.recover(connection)
        assert connection.execute(RECOVERED).all() == before


def test_a_withdrawn_default_gives_way_to_the_one_before_it(root, api, registry):
    served = []
    for number, (steps, _) in enumerate(HISTORIES):
        for step in steps.split(", "):
            play(root, api, f"skill-{number}", step)
        served.append((steps, int(root.resolve([f"skill-{number}"])[0].version)))

    assert served == HISTORIES
    assert_recoverable(registry)


def test_a_rejection_reaches_its_author_and_is_overruled_only_knowingly(
    root, team, client_for, registry
):
    team.namespace("default", require_review=True)
    author = client_for(team.user("author", {"default": "publisher"}))
    reviewer = client_for(team.user("reviewer", {"default": "publisher"}))
    pending = upload(author).version
    rejected = lifecycle.reject(reviewer, pending, "It asks for a secret.")

    assert str(rejected.rejection) == "rejected by reviewer: It asks for a secret."
    assert upload(author).version == lifecycle.exact(author, "greeter@1") == rejected
    with pytest.raises(BlockedError, match="It asks for a secret"):
        author.resolve(["greeter@1"])
    assert lifecycle.review_queue(reviewer, None, state="rejected", own=True) == []
    [listed] = lifecycle.review_queue(author, None, state="rejected", own=True)
    assert listed.rejection == rejected.rejection
    upload(author, body="Corrected.")
    assert lifecycle.review_queue(author, None, state="rejected", own=True) == []
    assert lifecycle.review_queue(author, None, state="rejected") == [listed]
    assert_recoverable(registry)

    with pytest.raises(ConflictError, match="rejected by reviewer"):
        lifecycle.approve(root, pending)
    assert lifecycle.approve(root, rejected).rejection is None
    assert next(lifecycle.audit_log(root, None)).detail == "overrules the rejection by reviewer"
    assert_recoverable(registry)


def copy_into_first_schema(source, path):
    engine = create_engine(f"sqlite:///{path}")
    with engine.begin() as old:
        config = Config(attributes={"connection": old})
        config.set_main_option("script_location", "skillkit_registry:migrations")
        command.upgrade(config, "0001")
        (first := MetaData()).reflect(old, only=["users", "skills", "versions", "audit"])
        for table in first.sorted_tables:
            rows = source.execute(select(*metadata.tables[table.name].c[tuple(table.c.keys())]))
            old.execute(table.insert(), [row._asdict() for row in rows])
    engine.dispose()


def test_an_upgrade_and_an_older_backup_both_recover_the_history(
    root, api, team, registry, new_storage, storage, tmp_path
):
    for step in ("publish 1", "publish 2", "promote 1", "publish 3"):
        play(root, api, "greeter", step)
    team.admin("POST", "/v1/namespaces/default", require_review=True)
    lifecycle.reject(root, upload(root, body="4").version, "It replaces 2 scripts.")
    upgraded = new_storage("sqlite")
    with registry.store.database.write() as connection:
        expected = connection.execute(RECOVERED).all()
        copy_into_first_schema(connection, upgraded.data_dir / DATABASE_FILE)
        connection.execute(versions.update().values(as_default=None, rejection=None))
        connection.execute(skills.update().values(approved=False))
    manifest = backup(registry.store, tmp_path / "new").model_copy(update={"revision": "0001"})
    with (
        zipfile.ZipFile(tmp_path / "new") as new,
        zipfile.ZipFile(tmp_path / "old", "w") as old,
    ):
        for name in set(new.namelist()) - {MANIFEST}:
            old.writestr(name, new.read(name))
        old.writestr(MANIFEST, manifest.model_dump_json())
    with storage.open() as store, zipfile.ZipFile(tmp_path / "old") as old:
        restore(store, old)

    for each in (upgraded, storage):
        with each.open() as store, store.database.read() as connection:
            assert connection.execute(RECOVERED).all() == expected
            assert connection.scalar(select(skills.c.approved))
