"""The home page's counts, orders and cards, over plain HTTP."""

import re
import time

import pytest
from sqlalchemy import event, insert, select, update

from skillkit import wire
from skillkit.client import lifecycle
from skillkit.client.collections import create_collection
from skillkit.server.paging import Paging
from skillkit_registry.access import ANONYMOUS, OPERATOR
from skillkit_registry.migrations import history
from skillkit_registry.store import catalog, collections, listing, schema, search
from skillkit_registry.store.usage import retention
from tests.client.helpers import upload

DAY = 86_400


def listed(client, query=""):
    reply = client.get(f"/?{query}")
    assert reply.status_code == 200, reply.text
    return re.findall(r'href="/ui/skills/([^"]+)"', reply.text)


def age_everything(registry):
    """Move all that is published a day back, so that what comes next is newer."""
    with registry.store.database.write() as connection:
        for column in (*schema.skills.c["created_at", "updated_at"], schema.versions.c.created_at):
            connection.execute(update(column.table).values({column: column - DAY}))


def test_counts_cover_only_what_the_caller_may_see(root, team, visitor, admin):
    team.namespace("open", public=True)
    upload(root, "served", namespace="open")
    upload(root, "secret", namespace="vault")
    team.admin("DELETE", f"/v1/skills/{upload(root, 'gone', namespace='open').skill.id}")
    team.admin("POST", "/v1/namespaces/open", require_review=True)
    upload(root, "waiting", namespace="open")

    for client in (visitor(), visitor(team.user("ada", {"open": "reader"}))):
        words = client.read("/")
        assert re.search("1 (public )?skill in 1 namespace", words)
        assert "open (1)" in words
        assert "vault" not in words
        for query in ("sort=recent", "sort=use", "sort=name"):
            assert listed(client, query) == ["open/served"]
        assert listed(client, "q=waiting") == listed(client, "q=vault/secret") == []
    assert "3 skills in 2 namespaces" in admin.read("/")
    assert listed(admin, "q=Waiting") == listed(admin, "q=open/waiting")[:1] == ["open/waiting"]


def test_recency_is_that_of_the_newest_version_in_use(root, team, admin, registry, client_for):
    team.namespace("default")
    reviewer = client_for(team.user("ada", {"default": "publisher"}))
    for name in ("old", "new"):
        upload(root, name)
        age_everything(registry)
    team.admin("POST", "/v1/namespaces/default", require_review=True)
    second = upload(root, "old", body="Better.").version
    assert listed(admin) == ["default/new", "default/old"]

    lifecycle.approve(reviewer, second)
    assert listed(admin) == ["default/old", "default/new"]

    lifecycle.mark(root, second, "yank", "Worse")
    assert listed(admin) == ["default/new", "default/old"]


def test_an_upgrade_sums_up_versions_as_changes_do(root, team, registry):
    for name in ("updated", "yanked", "quarantined"):
        upload(root, name)
    age_everything(registry)
    upload(root, "updated", body="More.")
    lifecycle.mark(root, upload(root, "yanked", body="More.").version, "yank", "No")
    lifecycle.mark(root, upload(root, "quarantined", body="More.").version, "quarantine", "No")
    team.admin("POST", "/v1/namespaces/default", require_review=True)
    upload(root, "pending")

    rows = select(schema.skills).order_by(schema.skills.c.pk)
    with registry.store.database.write() as connection:
        kept = connection.execute(rows).all()
        connection.execute(update(schema.skills).values(approved=False, updated_at=0))
        history.summarise_versions(connection)
        assert connection.execute(rows).all() == kept


def test_use_counts_an_install_once_and_forgets_old_days(root, admin, registry):
    versions = {name: upload(root, name).version for name in ("daily", "once-loved", "unused")}
    with registry.store.database.write() as connection:
        loved = {"skill_id": versions["once-loved"].skill_id, "number": 1, "resolves": 0, "uses": 0}
        today = int(time.time()) // DAY
        days = [{"day": today - 30, "downloads": 50}, {"day": today - 28, "downloads": 1}]
        connection.execute(insert(schema.usage_by_day), [loved | day for day in days])
        connection.execute(update(schema.skills).values(recent_uses=51))
    retention.prune(registry.store.database, 365)
    for way in ("resolve", "api", "resolve", "hook", "view"):
        registry.store.usage.note(OPERATOR, versions["daily"], way)
    registry.store.usage.flush()

    assert listed(admin, "sort=use") == ["default/daily", "default/once-loved", "default/unused"]
    assert re.findall(r"(\d+) uses? in 30 days", admin.read("/?sort=use")) == ["3", "1"]


def test_a_card_names_no_successor_that_the_caller_may_not_see(root, team, visitor, admin):
    team.namespace("default", public=True)
    upload(root, "heir", namespace="vault")
    lifecycle.deprecate(root, upload(root).skill.id, wire.Deprecation(successor="vault/heir"))

    assert "deprecated Use vault/heir." in admin.read("/")
    assert "deprecated" in visitor().read("/")
    assert "heir" not in visitor().read("/")


def test_a_page_takes_as_many_queries_for_three_cards_as_for_one(root, registry):
    def queries():
        run = []
        with registry.store.database.read() as connection:
            event.listen(connection, "before_cursor_execute", lambda *call: run.append(call))
            keys = listing.in_order(connection, OPERATOR, "name", slice(0, 30))
            listing.cards(connection, OPERATOR, keys)
            collections.newest(connection, OPERATOR, None, limit=3)
        return len(run)

    upload(root, "heir")
    counted = set()
    for home in ("one", "two", "three"):
        skill = upload(root, namespace=home).skill
        lifecycle.deprecate(root, skill.id, wire.Deprecation(successor="default/heir"))
        create_collection(root, f"{home}-kit", [f"{home}/greeter"])
        counted.add(queries())
    assert len(counted) == 1


def test_sqlite_reads_each_order_from_an_index(new_storage):
    run = []
    with new_storage("sqlite").open() as store, store.database.read() as connection:
        event.listen(connection, "before_cursor_execute", lambda *call: run.append(call[2:4]))
        listing.count_by_namespace(connection, ANONYMOUS)
        for order in ("recent", "use", "name"):
            listing.in_order(connection, ANONYMOUS, order, slice(0, 30))
        catalog.list_skills(connection, ANONYMOUS, Paging(limit=20))
        *sorts, api_list = [
            str(connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {sql}", values).all())
            for sql, values in run.copy()
        ]
    assert [plan for plan in sorts if "TEMP B-TREE" in plan] == []
    assert "ix_skills_live_page" in api_list


@pytest.mark.slow
def test_a_search_with_more_matches_than_are_ranked_claims_no_total(root, admin):
    for number in range(search.MAX_RANKED + 1):
        upload(root, f"skill-{number}")
    assert f"of the best {search.MAX_RANKED} results" in admin.read("/?q=greets")


@pytest.mark.parametrize("query", ["after=skill_0", "page=0", f"page={10**30}", "q=%00greeter"])
def test_an_old_or_odd_address_shows_the_nearest_page(root, admin, query):
    upload(root)
    assert listed(admin, query) == ["default/greeter"]


def test_a_bad_order_or_namespace_gets_a_page_that_says_so(admin):
    assert "'recent', 'use', 'name'" in admin.read("/?sort=stars", 400)
    assert "There is no namespace 'nope'" in admin.read("/?namespace=nope", 404)


@pytest.mark.parametrize("namespace", ["open", "vault", "nope"])
def test_the_search_form_keeps_the_namespace_that_was_searched(root, team, visitor, namespace):
    team.namespace("open", public=True)
    upload(root, "secret", namespace="vault")

    page = visitor().get("/", params={"q": "secret", "namespace": namespace}).text

    assert re.findall(r"<option[^>]* selected>(.*?)<", page) == [f"{namespace} (0)"]
