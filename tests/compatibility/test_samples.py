"""What each release stored opens, whole, in this one. The model is scripted."""

import hashlib
import json
import shutil
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psycopg
import pytest

from skillkit import __version__
from skillkit.evals.cases import read_cases
from tests.compatibility.stored.sample import EVAL, GATEWAY_FLAGS, SAMPLES, TOKEN
from tests.support import needs
from tests.support.embeddings import EmbeddingsEndpoint, wait_for_index
from tests.support.endpoint import outputs, say, shell
from tests.support.gateway import running_gateway
from tests.support.registry import Storage, client_of, serving
from tests.support.skills import make_skill, tree

pytestmark = pytest.mark.slow


def narrowed(now, then):
    """`now` without the fields that releases after `then` have added."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: narrowed(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(narrowed, now, then))
    return now


def shape(value):
    if isinstance(value, dict):
        return {key: shape(each) for key, each in value.items()}
    return list(map(shape, value)) if isinstance(value, list) else type(value)


@pytest.fixture
def sandbox(monkeypatch):
    needs.program("bwrap")
    monkeypatch.setenv("SKILLKIT_SANDBOX", "bubblewrap")


def test_this_release_has_samples():
    assert (SAMPLES / __version__).is_dir(), "Run: python -m tests.compatibility.stored.write"


@pytest.fixture(params=["sqlite", "postgres", "backup", "backup into postgres"])
def storage(request, sample, skillkit, tmp_path):
    folder = tmp_path / "registry"
    if request.param.startswith("backup"):
        postgres = "postgres" in request.param and request.getfixturevalue("postgres")
        restored = Storage(folder, postgres.new_database() if postgres else None)
        skillkit("admin", "restore", sample.folder / "backup.zip", env=restored.env)
        return restored
    sample.unpack("registry", folder)
    if request.param == "sqlite":
        return Storage(folder)
    (folder / "registry.db").unlink()
    url = request.getfixturevalue("postgres").new_database()
    with psycopg.connect(url) as connection:
        connection.execute((sample.unpack("postgres", tmp_path) / "dump.sql").read_bytes())
    return Storage(folder, url)


def test_a_registry_answers_as_it_did_and_takes_more(sample, storage, skillkit, tmp_path):
    noted = sample.noted("registry")
    with serving(storage, env={"SKILLKIT_LOGIN": "0"}) as (_, url), client_of(url, TOKEN) as client:
        for path, then in noted["replies"].items():
            now = client.get(path).raise_for_status().json()
            if path.startswith("/v1/audit"):
                now["data"] = [row for row in now["data"] if row["action"] != "registry.restore"]
            assert narrowed(now, then) == then, path
        for path, sha256 in noted["downloads"].items():
            assert hashlib.sha256(client.get(path).content).hexdigest() == sha256, path
        branches = client.get("/git/team.git/info/refs?service=git-upload-pack").text
        assert f"{noted.get('commit', '')} refs/heads/main" in branches  # 0.1.0 had no remote.

        login = {"SKILLKIT_REGISTRY": url, "SKILLKIT_TOKEN": TOKEN}
        published = skillkit("publish", make_skill(tmp_path), "--namespace", "team", env=login)
        assert "team/greeter@4" in published.stdout + published.stderr
        if sample.folder.name != "0.1.0":
            refused = skillkit("publish", "greeter", "--namespace", "gated", env=login, code=1)
            assert "--agent codex --model big --trials 20" in refused.stderr
        gated = skillkit("namespace", "set", "team", "--eval-agent", "codex", env=login)
        assert "the default: in codex." in gated.stdout
    skillkit("admin", "check", env=storage.env)


@pytest.mark.slow
def test_a_registrys_skills_are_indexed_by_words_and_by_meaning(storage):
    with (
        EmbeddingsEndpoint() as model,
        serving(storage, env=model.env | {"SKILLKIT_LOGIN": "0"}) as (_, url),
        client_of(url, TOKEN) as client,
    ):
        wait_for_index(url, up=1, waiting=0)
        found = client.get("/v1/search", params={"q": "who greets?"}).json()["data"]

    assert "greeter" in [skill["name"] for skill in found]
    assert any(text.startswith("greeter: ") for text in model.texts)


def test_usage_says_when_a_skill_is_older_than_its_record(sample, storage, skillkit, tmp_path):
    is_older = sample.folder.name == "0.1.0"
    with serving(storage, env={"SKILLKIT_LOGIN": "0"}) as (_, url):
        login = {"SKILLKIT_REGISTRY": url, "SKILLKIT_TOKEN": TOKEN}
        one = skillkit("usage", "team/greeter", env=login)
        assert ("recording began" in one.stderr) == is_older
        assert ("recording began" in skillkit("usage", env=login).stderr) == is_older

        skillkit("publish", make_skill(tmp_path), "--namespace", "team", env=login)
        new = skillkit.json("usage", "team/greeter@4", "--json", env=login)
        assert new["recorded_since"] is None


@pytest.mark.parametrize("storage", ["sqlite", "postgres"], indirect=True)
def test_replicas_that_start_together_upgrade_a_registry_once(storage):
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        starting = [serving(storage, env={"SKILLKIT_LOGIN": "0"}) for _ in range(2)]
        for number, (_, url) in enumerate(pool.map(stack.enter_context, starting)):
            collection = {"namespace": "team", "name": f"kit-{number}", "members": ["team/greeter"]}
            client = stack.enter_context(client_of(url, TOKEN))
            assert client.post("/v1/collections", json=collection).status_code == 200


def test_a_lock_and_its_install_records_need_no_change(project, skillkit):
    before = tree(project)
    skillkit("verify", "--offline")
    skillkit("install", "--offline")
    assert tree(project) == before


def test_an_install_record_still_says_which_folders_are_ours(project, skillkit):
    (project / "skills.lock").unlink()
    (project / "skills.toml").write_text("")
    skillkit("install", "--offline")
    assert list(project.glob(".*/skills/greeter")) == []


def test_the_cache_installs_a_signed_skill_offline(project, skillkit):
    for target in (".agents", ".claude"):
        shutil.rmtree(project / target)
    skillkit("install", "--offline")
    assert tree(project / ".agents/skills/greeter") == tree(project / "greeter")


def test_the_cache_resolves_a_reference_offline(sample, project, skillkit):
    (then,) = sample.noted("home")["staged"]["skills"]
    (now,) = skillkit.json("stage", then["ref"], "--into", "new", "--offline", "--json")["skills"]
    assert (now["id"], now["digest"]) == (then["id"], then["digest"])


def test_a_staging_record_lets_its_folders_be_replaced(project, skillkit):
    (project / "skills.toml").unlink()
    edited = make_skill(project, body="Wave.\n")
    skillkit("stage", edited, "--into", "staged")
    assert tree(project / "staged/greeter") == tree(edited)


def test_a_thread_is_shown_and_found(sample, home, skillkit):
    then = sample.noted("home")["thread"]
    assert narrowed(skillkit.json("threads", "show", then["id"], "--json"), then) == then
    assert then["id"] in skillkit("threads", "search", "sales", "--json").stdout


def test_a_thread_resumes_with_its_skills_and_tables(sample, project, skillkit, endpoint, sandbox):
    then = sample.noted("home")["thread"]
    query = "python3 /data/query.py 'SELECT region FROM sales'"
    endpoint.script([shell(f"cat /skills/greeter/SKILL.md; {query}")], [say("Done.")])
    skillkit("run", "--resume", then["id"], "--workspace", project, "--offline", "Go on.")
    sent = endpoint.requests[-1]["input"]
    earlier, latest = outputs(sent)
    assert "forty-two" in earlier
    assert "The total is 42." in json.dumps(sent)
    assert "Say hello." in latest
    assert "north" in latest


def test_an_eval_report_keeps_its_fields(sample, project, skillkit, endpoint, sandbox):
    (project / "skills.toml").unlink()
    then = sample.noted("eval-report")
    endpoint.script([say("Grüß dich.")])
    now = skillkit.json(*EVAL)
    assert shape(narrowed(now, then)) == shape(then)


def test_a_saved_eval_run_can_be_published(sample, project, skillkit, registry):
    skillkit("publish", "./greeter", "--eval")
    with client_of(registry.url, registry.token) as client:
        (skill,) = client.get("/v1/skills").json()["data"]
        (now,) = client.get(f"/v1/skills/{skill['id']}/versions/1/evaluations").json()["data"]
    then = sample.noted("eval-report")
    assert now["started_at"] == then["started_at"]
    assert now["candidate"]["passes"] == then["candidate"]["passes"]


def test_a_draft_and_its_runs_in_two_agents_are_read(sample, project, skillkit, registry):
    if sample.folder.name == "0.1.0":
        pytest.skip("this release had neither")
    cases = read_cases(project / "waver", with_triggers=True)
    assert [case.name for case in cases] == ["greets", "should-1", "should-not-1"]
    assert all(case.model_written for case in cases)

    skillkit("publish", "./waver", "--eval")
    own, codex = skillkit.json("show", "waver", "--json")["evaluations"]
    assert (own["agent"], own["pooled"]["trials"], own["unchecked_cases"]) == ("skillkit", 2, True)
    assert (codex["agent"], codex["candidate"]["passes"]) == ("codex", 1)
    assert codex["agent_version"]


def test_grants_are_listed(sample, home, skillkit):
    then = sample.noted("home")["grants"]
    assert "weather.example" in json.dumps(then)
    assert narrowed(skillkit.json("grants", "list", "--json"), then) == then


def test_a_saved_login_is_used(sample, home, skillkit, tmp_path):
    saved = tomllib.loads((home / "config.toml").read_text())["registry"]
    with serving(sample.unpack("registry", tmp_path), env={"SKILLKIT_LOGIN": "0"}) as (_, url):
        for path in home.glob("*.toml"):  # The registry had another port then.
            path.write_text(path.read_text().replace(saved, url))
        assert "ann" in skillkit("user", "list").stdout


def test_a_gateway_keeps_its_files_containers_and_compactions(sample, gateway_data, tmp_path):
    noted = sample.noted("gateway")
    upload, container = noted["upload"], noted["container"]
    del container["last_active_at"]
    with running_gateway(tmp_path, *GATEWAY_FLAGS) as gateway:
        client, endpoint = gateway.client, gateway.endpoint
        assert narrowed(client.files.retrieve(upload["id"]).to_dict(), upload) == upload
        assert client.files.content(upload["id"]).read() == b"north,42\n"
        now = client.containers.retrieve(container["id"]).to_dict()
        assert narrowed(now, container) == container

        endpoint.script([shell("cat sales.csv /skills/greeter/SKILL.md")], [say("Done.")])
        environment = {"type": "container_reference", "container_id": container["id"]}
        client.responses.create(
            model="scripted",
            input=[*noted["compacted"], {"role": "user", "content": "Go on."}],
            tools=[{"type": "shell", "environment": environment}],
        )
    sent = json.dumps(endpoint.requests[-1]["input"])
    for text in ("The total was 42.", "north,42", "Say hello."):
        assert text in sent


def test_a_gateway_keeps_its_responses_and_usage(sample, gateway_data, tmp_path):
    noted = sample.noted("gateway")
    if not (response := noted.get("response")):
        pytest.skip("this release stored neither")
    with running_gateway(tmp_path, *GATEWAY_FLAGS) as gateway:
        responses = gateway.client.responses
        assert narrowed(responses.retrieve(response["id"]).to_dict(), response) == response
        usage = gateway.http.get("/usage", params={"since": "2026-01-01"}).json()["data"]
        (tokens,) = (row for row in noted["usage"] if row["model"])
        assert tokens in [narrowed(row, tokens) for row in usage]
        gateway.endpoint.script([say("Done.")])
        responses.create(model="scripted", input="Go on.", previous_response_id=response["id"])
    assert "Remember the north." in json.dumps(gateway.endpoint.requests[-1]["input"])
