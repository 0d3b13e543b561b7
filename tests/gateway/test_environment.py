"""A gateway's containers get packages by the operator's choice, and the model can see images."""

import base64
import io
import json
import zipfile

from tests.support.endpoint import call, outputs, say, shell
from tests.support.gateway import running_gateway
from tests.support.skills import DESCRIPTION, skill_md
from tests.support.wheels import write_wheel

PIXEL = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"


def respond(gateway):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("greeter/SKILL.md", skill_md())
        files.writestr("greeter/scripts/go.py", "import greeting; print(greeting.VERSION)")
    data = base64.b64encode(archive.getvalue()).decode()
    source = {"type": "base64", "media_type": "application/zip", "data": data}
    skill = {"type": "inline", "name": "greeter", "description": DESCRIPTION, "source": source}
    gateway.endpoint.script(
        [shell(f"python3 /skills/greeter/scripts/go.py; echo {PIXEL} | base64 -d > dot.gif")],
        [call("view_image", path="dot.gif")],
        [say("Done.")],
    )
    tool = {"type": "shell", "environment": {"type": "container_auto", "skills": [skill]}}
    response = gateway.client.responses.create(model="scripted", input="Go.", tools=[tool])
    assert [item.type for item in response.output] == ["shell_call", "shell_call_output", "message"]
    return gateway.endpoint.requests[-1]


def test_by_default_nothing_is_installed_and_the_host_is_not_mentioned(gateway):
    request = respond(gateway)
    ran, [image] = outputs(request["input"])
    assert "No module named 'greeting'" in ran
    assert image["image_url"].endswith(PIXEL)
    assert "Packages that skills use: greeting." in json.dumps(request)
    assert str(gateway.data_dir) not in json.dumps(request)


def test_the_operator_can_have_the_skills_packages_installed(wheels, tmp_path):
    write_wheel(wheels, "greeting")
    with running_gateway(tmp_path, "--install-deps") as gateway:
        assert outputs(respond(gateway)["input"])[0] == "Exit code: 0\n1.0\n"
