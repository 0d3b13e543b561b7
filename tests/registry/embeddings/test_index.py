"""The index follows the database, shares its work, and shows only what a caller may read."""

import zipfile

import numpy as np
import pytest

from skillkit_registry.access import ANONYMOUS
from skillkit_registry.admin import backup
from skillkit_registry.embeddings import index
from skillkit_registry.embeddings.vectors import VectorMatrix, pack
from tests.support.endpoint import as_json

pytestmark = pytest.mark.slow

BREAD, TAXES = "Bake sourdough bread at home.", "File yearly income taxes online."


@pytest.fixture(autouse=True)
def two_skills(add):
    add("home-baker", BREAD)
    add("accountant", TAXES)


def passages(model):
    return sorted(text for text in model.texts if ": " in text)


def test_skills_published_with_the_setting_off_are_indexed(replica, model):
    one = replica()
    assert one.index.embed_query("bread") is None
    assert (one.best("bread"), one.best("taxes")) == ("home-baker", "accountant")
    assert passages(model) == [f"accountant: {TAXES}", f"home baker: {BREAD}"]


def test_a_change_costs_one_text_and_an_idle_poll_none(replica, model, add):
    one = replica()
    one.index.catch_up()
    model.texts.clear()
    one.index.catch_up()
    add("accountant", "Tune a grand piano.")  # It has the highest serial, which must not return.
    one.index.catch_up()
    assert model.texts == ["accountant: Tune a grand piano."]
    assert one.nearest("tune grand piano")["accountant"] > 0.5


def test_a_change_during_the_embedding_is_not_given_the_old_vector(replica, model, add):
    def publish_meanwhile(texts):
        if f"accountant: {TAXES}" in texts:
            add("accountant", "Tune a grand piano.")  # It would hang if a write were open.

    model.fault = publish_meanwhile
    for each in (replica(), replica()):
        each.index.catch_up()
        assert each.nearest("tune grand piano")["accountant"] > 0.5


def test_replicas_with_one_model_share_vectors(replica, model):
    assert replica().best("bread") == replica().best("bread") == "home-baker"
    assert len(passages(model)) == 2


def test_replicas_with_different_models_do_not_fight(replica, model):
    both = replica("one"), replica("other")
    for each in both * 3:
        assert each.best("bread") == "home-baker"
    assert len(passages(model)) == 4


@pytest.mark.parametrize("change", [{"seed": 1}, {"dimensions": 200}])
def test_another_model_under_the_same_name_reindexes(replica, model, monkeypatch, change):
    monkeypatch.setattr(index, "RECHECK_SECONDS", 0)
    one = replica()
    one.index.catch_up()
    old = one.index.embed_query("bread")
    vars(model).update(change)
    for each in (one, replica()):
        each.index.catch_up()
        assert each.nearest(f"home baker {BREAD}")["home-baker"] == pytest.approx(1)
    assert len(passages(model)) == 4
    with one.database.read() as connection:
        assert one.index.nearest(connection, ANONYMOUS, old, limit=5) == []


def test_a_search_notices_a_change_of_dimension(replica, model):
    one = replica()
    one.index.catch_up()
    model.dimensions = 200
    assert one.index.embed_query("bread") is None
    assert one.best("bread") == "home-baker"


def test_private_skills_change_nothing_for_others(replica, team, add):
    add("cook", "Cook rice and bread.", namespace=team.namespace("open", public=True))
    one = replica()
    one.index.catch_up()
    alone = one.nearest("bread", ANONYMOUS, limit=1)
    add("bread", "Bread, bread and bread.", namespace=team.namespace("secret"))
    assert one.best("bread") == "bread"
    assert list(alone) == ["cook"]
    assert one.nearest("bread", ANONYMOUS, limit=1) == alone
    assert one.nearest("bread", namespace="open") == alone
    assert one.nearest("bread", ANONYMOUS, namespace="secret") == {}


def test_skills_that_are_not_served_are_neither_found_nor_sent(replica, model, team, add, api):
    add("pending", "Bread for review.", namespace=team.namespace("strict", require_review=True))
    blocked, deleted = add("blocked", BREAD).version, add("deleted", BREAD).version
    one = replica()
    one.index.catch_up()
    assert len(one.nearest("bread")) == len(passages(model)) == 4

    path = f"/v1/skills/{blocked.skill_id}/versions/1/quarantine"
    api.put(path, json={"reason": "It leaks."}).raise_for_status()
    api.delete(f"/v1/skills/{deleted.skill_id}").raise_for_status()
    assert set(one.nearest("bread")) == {"home-baker", "accountant"}  # Before the index knows.
    one.index.catch_up()
    assert set(one.nearest("bread", limit=2)) == {"home-baker", "accountant"}

    api.delete(path).raise_for_status()
    one.index.catch_up()
    assert "blocked" in one.nearest("bread")


@pytest.mark.parametrize("status", [400, 403, 500])
def test_a_refused_text_blocks_no_other(replica, model, monkeypatch, caplog, status):
    monkeypatch.setattr(index, "RECHECK_SECONDS", 0)
    model.fault = lambda texts: as_json({}, status) if "taxes" in str(texts) else None
    one = replica()
    assert one.best("bread") == one.best("bread") == "home-baker"
    assert one.index.embed_query("taxes") is None
    assert one.index.status() == (True, 1, 0, 1)
    assert caplog.text.count("default/accountant is found by its words alone") == 1
    model.fault = lambda texts: None
    assert one.best("taxes") == "accountant"
    assert one.index.status() == (True, 2, 0, 0)


def test_a_backup_has_no_vectors_and_a_restore_gets_them(replica, registry, storage, tmp_path):
    replica().index.catch_up()
    restored = replica(storage=storage)
    restored.index.catch_up()  # It is running before the restore.
    backup.backup(registry.store, tmp_path / "backup.zip")
    with storage.open() as target, zipfile.ZipFile(tmp_path / "backup.zip") as archive:
        assert "tables/embeddings.jsonl" not in archive.namelist()
        backup.restore(target, archive)
    assert restored.best("bread") == "home-baker"


def test_the_matrix_agrees_with_a_plain_sort_as_it_grows():
    vectors = [pack(each) for each in np.random.default_rng(0).normal(size=(2500, 16))]
    matrix = VectorMatrix()
    for pk, vector in enumerate(vectors):
        matrix.put(pk, str(pk % 10), vector)
    rows = np.frombuffer(b"".join(vectors), "<f4").reshape(-1, 16)
    order = np.argsort(-(rows @ rows[7])).tolist()
    for readable in ("7", "01234"):
        expected = [pk for pk in order if str(pk % 10) in readable][:20]
        assert [pk for pk, _ in matrix.nearest(vectors[7], readable, 20)] == expected
