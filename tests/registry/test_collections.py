import pytest

from skillkit.client import collections, lifecycle
from skillkit.errors import ConflictError, ForbiddenError, NotFoundError
from tests.client.helpers import upload

pytestmark = pytest.mark.slow


@pytest.fixture
def ann(root, team, client_for):
    """An admin of `acme`, who may not read `vault`."""
    for name in ("acme/report", "acme/周报", "vault/dossier", "vault/report"):
        namespace, _, name = name.partition("/")
        upload(root, name, namespace=namespace, version="1.0.0")
    return client_for(team.user("ann", {"acme": "admin"}))


def test_members_are_added_narrowed_and_removed(ann):
    [report] = ann.locate(["acme/report"])
    made = collections.create_collection(ann, "acme/kit", [report.skill_id], description="Basics.")
    assert made.members == ["acme/report"]

    changed = collections.update_collection(ann, "acme/kit", add=["acme/report@^1", "acme/周报"])
    assert (changed.members, changed.description) == (["acme/report@^1", "acme/周报"], "Basics.")
    left = collections.update_collection(ann, "acme/kit", remove=["acme/report"])
    assert collections.find_collection(ann, "acme", "kit") == left
    assert left.members == ["acme/周报"]

    collections.delete_collection(ann, "acme/kit")
    for name in ("kit", "周报"):
        assert collections.find_collection(ann, "acme", name) is None
    log = [each for each in lifecycle.audit_log(ann, "acme") if each.subject == "acme/kit"]
    assert [(each.action, each.detail) for each in log[::-1]] == [
        ("collection.create", "adds acme/report"),
        ("collection.update", "adds acme/report@^1, acme/周报; removes acme/report"),
        ("collection.update", "removes acme/report@^1"),
        ("collection.delete", ""),
    ]


def test_skills_and_collections_share_their_names(ann):
    collections.create_collection(ann, "acme/kit", [])

    with pytest.raises(ConflictError, match="name of a skill"):
        collections.create_collection(ann, "acme/report", [])
    with pytest.raises(ConflictError, match="name of a collection"):
        upload(ann, "kit", namespace="acme")
    with pytest.raises(NotFoundError, match="is a collection"):
        ann.locate(["acme/kit"])


@pytest.mark.parametrize("member", ["acme/typo", "acme/report@^2", "vault/dossier"])
def test_a_member_must_be_a_version_that_its_maker_can_read(ann, member):
    with pytest.raises(NotFoundError):
        collections.create_collection(ann, "acme/kit", [member])


def test_two_members_cannot_share_a_folder(root, ann):
    with pytest.raises(ConflictError, match="share a folder"):
        collections.create_collection(root, "acme/kit", ["acme/report", "vault/report"])


def test_a_hidden_member_neither_leaks_nor_is_lost(root, ann, team, client_for):
    team.admin("POST", "/v1/namespaces/acme", public=True, require_review=True)
    upload(root, "draft", namespace="acme")
    collections.create_collection(root, "acme/kit", ["vault/dossier", "acme/draft"])

    seen = collections.update_collection(ann, "acme/kit", add=["acme/report"])
    assert (seen.members, seen.hidden) == (["acme/draft", "acme/report"], 1)
    assert "dossier" not in str(list(lifecycle.audit_log(ann, "acme")))
    with pytest.raises(NotFoundError, match="has no member"):
        collections.update_collection(ann, "acme/kit", remove=["vault/dossier"])
    public = collections.find_collection(client_for(None), "acme", "kit")
    assert (public.members, public.hidden) == (["acme/report"], 2)
    assert collections.find_collection(client_for(None), "acme", "report") is None
    assert "vault/dossier" in collections.get_collection(root, "acme/kit").members


def test_a_collection_is_no_way_round_review(ann, team, client_for):
    team.admin("POST", "/v1/namespaces/acme", require_review=True)
    bob = client_for(team.user("bob", {"acme": "publisher", "vault": "publisher"}))
    collections.create_collection(bob, "acme/kit", ["acme/report"])

    with pytest.raises(ForbiddenError, match="only its admins may add vault/dossier"):
        collections.update_collection(bob, "acme/kit", add=["vault/dossier"])


def test_lists_come_in_pages(root, ann, monkeypatch):
    monkeypatch.setattr("skillkit.client.registry.PAGE_SIZE", 1)
    for name in ("vault/a", "acme/c", "acme/b"):
        collections.create_collection(root, name, [])

    assert [each.id for each in collections.list_collections(ann)] == ["acme/b", "acme/c"]
    assert [each.name for each in ann.defaults("acme")] == ["report", "周报"]
