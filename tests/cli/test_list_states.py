"""`skillkit list` and `skillkit search` say when a skill's default is withdrawn."""

from tests.client.helpers import publish
from tests.support.skills import make_skill


def test_a_withdrawn_skill_does_not_look_healthy(skillkit, tmp_path, registry):
    publish(make_skill(tmp_path))
    assert "(" not in skillkit("list").stdout

    skillkit("yank", "greeter@1", "--reason", "Slow")
    assert "(yanked) Greets" in skillkit("search", "greeter").stdout

    skillkit("quarantine", "greeter@1", "--reason", "Leaks")
    assert "(quarantined) Greets" in skillkit("list").stdout
