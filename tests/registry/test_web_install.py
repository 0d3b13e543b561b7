"""The commands that the pages show, copied with the keyboard in Chromium and run in a shell."""

import os
import subprocess
from pathlib import Path

import pytest

from skillkit.bundle.agents import TARGETS
from tests.registry.uploads import publish, skill_zip, zip_of
from tests.support.browser import sign_in
from tests.support.command import SKILLKIT
from tests.support.registry import client_of, running_registry
from tests.support.skills import skill_md

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("backend", ["sqlite"], indirect=True)]

SKILL = "/ui/skills/default/greeter"
INSTALL = "Command to install"


@pytest.fixture(scope="module")
def other_registry(tmp_path_factory):
    """Another registry, which has a skill of the same name."""
    with running_registry(tmp_path_factory.mktemp("other")) as server:
        with client_of(server.url, server.token) as api:
            for version in ("1.0.0", "9.0.0"):
                publish(api, skill_zip(version=version, body="Theirs."))
        yield server


class Terminal:
    """A shell in an empty folder, whose user has never run skillkit."""

    def __init__(self, home):
        self.folder = home / "project"
        self.folder.mkdir(parents=True)
        path = os.pathsep.join([str(Path(SKILLKIT).parent), os.defpath])
        self.env = {"HOME": str(home), "PATH": path, "PYTHONPATH": os.getenv("PYTHONPATH", "")}

    def run(self, command, stdin=""):
        done = subprocess.run(
            ["sh", "-ec", command],
            cwd=self.folder,
            env=self.env,
            input=stdin,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def installed(self, name="greeter", folder=".agents/skills"):
        return (self.folder / folder / name / "SKILL.md").read_text()


@pytest.fixture
def terminal(tmp_path, other_registry):
    terminal = Terminal(tmp_path / "fresh")
    # A command that named no registry would otherwise go to whatever has the default port.
    terminal.env["SKILLKIT_REGISTRY"] = other_registry.url
    return terminal


@pytest.fixture
def public(team):
    team.namespace("default", public=True)


def tab_to(page, role, name):
    wanted = page.get_by_role(role, name=name, exact=True) if role else page.get_by_text(name)
    for _ in range(80):
        page.keyboard.press("Tab")
        if wanted.and_(page.locator(":focus")).count():
            return
    pytest.fail(f"Tab does not reach {name!r}")


def unfold(page, summary):
    tab_to(page, None, summary)
    page.keyboard.press("Enter")


def copy_focused(page):
    page.context.grant_permissions(["clipboard-read"])
    page.keyboard.press("Control+A")
    page.keyboard.press("Control+C")
    return page.evaluate("navigator.clipboard.readText()")


def copy(page, label):
    tab_to(page, "textbox", label)
    return copy_focused(page)


@pytest.mark.usefixtures("public")
@pytest.mark.parametrize(
    ("name", "query", "body"),
    [
        ("greeter", "", "Third."),
        ("greeter", "?version=1", "First."),
        ("greeter", "?version=2", "Second."),
        ("greeter", "?version=4", "Fourth."),
        ("周报", "", "Third."),
        ("résumé-सारांश", "?version=1", "First."),
    ],
)
def test_the_command_installs_the_version_on_the_page(page, api, terminal, name, query, body):
    # The label "2" is not the number 2.
    versions = {"2": "First.", None: "Second.", "3.0.0": "Third.", "4.0.0-rc.1+a.b": "Fourth."}
    for version, text in versions.items():
        publish(api, skill_zip(name, version=version, body=text))
    page.goto(f"/ui/skills/default/{name}{query}")

    terminal.run(copy(page, INSTALL))

    assert terminal.installed(name).endswith(body)


@pytest.mark.usefixtures("public")
def test_a_project_keeps_to_the_registry_of_the_page(page, api, terminal, other_registry):
    publish(api, skill_zip(version="1.0.0", body="Ours."))
    terminal.run(f"skillkit login {other_registry.url}", other_registry.token)
    page.goto(SKILL)

    terminal.run(copy(page, INSTALL))
    assert terminal.installed().endswith("Ours.")

    terminal.run("skillkit install; rm -r .agents skills.lock; skillkit install")
    assert terminal.installed().endswith("Ours.")

    publish(api, skill_zip(version="1.1.0", body="Ours again."))
    terminal.run("skillkit update")
    assert terminal.installed().endswith("Ours again.")


@pytest.mark.usefixtures("public")
def test_the_commands_of_a_collection_and_of_a_long_diff_work(page, api, team, terminal):
    publish(api, skill_zip(body="Ours."))
    team.admin("POST", "/v1/collections", name="kit", members=["default/greeter"])
    page.goto("/ui/collections/default/kit")
    terminal.run(copy(page, INSTALL))
    assert terminal.installed().endswith("Ours.")

    publish(api, zip_of({"greeter/SKILL.md": skill_md(), "greeter/a.txt": "Line\n" * 20_001}))
    page.goto(f"{SKILL}/diff")
    assert "+Line" in terminal.run(copy(page, "Command to compare"))


def test_a_private_skill_says_how_to_log_in(page, registry, api, team, terminal):
    publish(api, skill_zip(body="Ours."))
    token = team.user("ada", {"default": "reader"})
    sign_in(page, token, SKILL)
    install = copy(page, INSTALL)
    unfold(page, "Log in first")

    terminal.run(copy(page, "Command to log in"), token)
    terminal.run(install)

    assert terminal.installed().endswith("Ours.")
    team.admin("POST", "/v1/namespaces/default", public=True)
    page.reload()
    assert "skillkit login" not in page.content()


@pytest.mark.usefixtures("public")
def test_the_arrow_keys_give_the_command_for_each_agent(page, api, terminal, tmp_path):
    publish(api, skill_zip(body="Ours."))
    page.goto(SKILL)
    unfold(page, "By agent")

    for name, target in TARGETS.items():
        command = copy(page, f"{INSTALL} for {target.title}")
        assert page.locator(".agents .command:visible").count() == 1
        terminal.folder = tmp_path / name
        terminal.folder.mkdir()
        terminal.run(command)
        found = [path.parents[1] for path in terminal.folder.rglob("SKILL.md")]
        assert found == [terminal.folder / target.folder]
        assert f'targets = ["{name}"]' in (terminal.folder / "skills.toml").read_text()
        page.keyboard.press("Shift+Tab")
        page.keyboard.press("ArrowDown")


@pytest.mark.parametrize("name", ["greeter", "default", "周报"])
def test_the_git_remote_has_what_the_page_names(page, registry, api, terminal, name):
    publish(api, skill_zip(name, version="1.0.0"))
    publish(api, skill_zip(name, version="2.0.0", body="Ours."))
    sign_in(page, registry.token, f"/ui/skills/default/{name}")
    unfold(page, "From git")

    terminal.run(copy(page, "Command to log in"), registry.token)
    terminal.run(copy(page, "Command to let git use your token"))
    plugin = copy(page, "Commands for Claude Code").split()[-1].removesuffix("@skillkit-default")
    clone, link = copy(page, "Commands for Gemini CLI").splitlines()
    terminal.run(clone)

    assert terminal.installed(name, f"default/plugins/{plugin}/dist").endswith("Ours.")
    assert (terminal.folder / link.split()[-1] / "SKILL.md").read_text().endswith("Ours.")
    page.goto(f"/ui/skills/default/{name}?version=1")
    assert "/git/" not in page.content()


@pytest.mark.usefixtures("public")
@pytest.mark.parametrize(
    ("host", "word"),
    [
        ("localhost:8000", "http://localhost:8000"),
        ("[::1]:8000", '"http://[::1]:8000"'),
        ("a$(b);c&'d.localhost", "http://a%24%28b%29%3Bc%26%27d.localhost"),
    ],
)
def test_the_address_is_one_word_in_any_shell(page, api, host, word):
    publish(api, skill_zip())
    page.set_content(api.get(SKILL, headers={"host": host}).text)

    command = page.get_by_label(INSTALL, exact=True).input_value()

    assert command == f"skillkit add default/greeter --registry {word}"
