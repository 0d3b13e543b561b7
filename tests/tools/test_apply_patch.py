"""Patches, applied through a real sandbox."""

import asyncio
import os

import pytest

from skillkit.sandbox import Mount, SandboxSpec, open_sandbox
from skillkit.tools import ApplyPatchTool, Approvals, ToolError
from skillkit.tools.patch.files import MAX_BYTES
from tests.sandbox.commands import run
from tests.sandbox.test_programs import python_at
from tests.support import needs
from tests.tools.test_patch_hunks import envelope

pytestmark = pytest.mark.anyio


def contents(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
    }


async def test_a_patch_does_not_need_the_projects_python(bare_caller, tmp_path, monkeypatch):
    needs.program("bwrap")
    python_at(tmp_path / "pyenv/versions/3.6.15", "3.6")
    monkeypatch.setenv("PYENV_ROOT", str(tmp_path / "pyenv"))
    (workspace := tmp_path / "project").mkdir()
    (workspace / ".python-version").write_text("3.6.15\n")
    async with open_sandbox(SandboxSpec(workspace=workspace), backend="bubblewrap") as sandbox:
        assert (await run(sandbox, "python3")).stdout == "3.6.15\n"
        await bare_caller.use(ApplyPatchTool(sandbox), input=envelope("*** Add File: a\n+hello"))
    assert (workspace / "a").read_text() == "hello\n"


async def test_one_patch_adds_updates_moves_and_deletes(caller, sandbox, tmp_path):
    for name in ("run.sh", "old.sh", "again.sh", "gone"):
        (tmp_path / name).write_bytes(b"one\r\n\xff\r\n")
        (tmp_path / name).chmod(0o750)
    (tmp_path / "link").symlink_to("run.sh")
    (tmp_path / "json.py").write_text("raise SystemExit")
    odd = "new/-n it's $(touch ran) é"
    patch = envelope(
        f"*** Add File: {odd}\n+hello\n"
        "*** Update File: link\n@@\n-one\n+two\n"
        "*** Update File: ./run.sh\n@@\n two\n+three\n"
        "*** Update File: old.sh\n*** Move to: new/new.sh\n"
        "*** Delete File: again.sh\n*** Add File: again.sh\n+fresh\n"
        "*** Delete File: /workspace/gone"
    )
    result = await caller.use(ApplyPatchTool(sandbox), input=patch)
    assert contents(tmp_path) == {
        "json.py": b"raise SystemExit",
        "new": None,
        odd: b"hello\n",
        "link": b"two\r\nthree\r\n\xff\r\n",
        "run.sh": b"two\r\nthree\r\n\xff\r\n",
        "new/new.sh": b"one\r\n\xff\r\n",
        "again.sh": b"fresh\n",
    }
    assert (tmp_path / "link").is_symlink()
    for name in ("run.sh", "new/new.sh", "again.sh"):
        assert (tmp_path / name).stat().st_mode & 0o777 == 0o750
    assert "Updated ./run.sh\nMoved old.sh to new/new.sh\nDeleted again.sh" in result
    (event,) = caller.events
    assert (event.changes[1].kind, event.changes[1].diff) == ("update", "-one\n+two")


async def test_a_patch_that_fails_anywhere_changes_nothing(bare_caller, tmp_path):
    needs.program("bwrap")
    work, skill = tmp_path / "work", tmp_path / "skill"
    for path in ("work/a", "work/b", "work/locked", "work/huge", "skill/SKILL.md", "private"):
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text("one\n")
    (work / "locked").chmod(0o444)
    (work / "out").symlink_to(tmp_path / "private")
    (work / "link").symlink_to("b")
    os.truncate(work / "huge", MAX_BYTES)
    os.mkfifo(work / "pipe")
    before = contents(tmp_path)
    good = "*** Add File: deep/er/new\n+x\n*** Update File: a\n-one\n+two\n"
    spec = SandboxSpec(workspace=work, mounts=[Mount(skill, "/skills/one")])
    async with open_sandbox(spec, backend="bubblewrap") as sandbox:
        for bad, fault in {
            "*** Update File: b\n-none": "b: hunk 1 does not match",
            "*** Update File: out\n-one": "out: there is no such file",
            "*** Update File: locked\n-one": "locked: Permission denied",
            "*** Update File: huge\n-one": "huge: it is too large",
            "*** Update File: pipe\n-one": "not a regular file",
            "*** Update File: b\n*** Move to: a": "a already exists",
            "*** Add File: b\n+x": "b already exists",
            "*** Add File: b/c\n+x": "Not a directory",
            "*** Delete File: link": "symbolic link",
            "*** Update File: /skills/one/SKILL.md\n-one": "Read-only",
            # This one fails last, when the others are already in place.
            "*** Delete File: /skills/one/SKILL.md": "Read-only",
        }.items():
            with pytest.raises(ToolError, match=f"{fault}.*No file was changed"):
                await bare_caller.use(ApplyPatchTool(sandbox), input=envelope(good + bad))
            assert contents(tmp_path) == before
    assert not bare_caller.events


async def test_patches_sent_together_apply_in_order(caller, sandbox, tmp_path):
    (tmp_path / "a").write_text("0\n")
    tool = ApplyPatchTool(sandbox)
    patches = [envelope(f"*** Update File: a\n-{n}\n+{n + 1}") for n in range(3)]
    await asyncio.gather(*(caller.use(tool, patch=patch) for patch in patches))
    assert (tmp_path / "a").read_text() == "3\n"


async def test_the_user_who_approves_everything_sees_the_whole_patch(caller, sandbox, tmp_path):
    asked = []

    async def refuse(request):
        asked.append(request.subject)
        return False

    patch = envelope("*** Add File: a\n+x")
    tool = Approvals("always", refuse).guard(ApplyPatchTool(sandbox))
    assert (await caller.use(tool, input=patch)).startswith("Declined")
    with pytest.raises(ToolError, match="first line"):
        await caller.use(tool, input="nonsense")
    assert asked == [f"apply_patch\n{patch.strip()}"]
    assert not (tmp_path / "a").exists()
