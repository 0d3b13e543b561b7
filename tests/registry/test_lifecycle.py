import hashlib
import io
import random
from types import SimpleNamespace

import pytest
from sqlalchemy import func, select

from skillkit.bundle import read_zip
from skillkit.errors import BlockedError
from skillkit_registry.access import OPERATOR, Caller, User
from skillkit_registry.archives import open_bundle
from skillkit_registry.resolve import locate
from skillkit_registry.store import catalog, lifecycle, schema
from tests.registry.uploads import problem, skill_zip, zip_of
from tests.support.skills import skill_md
from tests.support.team import Team

IN_QUEUE = {"findings": [], "evaluation": None, "evaluations": []}


class Person:
    """Works on the skill team/greeter."""

    def __init__(self, team, token):
        self.team, self.token = team, token

    def send(self, method, path, **request):
        return self.team.send(self.token, method, path, **request)

    def get(self, path, **query):
        reply = self.send("GET", path, params=query)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def publish(self, label, *, archive=None, namespace="team", **form):
        files = {"files": ("skill.zip", archive or skill_zip(version=label))}
        reply = self.send("POST", "/v1/publish", files=files, data={"namespace": namespace, **form})
        assert reply.status_code == 200, reply.text
        return reply.json()["version"]

    def act(self, action, version, *, reason="It is broken."):
        method = "PUT" if action in ("yank", "quarantine") else "POST"
        return self.send(method, f"{path_of(version)}/{action}", json={"reason": reason})

    def undo(self, action, version):
        return self.send("DELETE", f"{path_of(version)}/{action}")

    def promote(self, version):
        body = {"default_version": version["version"]}
        return self.send("POST", f"/v1/skills/{version['skill_id']}", json=body)

    def resolve(self, *suffixes):
        """For each suffix, a version number or an error's code."""
        refs = [f"team/greeter{suffix}" for suffix in suffixes]
        found = self.send("POST", "/v1/resolve", json={"refs": refs}).json()["data"]
        return [
            each["version"]["version"] if each["version"] else each["error"]["code"]
            for each in found
        ]

    def log(self):
        entries = self.get("/v1/audit", order="asc", limit=100)["data"]
        return [
            (each["actor"], each["action"], each["subject"], each["detail"])
            for each in entries
            if each["action"].startswith(("version.", "skill."))
        ]


def path_of(version):
    return f"/v1/skills/{version['skill_id']}/versions/{version['version']}"


def downloads(version):
    return [f"{path_of(version)}/content", f"/v1/blobs/{version['digest']}"]


@pytest.fixture
def people(registry):
    """Ann and Bob publish in `team`, Rae reads it, Ada is its admin, and Out has no role."""
    with Team(registry) as team:
        team.namespace("team")
        roles = {"ann": "publisher", "bob": "publisher", "rae": "reader", "ada": "admin"}
        tokens = {name: team.user(name, {"team": role}) for name, role in roles.items()}
        tokens |= {"out": team.user("out"), "root": registry.token, "nobody": None}
        yield SimpleNamespace(**{name: Person(team, token) for name, token in tokens.items()})


def require_review(registry):
    with registry.store.database.write() as connection:
        connection.execute(schema.namespaces.update().values(require_review=True))


def test_a_yanked_version_is_left_to_exact_pins(people):
    ann, rae = people.ann, people.rae
    ann.publish("1.0.0")
    ann.publish("1.1.0", default=False)
    bad = ann.publish("1.2.0")
    problem(rae.act("yank", bad), 403, "forbidden")

    assert ann.act("yank", bad).json()["yanked"] == "It is broken."

    # The default goes back to 1, since 2 was published to be no default.
    assert rae.resolve("", "@latest", "@^1", "@3", "@1.2.0") == ["1", "2", "2", "3", "3"]
    assert [rae.send("GET", path).status_code for path in downloads(bad)] == [200, 200]
    problem(ann.promote(bad), 409, "conflict")
    assert ann.undo("yank", bad).json()["yanked"] is None
    assert rae.resolve("", "@latest", "@^1") == ["1", "3", "3"]


def test_yanking_the_only_version_leaves_it_the_default(people):
    people.ann.act("yank", people.ann.publish("1.0.0"))

    assert people.rae.resolve("", "@^1") == ["1", "not_found"]


def test_quarantine_blocks_every_way_in_until_it_is_undone(people):
    ann, rae, ada = people.ann, people.rae, people.ada
    ann.publish("1.0.0")
    bad = ann.publish("1.1.0")
    held = {"if-none-match": rae.send("GET", downloads(bad)[0]).headers["etag"]}
    problem(ann.act("quarantine", bad), 403, "forbidden")

    ada.act("quarantine", bad, reason="It leaks\n keys.")

    assert rae.resolve("", "@2", "@1.1.0", "@^1", "@latest") == [*["blocked"] * 3, "1", "1"]
    for path in [*downloads(bad), f"/v1/skills/{bad['skill_id']}/content"]:
        assert "It leaks keys." in problem(ada.send("GET", path), 403, "blocked").message
        problem(rae.send("GET", path, headers=held), 403, "blocked")
    problem(ann.send("GET", f"{path_of(bad)}/inspect"), 403, "blocked")
    assert ada.send("GET", f"{path_of(bad)}/inspect").status_code == 200
    assert rae.get("/v1/search", q="greeter")["data"] == []

    ada.undo("quarantine", bad)
    assert rae.resolve("", "@2", "@^1", "@latest") == ["2"] * 4
    assert len(rae.get("/v1/search", q="greeter")["data"]) == 1


def test_a_publisher_cannot_shake_off_a_quarantine(people):
    ann = people.ann
    bad = ann.publish("1.0.0")
    people.ada.act("quarantine", bad)

    problem(ann.undo("quarantine", bad), 403, "forbidden")
    problem(ann.send("DELETE", path_of(bad)), 403, "forbidden")
    problem(ann.send("DELETE", f"/v1/skills/{bad['skill_id']}"), 403, "forbidden")
    assert ann.publish("1.0.0")["quarantined"]


def test_a_new_skill_does_not_exist_for_readers_until_a_second_person_approves(people, registry):
    ann, rae = people.ann, people.rae
    require_review(registry)
    first = ann.publish("1.0.0")

    assert rae.get("/v1/skills")["data"] == rae.get("/v1/reviews")["data"] == []
    for path in [path_of(first), f"{path_of(first)}/inspect", *downloads(first)]:
        problem(rae.send("GET", path), 404, "not_found")
    assert (rae.resolve(""), ann.resolve("")) == (["not_found"], ["blocked"])
    problem(ann.act("approve", first), 403, "forbidden")
    problem(ann.promote(first), 403, "blocked")
    assert people.bob.get("/v1/reviews")["data"] == [first | IN_QUEUE]
    assert people.bob.send("GET", f"{path_of(first)}/inspect").status_code == 200

    assert people.bob.act("approve", first).json()["review"] == "approved"
    assert rae.resolve("", "@latest", "@^1") == ["1"] * 3
    assert people.bob.get("/v1/reviews")["data"] == []


def test_a_pending_version_moves_nothing_and_a_late_approval_rolls_nothing_back(people, registry):
    ann, bob, rae = people.ann, people.bob, people.rae
    first = ann.publish("1.0.0")
    require_review(registry)
    second, third, beta = map(ann.publish, ["1.1.0", "1.2.0", "2.0.0-beta.1"])

    assert rae.resolve("", "@latest", "@^1", "@2") == ["1", "1", "1", "not_found"]
    assert rae.get(f"/v1/skills/{first['skill_id']}/versions")["data"] == [first]
    for version in (third, second, beta):
        bob.act("approve", version)
    assert rae.resolve("", "@latest", "@2") == ["3", "4", "2"]


def test_a_rejected_first_version_gives_way_to_an_approved_one(people, registry):
    ann, bob = people.ann, people.bob
    require_review(registry)
    first, second = ann.publish("1.0.0"), ann.publish("1.0.1", default=False)

    assert bob.act("reject", first).json()["review"] == "rejected"
    bob.act("approve", second)

    assert people.rae.resolve("", "@1") == ["2", "not_found"]
    assert ann.publish("1.0.0")["review"] == "rejected"
    problem(bob.act("reject", second), 409, "conflict")


@pytest.mark.parametrize("order", ["asc", "desc"])
def test_the_queue_pages_past_an_item_that_has_left_it(people, registry, order):
    require_review(registry)
    waiting = [people.ann.publish(f"1.0.{patch}") | IN_QUEUE for patch in range(3)]
    waiting = waiting if order == "asc" else waiting[::-1]

    page = people.bob.get("/v1/reviews", limit=1, order=order)
    people.bob.act("approve", waiting[0])

    assert (page["data"], page["has_more"]) == (waiting[:1], True)
    assert people.bob.get("/v1/reviews", after=page["last_id"], order=order)["data"] == waiting[1:]


def test_each_change_is_logged_once_and_only_for_admins(people):
    ann, ada = people.ann, people.ada
    first, second = ann.publish("1.0.0"), ann.publish("1.1.0")
    for _ in range(2):
        ann.act("yank", second)
        ann.promote(first)
    ada.act("quarantine", second)
    ada.undo("quarantine", second)
    ann.send("DELETE", path_of(second))
    people.root.publish("1.0.0", namespace="other")

    assert ada.log() == [
        ("ann", "version.publish", "team/greeter@1", first["digest"]),
        (
            "ann",
            "version.publish",
            "team/greeter@2",
            f"{second['digest']}, replaces 1 as the default",
        ),
        ("ann", "version.yank", "team/greeter@2", "It is broken."),
        ("ann", "version.promote", "team/greeter@1", "was 2"),
        ("ada", "version.quarantine", "team/greeter@2", "It is broken."),
        ("ada", "version.unquarantine", "team/greeter@2", ""),
        ("ann", "version.delete", "team/greeter@2", ""),
    ]
    assert people.root.log()[-1][2] == "other/greeter@1"
    assert ann.log() == []
    problem(ada.send("GET", "/v1/audit?namespace=other"), 403, "forbidden")


def test_a_change_and_its_entry_are_one_transaction(people, registry):
    people.ann.publish("1.0.0")
    database, entries = registry.store.database, select(func.count()).select_from(schema.audit)

    def yank_and_fail():
        with database.write() as connection:
            before = connection.scalar(entries)
            lifecycle.yank(connection, OPERATOR, locate(connection, OPERATOR, "team/greeter"), "No")
            assert connection.scalar(entries) == before + 1
            raise InterruptedError

    with pytest.raises(InterruptedError):
        yank_and_fail()

    assert [action for _, action, *_ in people.ada.log()] == ["version.publish"]
    assert people.rae.resolve("@^1") == ["1"]


def test_a_reason_is_one_short_printable_line(people):
    version = people.ann.publish("1.0.0")

    for reason in ("", " \n", "a\0b", "\x1b[2J", "x" * 501):
        problem(people.ann.act("yank", version, reason=reason), 400, "invalid_request")
    typed = "Ne\u00a0marche\u00a0pas 👩\u200d💻"
    assert (
        people.ann.act("yank", version, reason=typed).json()["yanked"] == "Ne marche pas 👩\u200d💻"
    )


def test_a_digest_or_cursor_tells_an_outsider_nothing(people):
    version = people.ann.publish("1.0.0")
    blob = f"/v1/blobs/{version['digest']}"

    problem(people.out.send("GET", blob), 404, "not_found")
    problem(people.nobody.send("GET", blob), 401, "invalid_api_key")
    problem(
        people.out.send("GET", f"/v1/skills?after={version['skill_id']}"), 400, "invalid_request"
    )
    assert read_zip(io.BytesIO(people.rae.send("GET", blob).content)).digest == version["digest"]


def test_an_etag_saves_sending_until_something_changes(people):
    rae, version = people.rae, people.ann.publish("1.0.0")
    skill = f"/v1/skills/{version['skill_id']}"
    moving = ["/v1/skills", skill, f"{skill}/versions", f"{skill}/content"]
    fixed = [path_of(version), *downloads(version)]
    etags = {path: rae.send("GET", path).headers["etag"] for path in moving + fixed}

    def statuses(paths, person=rae):
        return {
            person.send("GET", path, headers={"if-none-match": f'"x", W/{etags[path]}'}).status_code
            for path in paths
        }

    assert statuses(moving + fixed) == {304}
    people.ann.publish("1.1.0")
    assert (statuses(moving), statuses(fixed), statuses(fixed, people.out)) == ({200}, {304}, {404})


def test_the_recorded_hash_is_of_the_bytes_that_an_earlier_writer_stored(people, registry):
    noise = random.Random(1).randbytes(400_000)  # Large enough to be streamed.
    archive = zip_of({"greeter/SKILL.md": skill_md(), "greeter/noise.bin": noise})
    registry.store.blobs.put(read_zip(io.BytesIO(archive)).digest, io.BytesIO(archive))

    version = people.ann.publish(None, archive=archive)

    assert people.rae.send("GET", downloads(version)[0]).content == archive
    with registry.store.database.read() as connection:
        found = locate(connection, OPERATOR, "team/greeter")
        details = catalog.version_details(connection, OPERATOR, found)
    assert details.archive_sha256 == hashlib.sha256(archive).hexdigest()


def test_publishing_again_mends_a_damaged_blob(people, registry):
    version, blobs = people.ann.publish("1.0.0"), registry.store.blobs
    intact = people.rae.send("GET", downloads(version)[0]).content
    blobs.delete(version["digest"])
    blobs.put(version["digest"], io.BytesIO(intact[:-30]))

    people.ann.publish("1.0.0")

    assert b"".join(blobs.get(version["digest"]).chunks) == intact


def test_only_an_admin_opens_a_quarantined_bundle(people, registry):
    people.ada.act("quarantine", people.ann.publish("1.0.0"))
    publisher = Caller(user=User(0, "ann", admin=False), memberships={"team": "publisher"})
    with registry.store.database.read() as connection:
        version = locate(connection, publisher, "team/greeter")

    with open_bundle(registry.store, OPERATOR, version) as bundle:
        assert bundle.digest == version.digest
    with pytest.raises(BlockedError), open_bundle(registry.store, publisher, version):
        pass


def test_the_log_says_when_an_approval_moves_the_default(people):
    people.ada.send("POST", "/v1/namespaces/team", json={"require_review": True})
    for label in ("1.0.0", "1.1.0", "2.0.0-rc.1"):
        people.ada.act("approve", people.ann.publish(label))

    details = [detail for _, action, _, detail in people.ada.log() if action == "version.approve"]
    assert details == ["", "replaces 1 as the default", ""]
