import json

import pytest

from skillkit.environment.needs import find_needs
from skillkit.environment.needs.declare import declare
from skillkit.errors import BundleError
from tests.support.skills import make_skill, tree

SCRIPTS = {"a.py": "import lxml, yaml, unheard_of", "a.js": "require('docx')"}
BODY = "`npm i @scope2/b@^2`\n```python\nimport pandas\n```\n"


def write(folder):
    return declare(folder, find_needs(folder).found)


def test_what_is_certain_is_declared_once(tmp_path):
    folder = make_skill(tmp_path, files=SCRIPTS, body=BODY)
    write(folder)
    written = tree(folder)

    assert (folder / "requirements.txt").read_text() == "lxml\npyyaml\n"
    dependencies = json.loads((folder / "package.json").read_text())["dependencies"]
    assert dependencies == {"docx": "*", "@scope2/b": "^2"}
    assert write(folder) == {}
    assert tree(folder) == written


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_list_keeps_its_bytes(tmp_path, encoding):
    listed = "# café\r\nlxml @ https://files.invalid/lxml.whl"
    files = SCRIPTS | {"scripts/Requirements.txt": listed.encode(encoding)}
    folder = make_skill(tmp_path, files=files)
    write(folder)
    expected = f"{listed}\r\npyyaml\r\n".encode(encoding)
    assert (folder / "scripts/Requirements.txt").read_bytes() == expected


def test_a_manifest_keeps_its_fields_and_style(tmp_path):
    manifest = (
        '{\r\n\t"author": "café",\r\n\t"dependencies": {\r\n\t\t"a": "file:a"%s\r\n\t}\r\n}\r\n'
    )
    folder = make_skill(tmp_path, files=SCRIPTS | {"package.json": manifest % ""})
    write(folder)
    assert (folder / "package.json").read_bytes().decode() == manifest % ',\r\n\t\t"docx": "*"'


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"package.json": "{,"}, "not valid JSON"),
        ({"package.json": '{"author": "café"}'.encode("cp1252")}, "not UTF-8"),
        ({"requirements.txt": "rich==1 --hash=sha256:aa"}, "has hashes"),
    ],
)
def test_nothing_is_written_unless_all_can_be(tmp_path, files, cause):
    folder = make_skill(tmp_path, files=SCRIPTS | files)
    before = tree(folder)
    with pytest.raises(BundleError, match=cause):
        write(folder)
    assert tree(folder) == before


def test_a_link_out_of_the_skill_is_not_written_through(tmp_path):
    folder = make_skill(tmp_path, files=SCRIPTS)
    needs = find_needs(folder).found
    (folder / "requirements.txt").symlink_to(tmp_path / "outside")
    with pytest.raises(BundleError, match="leads out of the skill"):
        declare(folder, needs)
    assert not (tmp_path / "outside").exists()
