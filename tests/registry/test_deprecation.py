import pytest

from skillkit import wire
from skillkit.client import lifecycle
from skillkit.errors import RegistryError
from tests.client.helpers import upload

pytestmark = pytest.mark.slow


def marks(client):
    """The mark on `greeter`, from each place that gives it."""
    [version] = client.resolve(["greeter"])
    records = [version, client.skill(version.skill_id), *client.versions(version.skill_id)]
    records += [*client.skills("default"), *client.search("greeter")]
    return {str(each.deprecation) for each in records}


def test_every_record_has_the_mark_but_only_a_successor_that_may_be_read(root, team, client_for):
    skill = upload(root).skill
    heir = upload(root, "welcomer", namespace="vault").skill
    ann = client_for(team.user("ann", {"default": "admin"}))
    for _ in range(2):
        lifecycle.deprecate(root, skill.id, wire.Deprecation(reason="Curt.", successor=heir.id))

    assert marks(root) == {"deprecated in favour of vault/welcomer: Curt."}
    assert marks(ann) == {"deprecated: Curt."}
    lifecycle.undeprecate(ann, skill.id)
    assert marks(root) == {"None"}
    log = [each for each in lifecycle.audit_log(ann, "default") if each.action.startswith("skill.")]
    assert [(each.action, each.detail) for each in log] == [
        ("skill.undeprecate", ""),
        ("skill.deprecate", "deprecated in favour of a skill of another namespace: Curt."),
    ]


def test_two_skills_cannot_succeed_each_other(root):
    old, new = upload(root).skill, upload(root, "welcomer").skill
    lifecycle.deprecate(root, old.id, wire.Deprecation(successor=new.id))

    with pytest.raises(RegistryError, match="itself deprecated in favour of default/welcomer"):
        lifecycle.deprecate(root, new.id, wire.Deprecation(successor=old.id))


@pytest.mark.parametrize(("successor", "cause"), [("typo", "no skill"), ("greeter", "its own")])
def test_a_successor_is_another_skill_that_exists(root, successor, cause):
    with pytest.raises(RegistryError, match=cause):
        lifecycle.deprecate(root, upload(root).skill.id, wire.Deprecation(successor=successor))
