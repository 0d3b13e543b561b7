"""The guide's commands, run as written. Only the model's turns are scripted."""

import os
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from skillkit.model.demo_script import follow_skill
from tests.support import needs
from tests.support.command import CHECKOUT, SKILLKIT

pytestmark = pytest.mark.slow


def commands_of_the_guide():
    page = (CHECKOUT / "docs" / "authoring.md").read_text()
    guide = re.search(r"(?ms)^## From `new`.*?(?=^## )", page)[0]
    return re.findall(r"(?ms)^```sh\n(.*?)^```", guide)


def test_the_guide_leads_from_new_to_a_published_evaluated_skill(
    skillkit, registry, endpoint, tmp_path
):
    needs.program("bwrap")
    endpoint.script(lambda request: follow_skill(SimpleNamespace(input=request["input"])))
    path = f"{Path(SKILLKIT).parent}{os.pathsep}{os.environ['PATH']}"

    for block in commands_of_the_guide():
        done = subprocess.run(
            ["sh", "-ec", block],
            cwd=tmp_path,
            env=os.environ | {"PATH": path, "SKILLKIT_SANDBOX": "bubblewrap"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, f"{block}\n{done.stdout}\n{done.stderr}"

    first, second = (skillkit.json("show", f"word-count@{number}", "--json") for number in (1, 2))
    (against_nothing,), (against_first,) = first["evaluations"], second["evaluations"]
    assert against_nothing["verdict"] == "better"
    assert against_nothing["scripted"]
    assert against_first["verdict"] == "inconclusive"
    assert against_first["baseline_digest"] == first["version"]["digest"]
    assert second["version"]["label"] == "0.1.1"
    assert second["skill"]["default_version"] == "2"
    assert "uneven-spacing" in (tmp_path / "report.html").read_text()
