from tests.support import needs
from tests.support.skills import make_skill

# skillkit's own environment has resolvelib, and the sandbox does not.
FILES = {"a.py": "import resolvelib\nimport unheard_of\n", "a.sh": "git status\n"}


def test_lists_needs_as_the_sandbox_sees_them(tmp_path, skillkit):
    needs.program("bwrap")
    needs.program("git")
    make_skill(tmp_path / "skills", files=FILES)
    make_skill(tmp_path / "skills", "plain")

    done = skillkit("needs", "./skills", "--sandbox", "bubblewrap")

    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert "python unheard-of (guess) a.py:2 script no: pass --install-deps" in lines
    assert "program git a.sh:1 script yes" in lines
    assert any(line.startswith("python resolvelib") and "no: pass" in line for line in lines)
    assert lines[-1] == "plain needs no packages or programs."


def test_writes_and_reports_without_a_sandbox_and_past_a_bad_skill(tmp_path, skillkit):
    folder = make_skill(tmp_path, files={"a.py": "import yaml"})
    arguments = ("needs", "a.zip", folder, "--write", "--json", "--sandbox", "bubblewrap")

    (skill,) = skillkit.json(*arguments, env={"PATH": str(tmp_path)}, code=1)["skills"]

    assert skill["written"] == {str(folder / "requirements.txt"): ["pyyaml"]}
    assert skill["needs"] == [
        {
            "kind": "python",
            "name": "pyyaml",
            "requirement": "pyyaml",
            "evidence": "declared",
            "file": "requirements.txt",
            "line": 1,
            "guess": False,
            "present": None,
            "advice": "",
        }
    ]
