from dataclasses import replace

import pytest

from skillkit.errors import ConfigError
from skillkit.project import Project, find_project
from skillkit.project.manifest import edited, read_manifest
from skillkit.sources import parse_ref

URL = "https://skills.example.com"


def changed(manifest, fields):
    skills = {name: parse_ref(text).alone() for name, text in fields["skills"].items()}
    return replace(manifest, **fields | {"skills": skills})


@pytest.fixture
def file(tmp_path):
    return tmp_path / "skills.toml"


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("report", "report"),
        ("^1.2", "report@^1.2"),
        (" >= 1.0  <3 ", "report@>=1.0 <3"),
        ("v1.2", "report@1.2.0"),
        ("3", "report@3"),
        ("latest", "report@latest"),
        ("default/report", "report"),
        ("acme/report@^1", "acme/report@^1"),
        ("./skills/report", "./skills/report"),
        ("git@example.com:a/b.git@v1#report", "git@example.com:a/b.git@v1#report"),
    ],
)
def test_an_entry_is_a_reference_or_a_version(file, written, meant):
    file.write_text(f'[skills]\nreport = "{written}"\n')
    assert str(read_manifest(file).skills["report"]) == meant


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('target = ["agents"]', "target: unknown setting"),
        ('targets = ["emacs"]', 'no target "emacs"'),
        ('targets = "agents"', "targets: write a list"),
        ("targets = [1]", "targets: write a string"),
        ('skills = ["report"]', "skills: write a table"),
        ("signers = true", "signers: write a string"),
        ("[registries]\nacme = 1", "registries.acme"),
        ('[skills]\nreport = "file:///a@bad..rev"', "skills.report: 'bad..rev'"),
        ("targets = []", "targets is empty"),
        ('registry = "skills.example.com"', "http or https URL"),
        ('registry = "https://me:hunter2@example.com"', "no password"),
        ('[skills]\nreport = "skills/other"', "another skill than its key"),
        ('[skills]\n"../report" = "./report"', "is not a name"),
        ("[skills]\nreport = 1.10", "skills.report"),
        (f'[skills]\nregistry = "{URL}"', "Move it above"),
        ("[skills]\nreport = ^1", "line 2"),
    ],
)
def test_a_mistake_is_named(file, text, cause):
    file.write_text(text)
    with pytest.raises(ConfigError, match=cause) as caught:
        read_manifest(file)
    assert "skills.toml" in str(caught.value)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_an_edit_keeps_comments_spelling_and_line_ends(file, end):
    text = "# Ours\n[skills]\nkept = '^1'  # until March\ngone = 'gone'"
    file.write_bytes(text.replace("\n", end).encode("utf-8-sig"))
    old = read_manifest(file)
    skills = {"kept": "kept@^1", "new": "acme/new"}
    new = changed(old, {"skills": skills, "registry": URL, "registries": {"acme": URL}})
    file.write_bytes(data := edited(file, old, new))
    assert read_manifest(file) == new
    assert b"# Ours" in data
    assert f"kept = '^1'  # until March{end}".encode() in data
    assert data.count(b"\n") == data.count(end.encode())


def test_a_new_file_reads_back_as_it_was_meant(file):
    empty = read_manifest(file)
    skills = {"odd": './my "skills"/café\\odd', "1st": "acme/1st"}
    new = changed(empty, {"skills": skills, "registry": URL, "registries": {"acme": URL}})
    file.write_bytes(edited(file, empty, new))
    assert read_manifest(file) == new


def test_a_namespace_never_falls_back_to_the_users_registry(file, monkeypatch):
    monkeypatch.setenv("SKILLKIT_REGISTRY", URL)
    file.write_text(f'[registries]\nacme = "{URL}/v1/"')
    manifest = read_manifest(file)
    assert manifest.registry_for("acme") == URL
    with pytest.raises(ConfigError, match="no registry"):
        manifest.registry_for("other")


@pytest.mark.parametrize("signers", ["[]", '""', '"missing"'])
def test_signers_without_a_key_do_not_switch_the_check_off(file, signers):
    file.write_text(f"signers = {signers}")
    with pytest.raises(ConfigError):
        Project(file.parent).fetcher()


def test_the_search_for_a_project_stops_at_a_repository(file, tmp_path):
    file.touch()
    (inner := tmp_path / "vendor/src").mkdir(parents=True)
    assert find_project(inner) == Project(tmp_path)
    (tmp_path / "vendor/.git").mkdir()
    assert find_project(inner) is None
