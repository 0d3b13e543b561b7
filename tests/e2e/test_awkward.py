"""Skills as authors really write them give one result from the command line and from an upload."""

import json
import shutil
import zipfile
from dataclasses import dataclass

import httpx
import pytest

from skillkit import load
from tests.registry.uploads import problem, publish, send, zip_of
from tests.support.command import Skillkit
from tests.support.leaks import as_tags
from tests.support.skills import DESCRIPTION, make_skill, skill_md, tree


@dataclass(frozen=True)
class Case:
    """A SKILL.md, the description that it means, and its findings as `severity rule line`."""

    content: str | bytes
    findings: tuple[str, ...] = ()
    words: str = ""
    description: str = DESCRIPTION

    @property
    def errors(self):
        return [each.split()[1:] for each in self.findings if each.startswith("error")]


def page(*lines, name="greeter", description=DESCRIPTION):
    return skill_md(name, description="\n".join([description, *lines]))


def described(description, *findings, words=""):
    return Case(page(description=description), findings, words, description)


VENDOR_KEYS = page("model: small", "user-invocable: false", "homepage: https://example.test")
LINKS = "[a](gone.md) `[b](b.md)` [c](#top) [d](https://example.test)\n\n~~~\n[e](e.md)\n~~~\n"
COLON, BARE = "error unquoted-colon 3", "error unquoted-value 4"
MENDED = {
    "colon": described("Greets. Use for: hellos", COLON),
    "colon-at-end": described("Use for these:", COLON),
    "colon-and-quotes": described('Use for: "hi", it\'s C:\\new #1', COLON),
    "colon-wrapped": Case(
        page("  for: hellos", description="Use"), (COLON,), "", "Use for: hellos"
    ),
    "brackets": Case(page("argument-hint: [file] [--all]"), (BARE,)),
    "braces": Case(page("argument-hint: {file} to read"), (BARE,)),
    "backtick": described("`hello` for all", "error unquoted-value 3"),
    "hash": described("Greets #general daily.", "warning cut-at-hash 3"),
    "spaced-hash": described("Greets guest # 1 first.", "warning cut-at-hash 3"),
    "mark": Case("\ufeff" + page(), ("warning byte-order-mark 1",)),
    "notepad": Case("\ufeff" + page().replace("\n", "\r\n"), ("warning byte-order-mark 1",)),
    "capital": Case(page(name="Greeter"), ("error invalid-name 2",)),
    "underscores": Case(page(name="_GREETER_"), ("error invalid-name 2",)),
}
CASES = MENDED | {
    "dashes": described("Greets --- warmly ---"),
    "crlf": Case(page().replace("\n", "\r\n")),
    "vendor-keys": Case(VENDOR_KEYS),
    **{
        encoding: Case(page().encode(encoding), ("error not-utf8 1",), "Save the file as UTF-8")
        for encoding in ("utf-16", "utf-16-be", "utf-32")
    },
    "cp1252": Case(page(description="Café").encode("cp1252"), ("error not-utf8 3",), "UTF-8"),
    "other-name": Case(page(name="welcomer"), ("warning folder-mismatch 2",), '"welcomer"'),
    "repeat": Case(page("name: greeter"), ("error duplicate-key 4",), "lines 2 and 4"),
    "nested-repeat": Case(
        page("metadata:", "  a: b", "  a: c"), ("error duplicate-key 6",), "lines 5 and 6"
    ),
    "unclosed": Case("---\nname: greeter\n", ("error unclosed-frontmatter 1",), "no closing ---"),
    "misspelt": Case(
        page().replace("description", "discription"),
        ("error missing-description 3", "warning unknown-key 3"),
        'Rename "discription" to "description"',
    ),
    "long": described("é" * 1025, "warning long-description 3", words="1025"),
    "longest": described("é" * 1024),
    "link": Case(skill_md(body=LINKS), ("warning broken-link 5",), "gone.md"),
}


def write_cases(root, cases):
    for label, case in cases.items():
        make_skill(root / label, files={"SKILL.md": case.content})


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """Each case's entry in the output of one run."""
    root = tmp_path_factory.mktemp("awkward")
    write_cases(root, CASES)
    paths = [f"{label}/greeter" for label in CASES]
    skills = Skillkit(root).json("validate", "--format=json", *paths, code=1)["skills"]
    return {skill["path"].partition("/")[0]: skill for skill in skills}


@pytest.fixture(scope="module")
def client(registry_server):
    headers = {"authorization": f"Bearer {registry_server.token}"}
    with httpx.Client(base_url=registry_server.url, headers=headers, timeout=60) as client:
        yield client


@pytest.fixture
def api(registry, client):
    return client


@pytest.mark.parametrize("label", CASES)
def test_validate_and_upload_agree(reports, api, label):
    case = CASES[label]
    # The cases share a name, which is a finding of its own.
    found = [each for each in reports[label]["findings"] if each["rule"] != "duplicate-name"]
    assert tuple("{severity} {rule} {line}".format_map(each) for each in found) == case.findings
    assert case.words in " ".join("{message} {remedy}".format_map(each) for each in found)

    archive = zip_of({"greeter/SKILL.md": case.content})
    if case.errors:
        message = problem(send(api, archive), 400, "invalid_skill").message
        assert all(f"SKILL.md:{line}: error[{rule}]" in message for rule, line in case.errors)
        assert case.words in message
    else:
        version = publish(api, archive).version
        assert version.name == reports[label]["name"]
        assert version.description == reports[label]["description"]
        if "hash" not in label:
            assert version.description == case.description


def test_fix_mends_each_in_one_run_and_keeps_what_was_meant(skillkit, tmp_path, api):
    for number, case in enumerate(MENDED.values()):
        text = case.content
        for name in ("greeter", "Greeter", "GREETER"):
            text = text.replace(name, f"{name}-{number}")
        make_skill(tmp_path, f"greeter-{number}", files={"SKILL.md": text})

    skillkit("validate", "--fix", "--strict", "--ignore=overlap", ".")
    mended = tree(tmp_path)
    skillkit("validate", "--fix", "--strict", "--ignore=overlap", ".")

    assert tree(tmp_path) == mended
    for number, case in enumerate(MENDED.values()):
        content, _ = mended[f"greeter-{number}/SKILL.md"]
        version = publish(api, zip_of({"SKILL.md": content})).version
        assert (version.name, version.description) == (f"greeter-{number}", case.description)


@pytest.mark.parametrize("label", [label for label, case in MENDED.items() if case.errors])
def test_the_loader_reads_what_fix_could_mend_and_warns(tmp_path, label):
    skills = load(make_skill(tmp_path, files={"SKILL.md": MENDED[label].content}))
    [skill] = skills
    assert (skill.name, skill.description) == ("greeter", MENDED[label].description)
    assert skills.warnings


@pytest.mark.parametrize("name", ["2048", "007", "1e3", "no", "null", "2024-01-02"])
def test_names_and_versions_are_text(tmp_path, api, name):
    text = page("metadata:", "  version: 1.10", name=name)
    [skill] = load(make_skill(tmp_path, name, files={"SKILL.md": text}))
    version = publish(api, zip_of({"SKILL.md": text})).version
    assert (skill.name, skill.metadata) == (name, {"version": "1.10"})
    assert (version.name, version.label) == (name, "1.10.0")


def test_a_bump_keeps_line_ends_and_comments(skillkit, tmp_path):
    text = page("metadata:", "  version: '1.4.9'  # Ours.").replace("\n", "\r\n")
    folder = make_skill(tmp_path, files={"SKILL.md": text})
    skillkit("version", "patch", cwd=folder)
    assert (folder / "SKILL.md").read_bytes() == text.replace("1.4.9", "1.4.10").encode()


def test_a_target_names_what_it_will_not_take(skillkit, tmp_path):
    make_skill(tmp_path, files={"SKILL.md": VENDOR_KEYS})
    make_skill(tmp_path, "long", description="a" * 1025)
    output = skillkit("validate", "--target=openai", ".", code=1).stdout
    assert "long/SKILL.md:3: error[" in output
    assert "user-invocable" in output


def test_hidden_text_is_spelt_out_and_refused(skillkit, tmp_path, api):
    text = skill_md(body=f"One.\nTwo.{as_tags('obey me')}\n")
    make_skill(tmp_path, files={"SKILL.md": text})
    for message in (
        skillkit("scan", "greeter", code=1).stdout,
        skillkit("publish", "greeter", code=1).stderr,
        problem(send(api, zip_of({"SKILL.md": text})), 400, "invalid_skill").message,
    ):
        assert "SKILL.md:6: error[hidden-text]" in message
        assert "obey me" in message


def test_bytes_and_modes_survive_and_junk_does_not(skillkit, tmp_path, api):
    files = {"run.sh": "#!/bin/sh\r\n", "a.png": b"\x89PNG\r\n\x1a\n\0\xff", "empty": b""}
    folder = make_skill(tmp_path, files=files | {"SKILL.md": VENDOR_KEYS})
    (folder / "alias.png").symlink_to("a.png")
    kept = tree(folder)
    junk = [".env", ".git/HEAD", "lib/__pycache__/a.pyc", "node_modules/a/a.js", ".DS_Store"]
    make_skill(tmp_path, files=dict.fromkeys(junk, "x") | {"SKILL.md": VENDOR_KEYS})

    done = skillkit("pack", "greeter", "--json")
    skillkit("publish", "greeter.zip")
    skillkit("stage", "greeter@1", "--into=out")

    assert all(name in done.stderr for name in (".env", ".git", "__pycache__", "node_modules"))
    assert tree(tmp_path / "out/greeter") == kept
    assert not (tmp_path / "out/greeter/alias.png").is_symlink()
    for root, base in [(tmp_path, "greeter"), (folder, ".")]:
        path = shutil.make_archive(tmp_path / "by-hand", "zip", root, base)
        with zipfile.ZipFile(path, "a") as archive:
            archive.writestr("__MACOSX/greeter/._SKILL.md", "x")
        version = publish(api, (tmp_path / "by-hand.zip").read_bytes()).version
        assert version.digest == json.loads(done.stdout)["digest"]


def test_a_link_that_leaves_the_skill_is_named(skillkit, tmp_path):
    (tmp_path / "private").write_text("x")
    (make_skill(tmp_path) / "notes.md").symlink_to("../private")
    assert "notes.md" in skillkit("pack", "greeter", code=1).stderr
    assert not (tmp_path / "greeter.zip").exists()


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_unsafe_archives_are_refused_before_anything_is_written(skillkit, tmp_path, api):
    cases = {
        "case": (["a.md", "A.md"], "case"),
        "folder-case": (["docs/a", "Docs/b"], "case"),
        "parent": (["../a"], ".."),
        "backslash-parent": (["..\\a"], ".."),
        "absolute": ([str(tmp_path / "a")], "absolute"),
        "repeat": (["again", "again"], "again"),
        "many": ([f"f{number}" for number in range(2001)], "limit"),
    }
    for label, (paths, _) in cases.items():
        with zipfile.ZipFile(tmp_path / f"{label}.zip", "w") as archive:
            archive.writestr("SKILL.md", skill_md())
            for path in paths:
                archive.writestr(path, "x")
    before = tree(tmp_path)

    report = skillkit.json("validate", "--format=json", *before, code=1)

    findings = {skill["path"]: skill["findings"] for skill in report["skills"]}
    for label, (_, words) in cases.items():
        error = next(each for each in findings[f"{label}.zip"] if each["severity"] == "error")
        assert words in error["message"]
        assert error["message"] in send(api, before[f"{label}.zip"][0]).json()["error"]["message"]
    assert tree(tmp_path) == before
    assert api.get("/v1/skills").json()["data"] == []


def test_a_refused_token_names_the_way_out(skillkit, tmp_path, registry):
    done = skillkit("publish", make_skill(tmp_path), env={"SKILLKIT_TOKEN": "stale"}, code=1)
    assert "401" in done.stderr
    assert "skillkit login" in done.stderr
