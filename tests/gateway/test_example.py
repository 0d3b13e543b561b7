"""The script in docs/gateway.md, as printed. The model is scripted; the rest is real."""

import json
import os
import re
import subprocess
import sys

import pytest

from skillkit.config.endpoints import ROUTES
from skillkit.model.items import text_of
from tests.support.apis import EACH_API
from tests.support.command import CHECKOUT
from tests.support.endpoint import outputs, say, shell
from tests.support.gateway import running_gateway

pytestmark = pytest.mark.slow

SKILL = CHECKOUT / "example-skills" / "sales-report"
SCRIPTS = "/skills/sales-report/scripts"


def analyse(body):
    path = re.search(r"/mnt/data/\S+\.csv", text_of(body["input"][-1]))[0]
    assert "/skills/sales-report/SKILL.md" in json.dumps(body)
    return [shell(f"python3 {SCRIPTS}/load.py {path} && python3 {SCRIPTS}/report.py")]


def repeat_output(body):
    return [say(outputs(body["input"])[-1])]


@EACH_API
def test_the_documented_script_runs_through_the_openai_sdk(registry, tmp_path, api):
    page = (CHECKOUT / "docs" / "gateway.md").read_text()
    script = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    with running_gateway(tmp_path / "gateway", "--api", api, registry=registry) as gateway:
        gateway.endpoint.script(
            analyse,
            repeat_output,
            [shell("echo rows=$(tail -n +2 /mnt/data/*.csv | wc -l)")],
            repeat_output,
            [say("The report was written to report.html.")],  # The summary.
            [say("It is /mnt/data/report.html.")],
        )
        done = subprocess.run(
            [sys.executable, "-c", script, "scripted", SKILL],
            env=os.environ | {"OPENAI_BASE_URL": gateway.url, "OPENAI_API_KEY": gateway.token},
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr + gateway.log.read_text()
        assert list(gateway.client.containers.list()) == []

    rows = len((SKILL / "assets" / "sample-sales.csv").read_text().splitlines()) - 1
    for printed in ("Espresso Machine", "$ echo rows=", f"rows={rows}", "It is /mnt/data/report"):
        assert printed in done.stdout
    assert "Espresso Machine" in (tmp_path / "report.html").read_text()
    after_compaction = gateway.endpoint.requests[-1]["input"]
    assert "The report was written" in json.dumps(after_compaction)
    assert outputs(after_compaction) == []
    assert set(gateway.endpoint.paths) == {f"/v1/{ROUTES[api]}"}
