"""Skills whose names are not ASCII, from the author's folder to the agent's sandbox."""

import json
import unicodedata

import httpx
import pytest

from skillkit.bundle.names import is_valid_name
from tests.support import needs
from tests.support.endpoint import outputs, say, shell
from tests.support.signing import make_key
from tests.support.skills import make_skill

pytestmark = pytest.mark.slow

NAMES = ["café", "отчёт", "تقرير", "हिंदी-अनुवाद", "周报", "月报"]


@pytest.fixture
def authored(tmp_path):
    """The skills, in folders whose accents are decomposed as macOS may have them."""
    for name in NAMES:
        folder = make_skill(tmp_path / "skills", name, version="1.0.0", body=f"This is {name}.\n")
        folder.rename(folder.with_name(unicodedata.normalize("NFD", name)))
    return tmp_path / "skills"


def test_they_are_published_found_signed_and_installed(skillkit, registry, authored, tmp_path):
    key = make_key(tmp_path)
    skillkit("validate", authored, "--strict", "--ignore", "overlap")  # They share a description.
    skillkit("publish", authored, "--key", key.path)
    assert [it["name"] for it in skillkit.json("search", "周报", "--json")["skills"]] == ["周报"]
    rows = skillkit("list").stdout.splitlines()
    starts = {name: row.index("skill_") for row in rows for name in NAMES if name in row}
    assert starts["周报"] + 2 == starts["café"]  # Each of its two characters takes two columns.

    (tmp_path / "skills.toml").write_text(f"signers = [{json.dumps(key.line)}]\n")
    skillkit("add", *NAMES)
    skillkit("remove", unicodedata.normalize("NFD", "café"))
    skillkit("verify")
    assert not (tmp_path / ".agents/skills/café").exists()
    for name in NAMES[1:]:
        assert f"This is {name}." in (tmp_path / ".agents/skills" / name / "SKILL.md").read_text()


def test_the_index_and_the_pages_give_them(skillkit, registry, authored, tmp_path):
    skillkit("publish", authored)
    skillkit("namespace", "set", "default", "--public")
    index = httpx.get(f"{registry.url}/default/.well-known/agent-skills/index.json").json()
    assert len({it["name"] for it in index["skills"] if is_valid_name(it["name"])}) == len(NAMES)
    assert "This is 周报." in httpx.get(f"{registry.url}/ui/skills/default/周报").text
    download = httpx.get(f"{registry.url}/ui/skills/default/café/download")
    assert download.headers["content-disposition"].endswith("UTF-8''caf%C3%A9-1.zip")

    staged = skillkit.json("stage", f"index+{registry.url}/default", "--into", "out", "--json")
    assert sorted(it["name"] for it in staged["skills"]) == NAMES
    assert staged["warnings"] == []


def test_an_agent_gets_them_by_mention_and_in_its_sandbox(skillkit, authored, endpoint):
    needs.program("bwrap")
    endpoint.script([shell("cat /skills/月报/SKILL.md /skills/café/SKILL.md")], [say("Done.")])
    skillkit("run", "请用$周报写一份", "--skill", authored, "--sandbox", "bubblewrap")
    assert "This is 周报." in json.dumps(endpoint.requests[0]["input"], ensure_ascii=False)
    (read,) = outputs(endpoint.requests[-1]["input"])
    assert "This is 月报." in read
    assert "This is café." in read
