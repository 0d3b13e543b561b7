"""The README and the guides, run as printed. Only the model's turns are scripted.

tests/e2e/test_author_guide.py runs the author's guide, and tests/gateway/test_example.py the
gateway's example.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from skillkit.model.demo_script import follow_skill
from tests.docs.pages import DOCS, README, adapted, blocks
from tests.support import needs
from tests.support.command import CHECKOUT, SKILLKIT

pytestmark = pytest.mark.slow

HOSTING, LOADING = DOCS / "hosting.md", DOCS / "loading.md"
# A reader starts a registry in a terminal of its own, and waits for it. This one takes a free port.
PRELUDE = """
exec 2>&1
skillkit() {
    if [ "$1" != serve ]; then command skillkit "$@"; return; fi
    exec {served}< <(command skillkit "$@" --port 0)
    read -r -u "$served" _ _ _ _ url
}
"""


@pytest.fixture
def terminal(tmp_path, monkeypatch):
    """Runs blocks in one shell, beside the example skills, and gives all that they print."""
    shutil.copytree(CHECKOUT / "example-skills", tmp_path / "example-skills")
    monkeypatch.setenv("PATH", str(Path(SKILLKIT).parent), prepend=os.pathsep)
    monkeypatch.setenv("SKILLKIT_SANDBOX", "bubblewrap")

    def run(*typed):
        script = re.sub(r"(?m) &( *#.*)?$", "", "\n".join(typed))
        log = tmp_path / "terminal.log"
        with (
            log.open("w") as screen,
            subprocess.Popen(
                ["bash", "-ec", PRELUDE + script],
                cwd=tmp_path,
                stdin=subprocess.DEVNULL,
                stdout=screen,
                start_new_session=True,
            ) as shell,
        ):
            try:
                assert shell.wait() == 0, f"{script}\n{log.read_text()}"
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(shell.pid, signal.SIGKILL)
        return log.read_text()

    return run


def python(code):
    return f"'{sys.executable}' - <<'END'\n{code}END"


def test_the_readme_leads_each_user_to_a_result(terminal, endpoint, tmp_path):
    needs.program("bwrap")
    endpoint.script(lambda request: follow_skill(SimpleNamespace(input=request["input"])))

    writing, evaluating = blocks(README, "sh", under="Write a skill")
    # tests/evals has the other vendors' agents, and a model that drafts cases.
    quick = {r".*--(agent|draft) .*\n": "", r"eval \S+": r"\g<0> --trials 1"}

    printed = terminal(
        writing,
        adapted(evaluating, quick),
        *blocks(README, "sh", under="Host a registry"),
        *map(python, blocks(README, "python")),
        *blocks(README, "sh", under="Load skills into an agent"),
    )

    assert (tmp_path / "word-count/SKILL.md").is_file()
    assert "ann has the role publisher in default." in printed
    assert "<location>/skills/sales-report/SKILL.md</location>" in printed
    assert (tmp_path / "build/skills/sales-report/scripts/load.py").is_file()
    assert "Espresso Machine" in (tmp_path / "sales/report.html").read_text()
    ignored = (CHECKOUT / ".gitignore").read_text().split()  # A reader runs these in the checkout.
    assert {"/build/", "/sales/"} <= set(ignored)


def test_the_readmes_capture_is_what_the_demo_prints(terminal):
    needs.program("bwrap")
    [capture] = blocks(README, "console")
    parts = capture.removeprefix("$ skillkit demo\n").split("[…]\n")

    assert re.fullmatch("(?:.*\n)*?".join(map(re.escape, parts)), terminal("skillkit demo"))


def test_the_loading_guide_stages_skills_and_gives_their_catalog(terminal, registry, tmp_path):
    start = "In your own agent"
    terminal(
        "skillkit new my-skill && skillkit new report && skillkit version report 1.0.0",
        "skillkit namespace create team && skillkit publish report --namespace team",
        python(
            blocks(LOADING, "python", under=start)[0] + "open('prompt', 'w').write(instructions)\n"
        ),
        "mv build/skills from-python",
        *blocks(LOADING, "sh", under=start),
    )

    for folder, catalog in {"from-python": "prompt", "build/skills": "catalog.txt"}.items():
        for name in ("report", "my-skill"):
            assert (tmp_path / folder / name / "SKILL.md").is_file()
            assert f"/skills/{name}/SKILL.md" in (tmp_path / catalog).read_text()


def test_the_loading_guides_first_skill_needs_no_registry(terminal, tmp_path):
    printed = terminal(*blocks(LOADING, "sh", under="A first skill"))

    assert "/skills/sales-report/SKILL.md" in printed
    assert (tmp_path / "build/skills/sales-report/SKILL.md").is_file()


def test_the_hosting_guide_leads_to_a_team_that_publishes(terminal, tmp_path):
    def hosting(section):
        return blocks(HOSTING, "sh", under=section)

    as_admin, as_ann = hosting("Add the team")
    printed = terminal(
        *hosting("Start it"),
        adapted(as_admin, {"user add ann": "user add ann > ann.token"}),
        "export SKILLKIT_HOME=$PWD/ann",
        adapted(as_ann, {r"https://\S+": '"$url" < ann.token'}),
        *hosting("Back it up"),
    )

    assert " as ann." in printed
    assert re.search(r"(?m)^data/sales-report +skill_", printed)
    assert "and 1 blob to first.zip" in printed
    assert (tmp_path / "first.zip").is_file()


def test_the_hosting_guide_grows_to_postgresql_and_s3(terminal, new_storage, monkeypatch):
    storage = new_storage("postgres")
    for name, value in storage.aws_env.items():
        monkeypatch.setenv(name, value)
    ours = {
        r"pip install .*": "",
        r"0\.0\.0\.0": "127.0.0.1",
        r"postgresql://\S+": storage.database,
        r"s3://\S+": storage.blobs,
    }

    terminal(
        adapted(blocks(HOSTING, "sh", under="Grow to replicas")[0], ours),
        'echo "$SKILLKIT_ADMIN_TOKEN" | skillkit login "$url"',
        "skillkit publish example-skills/sales-report",
    )

    with storage.open() as registry:
        assert len(list(registry.blobs.list())) == 1
