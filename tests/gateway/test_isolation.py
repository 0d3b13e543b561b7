"""Callers are kept from each other, and containers from the host."""

import base64
from functools import partial

import openai
import pytest

from tests.support.endpoint import outputs, say, shell
from tests.support.gateway import running_gateway
from tests.support.registry import empty
from tests.support.skills import skill_md
from tests.support.team import Team


def run(gateway, client, container_id, command):
    gateway.endpoint.script([shell(command)], [say("Done.")])
    environment = {"type": "container_reference", "container_id": container_id}
    tools = [{"type": "shell", "environment": environment}]
    client.responses.create(model="scripted", input="Go.", tools=tools)
    return outputs(gateway.endpoint.requests[-1]["input"])[-1]


def id_of(path):
    return "cfile_" + base64.urlsafe_b64encode(path.encode()).decode().rstrip("=")


@pytest.fixture(scope="module")
def office(registry_server, tmp_path_factory):
    """A team's gateway, the clients of Ann and Bob, and a skill that only Ann may read."""
    empty(registry_server)
    with Team(registry_server) as team:
        team.namespace("hr")
        ann, bob = team.user("ann", {"hr": "publisher"}), team.user("bob")
        files = {"files": ("payroll/SKILL.md", skill_md("payroll", body="Ann's own.\n"))}
        reply = team.send(ann, "POST", "/v1/skills", files=files, data={"namespace": "hr"})
    folder = tmp_path_factory.mktemp("office")
    with running_gateway(folder, registry=registry_server, team=True) as gateway:
        yield gateway, gateway.client_for(ann), gateway.client_for(bob), reply.json()["id"]


def test_a_caller_cannot_reach_anothers_container_or_files(office):
    gateway, ann, bob, _ = office
    upload = ann.files.create(file=("pay.csv", b"private"), purpose="user_data").id
    hers = ann.containers.create(name="hers", file_ids=[upload]).id
    his = bob.containers.create(name="his").id
    file, files = id_of("pay.csv"), bob.containers.files
    for attempt in (
        partial(bob.containers.retrieve, hers),
        partial(bob.containers.delete, hers),
        partial(files.list, hers),
        partial(files.create, hers, file=("pay.csv", b"")),
        partial(files.retrieve, file, container_id=hers),
        partial(files.delete, file, container_id=hers),
        partial(files.content.retrieve, file, container_id=hers),
        partial(files.content.retrieve, id_of(f"../../{hers}/workspace/pay.csv"), container_id=his),
        partial(files.create, his, file_id=upload),
        partial(bob.containers.create, name="copy", file_ids=[upload]),
        partial(bob.files.content, upload),
        partial(bob.files.delete, upload),
        partial(run, gateway, bob, hers, "cat pay.csv"),
    ):
        with pytest.raises(openai.NotFoundError):
            attempt()
    assert [each.id for each in bob.containers.list()] == [his]
    assert not bob.files.list().data
    assert "No such file" in run(gateway, bob, his, f"ls {gateway.data_dir}")
    assert ann.containers.files.content.retrieve(file, container_id=hers).read() == b"private"


def test_a_skill_that_one_caller_has_cached_stays_closed_to_another(office):
    gateway, ann, bob, skill_id = office
    for name in (skill_id, "hr/payroll"):
        skills = [{"type": "skill_reference", "skill_id": name, "version": "1"}]
        hers = ann.containers.create(name="skilled", skills=skills).id
        with pytest.raises(openai.NotFoundError, match="has no skill"):
            bob.containers.create(name="skilled", skills=skills)
    assert "Ann's own." in run(gateway, ann, hers, "cat /skills/payroll/SKILL.md")


def test_a_required_skill_comes_only_to_those_who_may_read_it(office, registry_server):
    gateway, ann, bob, _ = office
    text = skill_md("intro", description="Starts.\nmetadata:\n  skillkit-requires: hr/payroll@1")
    with Team(registry_server) as team:
        form = {"namespace": team.namespace("open", public=True)}
        files = {"files": ("intro/SKILL.md", text)}
        team.send(registry_server.token, "POST", "/v1/skills", files=files, data=form)
    skills = [{"type": "skill_reference", "skill_id": "open/intro"}]
    hers = ann.containers.create(name="skilled", skills=skills).id
    assert "intro payroll" in run(gateway, ann, hers, "cd /skills; echo *")
    with pytest.raises(openai.NotFoundError, match="hr/payroll"):
        bob.containers.create(name="skilled", skills=skills)


def test_a_link_made_in_the_container_exposes_no_host_file(gateway, tmp_path):
    (outside := tmp_path / "host.txt").write_text("of the host")
    client, files = gateway.client, gateway.client.containers.files
    box = client.containers.create(name="links").id
    swapped = files.create(box, file=("swapped", b""))
    files.create(box, file=("edited", b"1"))
    command = (
        f"ln -s {outside} file; ln -s {tmp_path} folder; ln -sf {outside} swapped; mkfifo pipe;"
        "ln -s .. up; mkdir real; ln -s ../folder real/inner; echo 2 >>edited; echo 3 >$'\\xff'"
    )
    run(gateway, client, box, command)

    listed = [(file.path, file.source) for file in files.list(box, order="asc")]
    assert listed == [("/mnt/data/edited", "assistant"), ("/mnt/data/\ufffd", "assistant")]
    paths = ["file", "folder/host.txt", "real/inner/host.txt", "up/container.json", "pipe", "real"]
    for file_id in (swapped.id, *map(id_of, [*paths, "../container.json", str(outside)])):
        for attempt in (files.retrieve, files.content.retrieve, files.delete):
            with pytest.raises(openai.NotFoundError):
                attempt(file_id, container_id=box)
    with pytest.raises(openai.BadRequestError):
        files.create(box, file=("folder/host.txt", b"overwritten"))
    files.create(box, file=("file", b"overwritten"))
    client.containers.delete(box)
    assert outside.read_text() == "of the host"
