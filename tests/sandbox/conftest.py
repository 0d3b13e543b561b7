import pytest

from skillkit.sandbox import Mount, SandboxSpec, open_sandbox
from tests.sandbox.repositories import FILES, make_home, make_repository, write
from tests.support import needs


@pytest.fixture(params=["bubblewrap", "none"])
def backend(request):
    if request.param == "bubblewrap":
        needs.program("bwrap")
    return request.param


@pytest.fixture
def workspace(tmp_path):
    folder = tmp_path / "my wörk"
    folder.mkdir()
    return folder


@pytest.fixture
def spec(workspace, tmp_path):
    skill = tmp_path / "skill"
    skill.mkdir()
    (skill / "SKILL.md").write_text("instructions")
    mounts = [Mount(skill, "/skills/report")]
    return SandboxSpec(workspace=workspace, mounts=mounts, env={"GIVEN": "a=b ü"})


@pytest.fixture
async def sandbox(spec, backend):
    async with open_sandbox(spec, backend=backend) as opened:
        yield opened


@pytest.fixture
def git_home(tmp_path, monkeypatch):
    return make_home(tmp_path / "home", monkeypatch)


@pytest.fixture
def project(tmp_path, git_home):
    folder = make_repository(tmp_path / "my pröject", FILES)
    write(folder, {"other/.env": "hidden-value", ".env": "hidden-value"})
    return folder
