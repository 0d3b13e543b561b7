"""The reference pages keep up with the code."""

import re

from skillkit.cli.main import COMMANDS, main
from skillkit.config import Settings
from tests.compatibility.surface.commands import parameters, walk
from tests.docs import cli_reference
from tests.docs.pages import DOCS, README
from tests.support.command import CHECKOUT

SOURCES = [*(CHECKOUT / "skillkit").rglob("*.py"), *(CHECKOUT / "registry").rglob("*.py")]


def quoted_in(*pages):
    """The words that the pages set as code."""
    text = "\n".join((DOCS / page).read_text() for page in pages)
    return {word for span in re.findall(r"`([^`\n]+)`", text) for word in re.findall(r"\w+", span)}


def test_the_cli_reference_is_current():
    assert cli_reference.PAGE.read_text("utf-8") == cli_reference.reference(), "Run: make docs"


def test_the_cli_reference_is_the_same_anywhere(monkeypatch, tmp_path):
    here = cli_reference.reference()
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setenv("SKILLKIT_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert cli_reference.reference() == here
    assert str(CHECKOUT) not in here


def test_the_cli_reference_explains_every_flag():
    page = cli_reference.reference()
    sections = dict(re.findall(r"(?s)### (skillkit [^\n]+)\n\n```text(.*?)```", page))
    for path, command in list(walk("skillkit", main))[1:]:
        flags = {flag for flag in parameters(command) if flag.startswith("-")} - {"--help-all"}
        explained = re.findall(r"(?m)^  (?:-\w, )?(--[\w-]+)(?: / (--[\w-]+))?", sections[path])
        assert flags <= {flag for pair in explained for flag in pair}, path


def test_every_variable_is_documented():
    # Without the comments, which also name a variable that is not read.
    code = re.sub(r"  # .*", "", "\n".join(path.read_text() for path in SOURCES))
    spelled = set(re.findall(r"\bSKILLKIT_[A-Z_]*[A-Z]\b", code))
    options = (option for name in COMMANDS for option in main.get_command(None, name).params)
    derived = {option.envvar for option in options if option.envvar}
    assert "SKILLKIT_HOME" in spelled
    assert "SKILLKIT_UPLOADS_PER_MINUTE" in derived
    assert (spelled | derived) - quoted_in("configuration.md") == set()


def test_every_setting_is_documented():
    keys = {field.alias or name for name, field in Settings.model_fields.items()}
    assert keys - quoted_in("configuration.md", "endpoints.md") == set()


def test_the_architecture_names_every_package():
    packages = {path.parent.name for path in CHECKOUT.glob("skillkit/*/__init__.py")}
    modules = {path.stem for path in CHECKOUT.glob("skillkit/[a-z]*.py")}
    assert (packages | modules) - quoted_in("architecture.md") == set()


def test_the_readme_says_what_for_whom_and_how_on_its_first_screen():
    first_screen = "\n".join(README.read_text().splitlines()[:25])
    assert "make demo" in first_screen
    assert {"#write-a-skill", "#host-a-registry", "#load-skills-into-an-agent"} <= set(
        re.findall(r"#[a-z-]+", first_screen)
    )


def test_the_readmes_figures_are_those_of_the_performance_page():
    figures = re.compile(r"[\d.]+ m?s\b")
    headline = set(figures.findall(README.read_text()))
    assert headline
    assert headline <= set(figures.findall((DOCS / "performance.md").read_text()))
