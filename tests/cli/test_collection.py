import pytest

from tests.client.helpers import publish
from tests.support.skills import make_skill

pytestmark = pytest.mark.slow


def test_a_collection_from_creation_to_deletion(skillkit, registry, tmp_path):
    for name in ("report", "charts"):
        publish(make_skill(tmp_path, name, version="1.2.0"), namespace="acme")

    skillkit("collection", "create", "acme/kit", "acme/report@^1", "--description", "Basics.")
    shown = skillkit("collection", "add", "acme/kit", "acme/charts").stdout
    assert [line.split() for line in shown.splitlines()[-2:]] == [
        ["acme/charts", "1", "1.2.0"],
        ["acme/report@^1", "1", "1.2.0"],
    ]
    skillkit("collection", "remove", "acme/kit", "acme/report")
    skillkit("collection", "set", "acme/kit", "--description", "Just charts.")
    assert skillkit("collection", "list").stdout.split()[3:] == ["acme/kit", "1", "Just", "charts."]
    skillkit("collection", "delete", "acme/kit")
    assert "no collection 'acme/kit'" in skillkit("collection", "show", "acme/kit", code=1).stderr
