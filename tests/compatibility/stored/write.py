"""Writes this release's samples by using the product, with a scripted model."""

import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from skillkit import __version__
from tests.compatibility.sources import commit
from tests.compatibility.stored.sample import EVAL, GATEWAY_FLAGS, SAMPLES, TOKEN, Sample, give_key
from tests.support.agents import installed
from tests.support.command import CHECKOUT, SKILLKIT
from tests.support.endpoint import ScriptedEndpoint, say, shell
from tests.support.gateway import running_gateway
from tests.support.registry import client_of, running_registry
from tests.support.servers import Postgres
from tests.support.signing import make_key
from tests.support.skills import make_skill, skill_md

# Commands see the scratch folder here, so that what they store names no real folder.
SEEN_AS = Path("/srv")
CASES = "cases:\n  - {name: greets, prompt: Greet me., checks: [answer_matches: Grüß]}\n"
DRAFT = f"{CASES}triggers:\n  should: [Welcome me.]\n  should_not: [Define a greeting.]\n"
POLICY = '[policy]\ndeny = ["team/legacy"]\n'
ASKS_FOR_NETWORK = skill_md("weather").replace(
    "\n---\n", "\nmetadata:\n  skillkit-network: weather.example\n---\n"
)


class User:
    """Runs the command with `home` and `project` under `root`."""

    def __init__(self, root, endpoint):
        self.root, self.endpoint, self.project = root, endpoint, root / "project"
        self.path = os.pathsep.join([os.defpath, str(installed("codex"))])
        self.project.mkdir()

    def __call__(self, *args, stdin=""):
        moved = ["--dev-bind", "/", "/", "--bind", self.root, SEEN_AS]
        command = ["bwrap", *moved, "--chdir", SEEN_AS / "project", SKILLKIT, *args]
        env = {
            "PATH": self.path,
            "HOME": str(SEEN_AS / "user"),
            "SKILLKIT_HOME": str(SEEN_AS / "home"),
            "SKILLKIT_SYSTEM_CACHE": str(SEEN_AS / "system"),  # It holds this machine's files.
            "SKILLKIT_SANDBOX": "bubblewrap",
            "SKILLKIT_MODEL": "scripted",
            "OPENAI_BASE_URL": self.endpoint.url,
        }
        return subprocess.check_output(list(map(str, command)), env=env, input=stdin, text=True)

    def json(self, *args):
        return json.loads(self(*args))


def fill_registry(user, sample):
    """Something in every table that a backup keeps, but those that need another server."""
    key = make_key(user.root)
    user("namespace", "create", "team")
    gate = ("--eval-min-trials", "20", "--eval-min-pass", "80%", "--eval-no-regression")
    user("namespace", "create", "gated", *gate, "--eval-agent", "codex", "--eval-model", "big")
    user("user", "add", "ann", "--no-token")
    user("namespace", "grant", "team", "ann", "publisher")
    user("namespace", "grant", "team", "group:/data", "uploader")
    user("namespace", "grant", "team", "everyone", "reader")
    user("trust", "add", "team", "--github", "acme/skills", "--branch", "main")
    # No skill is ever deleted from a sample, so nothing is sent.
    quiet = ("--namespace", "team", "--event", "skill.deleted", "--allow-private")
    user("webhook", "add", "https://chat.invalid/hook", *quiet)
    publish = ("publish", "./greeter", "--namespace", "team")
    for version in ("0.8.0", "0.9.0"):
        make_skill(user.project, version=version)
        user(*publish)
    make_skill(user.project, version="1.0.0", files={"evals/cases.yaml": CASES})
    user.endpoint.script([say("Grüß dich.")])
    sample.note("eval-report", user.json(*EVAL))
    user(*publish, "--eval", "--key", SEEN_AS / key.path.name)
    user("yank", "team/greeter@1", "--reason", "Too curt.")
    user("quarantine", "team/greeter@2", "--reason", "Under study.")
    user("collection", "create", "team/starter", "team/greeter@^1")
    make_skill(user.root / "upstream", "chart")
    commit(user.root / "upstream")
    upstream = (SEEN_AS / "upstream").as_uri()
    user("mirror", upstream, "--namespace", "team", "--exclude", "drafts")
    user("deprecate", "team/chart", "--successor", "team/greeter", "--reason", "Too plain.")
    evaluate_a_draft(user)
    user("namespace", "set", "team", "--require-review")
    make_skill(user.project, "pending", files={"scripts/run.sh": "#!/bin/sh\necho hello\n"})
    user("publish", "./pending", "--namespace", "team")
    shutil.rmtree(user.project / "pending")
    return key


def evaluate_a_draft(user):
    """Model-written cases, and their results in two agents, of which one repeats a run."""
    make_skill(user.project, "waver", description="Waves a hand.")
    user.endpoint.script([say(DRAFT)])
    user("eval", "./waver", "--draft")
    user.endpoint.script([say("Grüß dich.")])
    for agents in (["--agent=skillkit", "--agent=codex"], []):
        user("eval", "./waver", "--trials=1", "--jobs=1", "--model=another-script", *agents)
    user("publish", "./waver", "--namespace", "team", "--eval")


def note_replies(registry, sample):
    with client_of(registry.url, TOKEN) as client:

        def get(path):
            return client.get(path).raise_for_status()

        (found,) = get("/v1/search?q=greeter").json()["data"]
        skill = f"/v1/skills/{found['id']}"
        lists = ["/v1/search?q=greeter", "/v1/users", "/v1/namespaces", "/v1/reviews"]
        lists += ["/v1/namespaces/team/members", f"{skill}/versions"]
        lists += ["/v1/skills", "/v1/mirrors", "/v1/collections"]
        lists += [f"{skill}/versions/3/{part}" for part in ("signatures", "evaluations")]
        (waver,) = get("/v1/search?q=waver").json()["data"]
        lists += [f"/v1/skills/{waver['id']}/versions/1/evaluations"]
        lists += ["/v1/namespaces/team/trust", "/v1/webhooks", "/v1/audit?limit=100"]
        replies = {path: {"data": get(path).json()["data"]} for path in lists}
        for each in replies["/v1/users"]["data"]:
            del each["last_seen_at"]  # Asking changes it.
        branches = "/git/team.git/info/refs?service=git-upload-pack"
        commit_id = re.search(r"([0-9a-f]{40}) refs/heads/main", get(branches).text)[1]
        downloads = {
            path: hashlib.sha256(get(path).content).hexdigest()
            for path in (f"{skill}/content", f"{skill}/versions/1/content")
        }
        replies[skill] = get(skill).json()
    sample.note("registry", {"replies": replies, "downloads": downloads, "commit": commit_id})


def use_skills(user, key, sample):
    (user.project / "skills.toml").write_text(f'signers = ["{key.line}"]\n{POLICY}')
    user("add", "team/greeter@^1", "team/starter")
    staged = user.json("stage", "team/greeter@1.0.0", "--into", "staged", "--json")
    (user.project / "sales.csv").write_text("region,total\nnorth,42\n")
    user.endpoint.script([shell("echo forty-two")], [say("The total is 42.")])
    user("run", "Add up the sales.", "--data", "sales.csv")
    thread = user.json("threads", "show", "last", "--json")

    make_skill(user.root, "weather", files={"SKILL.md": ASKS_FOR_NETWORK})
    elsewhere = ("--workspace", SEEN_AS / "weather", "--skill", SEEN_AS / "weather")
    user("run", "Say nothing.", *elsewhere, "--no-discover", "--grant")
    user("threads", "delete", "last")
    grants = user.json("grants", "list", "--json")
    sample.note("home", {"staged": staged, "thread": thread, "grants": grants})
    sample.keep("home", user.root / "home")
    sample.keep("project", user.project)


def keep_postgres(user, sample):
    with Postgres() as server:
        url = server.new_database()
        user("admin", "restore", SEEN_AS / "backup.zip", "--database", url, "--data", "../unused")
        dump = [server.program.with_name("pg_dump"), "--inserts", "--no-owner", url]
        lines = subprocess.check_output(dump, text=True).splitlines(keepends=True)
    folder = user.root / "postgres"
    folder.mkdir()
    # Without psql's own commands, any client can load it.
    sql = "".join(line for line in lines if not line.startswith("\\"))
    (folder / "dump.sql").write_text(sql, encoding="utf-8")
    sample.keep("postgres", folder)


def keep_gateway(folder, registry, sample):
    give_key(folder / "data")
    with running_gateway(folder, *GATEWAY_FLAGS, registry=registry) as gateway:
        client = gateway.client
        upload = client.files.create(file=("sales.csv", b"north,42\n"), purpose="user_data")
        skills = [{"type": "skill_reference", "skill_id": "team/greeter"}]
        secret = {"domain": "a.test", "name": "SALES_KEY", "value": "only-for-tests"}
        network = {"type": "allowlist", "allowed_domains": ["a.test"], "domain_secrets": [secret]}
        container = client.containers.create(
            name="sales", skills=skills, file_ids=[upload.id], network_policy=network
        )
        gateway.endpoint.script([say("The total was 42.")])
        talk = [("user", "Add up."), ("assistant", "chatter " * 2000), ("user", "Check it.")]
        items = [{"role": role, "content": text} for role, text in talk]
        compacted = gateway.http.post(
            "/responses/compact", json={"model": "scripted", "input": items}
        )
        stored = client.responses.create(model="scripted", input="Remember the north.")
        sample.note(
            "gateway",
            {
                "upload": upload.to_dict(),
                "container": container.to_dict(),
                "compacted": compacted.raise_for_status().json()["output"],
                "response": stored.to_dict(),
                "usage": gateway.http.get("/usage").raise_for_status().json()["data"],
            },
        )
    (gateway.data_dir / "compaction.key").unlink()
    sample.keep("gateway", gateway.data_dir)


def write(root, sample):
    with ScriptedEndpoint() as endpoint:
        user = User(root, endpoint)
        quiet = {"SKILLKIT_LOG_LEVEL": "error"}
        with running_registry(root / "registry", token=TOKEN, env=quiet) as registry:
            user("login", registry.url, stdin=TOKEN)
            key = fill_registry(user, sample)
            use_skills(user, key, sample)
            keep_gateway(root / "gateway", registry, sample)
            note_replies(registry, sample)
        user("admin", "backup", SEEN_AS / "backup.zip", "--data", SEEN_AS / "registry")
        shutil.copyfile(root / "backup.zip", sample.folder / "backup.zip")
        sample.keep("registry", root / "registry")
        keep_postgres(user, sample)


def refuse_leaks(name, content, private):
    if zipfile.is_zipfile(io.BytesIO(content)):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for entry in archive.namelist():
                refuse_leaks(f"{name}/{entry}", archive.read(entry), private)
    elif found := [text for text in private if text.encode() in content]:
        sys.exit(f"Nothing was written: {name} holds {found}.")


def main():
    target = SAMPLES / __version__
    if target.exists():
        sys.exit(f"{target} exists. A released version's samples are never written again.")
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as draft:
        write(Path(scratch), Sample(Path(draft)))
        private = [scratch, str(CHECKOUT), sys.prefix, f"{Path.home()}/", "PRIVATE KEY"]
        for path in Path(draft).iterdir():
            refuse_leaks(path.name, path.read_bytes(), private)
        shutil.copytree(draft, target)


if __name__ == "__main__":
    main()
