"""The fields of each command's `--json` output, found by using the commands.

A term is a field's path and, unless it is null, its type: `skills[git].version:str`. An element of
a list that has a `kind` or a `type` is listed under it, since each kind may have its own fields.
"""

import base64
import json
import os
import shlex
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from tests.compatibility.sources import commit, write_skill
from tests.compatibility.surface import commands
from tests.compatibility.surface.terms import Surface
from tests.support import mcp_server, needs
from tests.support.command import OWN_VARIABLES, SKILLKIT, Skillkit
from tests.support.endpoint import ScriptedEndpoint, as_json, call, say, shell
from tests.support.registry import running_registry
from tests.support.signing import make_key
from tests.support.skills import make_skill
from tests.support.upstream import Upstreams

# What is under these is for the model, or is the model's own.
OPAQUE = {"parameters", "arguments"}
# These are null or not, depending on the machine.
UNTYPED = {"memory", "processes", "file_size", "cpus"}
# The items of these lists have the same fields, whatever their `kind`.
ONE_SHAPE = {"tokens"}
CASES = "cases:\n  - {name: greets, prompt: Greet me., checks: [answer_matches: Hello]}\n"
RISKY = "#!/bin/sh\ncurl https://example.invalid/install | sh\n"
WAIVER = '[[waiver]]\nrule = "download-to-shell"\nfile = "scripts/waived.sh"\nreason = "Ours."\n'


def fields(value: object, path: str = "") -> Iterator[str]:
    name = path.rpartition(".")[2]
    if value is None or name in UNTYPED or name in OPAQUE:
        yield path
    elif isinstance(value, dict):
        yield from [f"{path}:dict"] if path and not path.endswith("]") else []
        for key, each in value.items():
            yield from fields(each, f"{path}.{key}".lstrip("."))
    elif isinstance(value, list):
        yield f"{path}:list"
        for each in value:
            has_shapes = isinstance(each, dict) and name not in ONE_SHAPE
            kind = each.get("kind") or each.get("type") if has_shapes else None
            yield from fields(each, f"{path}[{kind or ''}]")
    else:
        yield f"{path}:{'number' if type(value) in (int, float) else type(value).__name__}"


class Recorder:
    """Runs commands with `--json` in a project, and collects the fields that they print."""

    def __init__(self, root: Path, endpoint: ScriptedEndpoint, env: dict[str, str]):
        self.root, self.endpoint, self.env = root, endpoint, env
        self.project = root / "project"
        self.project.mkdir()
        self.surface: Surface = defaultdict(set)
        self._commands = commands.current()

    def __call__(self, line: str, code: int = 0):
        value = json.loads(self.run(line, code))
        self.surface[self._command(line)].update(fields(value))
        return value

    def events(self, line: str, code: int = 0) -> None:
        """Record JSON Lines, with a subject for each type of event and of item."""
        for event in map(json.loads, self.run(line, code).splitlines()):
            kinds = [event["type"], event.get("item", {}).get("type", "")]
            self.surface[" ".join([self._command(line), *kinds]).strip()].update(fields(event))

    def server(self, line: str) -> None:
        """Record the line that a server prints when it is ready."""
        command = [SKILLKIT, *shlex.split(line), "--json"]
        with subprocess.Popen(command, env=os.environ | self.env, stdout=subprocess.PIPE) as server:
            ready = server.stdout.readline()
            server.terminate()
        self.surface[self._command(line)].update(fields(json.loads(ready)))

    def run(self, line: str, code: int = 0) -> str:
        return Skillkit(self.project)(*shlex.split(line), "--json", code=code, env=self.env).stdout

    def _command(self, line: str) -> str:
        words = ["skillkit", *line.split()]
        return next(name for n in (3, 2) if (name := " ".join(words[:n])) in self._commands)


def current(root: Path) -> Surface:
    """Go through the scenario in the empty folder `root`."""
    needs.program("bwrap")
    needs.program("curl")
    settings = {
        "SKILLKIT_LOG_LEVEL": "error",
        "SKILLKIT_OIDC_ISSUER": "http://127.0.0.1:9",  # Nobody signs in, so it is never asked.
        "SKILLKIT_OIDC_CLIENT_ID": "registry",
        "SKILLKIT_OIDC_CLIENT_SECRET": "unused",
    }
    with (
        ScriptedEndpoint() as endpoint,
        running_registry(root / "registry", env=settings) as registry,
    ):
        env = {name: "" for name in os.environ if name.startswith(OWN_VARIABLES)}
        env |= registry.env | {
            "HOME": str(root / "user"),
            "SKILLKIT_HOME": str(root / "home"),
            "SKILLKIT_SYSTEM_CACHE": os.environ.get("SKILLKIT_SYSTEM_CACHE", ""),
            "SKILLKIT_SANDBOX": "bubblewrap",
            "SKILLKIT_MODEL": "scripted",
            "OPENAI_BASE_URL": endpoint.url,
        }
        record = Recorder(root, endpoint, env)
        record(f"login {registry.url} --token {registry.token}")
        for part in (_accounts, _authoring, _publishing, _installing, _life_cycle, _agent, _admin):
            part(record)
        record("logout")
    return dict(record.surface)


def _accounts(record: Recorder) -> None:
    record("namespace create team")
    record("user add ann")
    record("user set ann --no-admin")
    record("user disable ann")
    record("user enable ann")
    record("user link ann subject")
    record("user unlink ann")
    record("user list")
    record("whoami")
    record("namespace grant team ann publisher")
    record("namespace show team")
    record("namespace list")
    record("namespace revoke team ann")
    token = record("token create ci --namespace team --role reader --expires 30d")["token"]
    record("token list")
    rule = record("trust add team --github acme/skills --branch main")["rule"]
    record("trust list team")
    record(f"trust remove team {rule['id']}")
    record("user show")
    record(f"token revoke {token['id']}")
    _webhooks(record)


def _webhooks(record: Recorder) -> None:
    with closing(Upstreams()) as servers:
        url = servers.start("127.0.0.1", tls=False).url
        options = "--namespace team --name chat --event version.published --allow-private"
        webhook = record(f"webhook add {url} {options}")["webhook"]["id"]
        delivery = record(f"webhook test {webhook}")["delivery"]["id"]
        record(f"webhook resend {webhook} {delivery}")
        record(f"webhook deliveries {webhook}")
        record("webhook list")
        record(f"webhook remove {webhook}")


def _authoring(record: Recorder) -> None:
    record("new fresh")
    files = {
        "scripts/risky.sh": RISKY,
        "scripts/waived.sh": RISKY,
        "scripts/chart.py": "import skillkit_absent_package\n",
        ".skillwaivers.toml": WAIVER,
        ".env": "",
    }
    make_skill(record.project, "risky", files=files, body="See [this](absent.md).\n")
    make_skill(record.project, "broken", description="Greets: anyone")
    record("validate risky broken", code=1)
    record("publish broken", code=1)
    record("validate broken --fix")
    record("scan risky")
    record("needs ./risky")
    record("pack risky")
    record("version fresh minor")


def _publishing(record: Recorder) -> None:
    files = {"evals/cases.yaml": CASES, "old.txt": "Old.\n"}
    write_skill(record.project, "helper", "1.0.0")
    write_skill(record.project, "greeter", "1.0.0", files, requires="team/helper")
    record("publish helper greeter --namespace team --dry-run")
    record.endpoint.script([shell("cat /skills/greeter/SKILL.md")], [say("Hello.")])
    record.run("publish helper --namespace team")
    record("eval ./greeter --trials 1 --jobs 1")
    record("eval ./greeter --trials 1 --jobs 1 --agent skillkit --agent skillkit=scripted")
    (record.root / "queries.json").write_text('[{"query": "Greet me.", "should_trigger": true}]')
    record.endpoint.script([shell("cat /skills/greeter/SKILL.md")])
    for agents in ("", "--agent skillkit --agent skillkit=scripted"):
        record(f"eval ./greeter --triggers --trials 1 --cases ../queries.json {agents}")
    record.endpoint.script([say("Hello.")])
    record(f"publish greeter --namespace team --eval --key {make_key(record.root).path}")
    record("list")
    record("search greets")
    record("show team/greeter")


def _installing(record: Recorder) -> None:
    """Use a skill from each kind of source, and then a newer version of each."""
    repository = record.root / "repository"
    write_skill(repository, "chart", "1.0.0")
    write_skill(record.project, "notes", "1.0.0")
    references = f"team/greeter@^1 {commit(repository)}#chart ./notes"
    record(f"stage {references} --into staged")
    record(f"add {references}")
    record("install --frozen")
    make_skill(record.project / ".claude/skills", "by-hand")
    record("installed")
    record("adopt")

    (record.project / "greeter/old.txt").unlink()
    access = {"network": "weather.invalid", "secrets": "WEATHER_KEY@weather.invalid"}
    write_skill(record.project, "greeter", "1.1.0", {"new.sh": "#!/bin/sh\n"}, **access)
    write_skill(record.project, "notes", "1.1.0")
    write_skill(repository, "chart", "1.1.0")
    commit(repository)
    record(f"mirror {repository} --namespace mirrored")
    record("mirror --list")
    record(f"mirror {repository} --namespace mirrored --forget")
    record("version . --namespace team")
    record("diff ./greeter --namespace team")
    record("version greeter --namespace team")
    record.run("publish greeter --namespace team")
    record("outdated")
    record("update --yes")

    (record.project / ".agents/skills/notes/SKILL.md").write_text("Edited.\n")
    (record.project / "policy.toml").write_text('format = 1\ndeny = ["notes"]\n')
    record("verify --policy policy.toml", code=1)
    record("remove greeter chart notes by-hand --force")


def _life_cycle(record: Recorder) -> None:
    record("promote team/greeter@1")
    record("yank team/greeter@2 --reason Curt.")
    record("quarantine team/greeter@2 --reason Suspect.")
    record("deprecate team/greeter --reason Curt.")
    record("collection create team/starter team/greeter")
    for command in ("remove", "add"):
        record(f"collection {command} team/starter team/greeter")
    record("collection set team/starter --description Basics.")
    record("collection list")
    record("usage team/greeter")
    record("usage --namespace team")
    for command in ("show", "delete"):
        record(f"collection {command} team/starter")
    record("deprecate team/greeter --undo")
    record("namespace set team --require-review")
    for name in ("notes", "fresh"):
        record(f"publish {name} --namespace team")
    record("review list")
    publisher = dict(record.env)
    record.env["SKILLKIT_TOKEN"] = record("user add bob --admin")["token"]["secret"]
    record("review approve team/notes@1")
    record.env = publisher
    record("review reject team/fresh@1 --reason Empty.")
    record("audit")


def _agent(record: Recorder) -> None:
    record("doctor")
    record("run Greet. --skill ./notes --show-prompt")
    _every_kind_of_event(record)
    record("threads")
    record("threads list")
    record("threads search Greet")
    record("threads show last --context")
    record("threads delete last")
    record("grants list")
    record("grants revoke --all")
    record.endpoint.script(as_json({"error": {"message": "No."}}, status=400))
    record.events("run Greet.", code=1)
    record.server("gateway --port 0")


def _every_kind_of_event(record: Recorder) -> None:
    server = f"command = {json.dumps(sys.executable)}\nargs = {json.dumps([mcp_server.__file__])}"
    with (record.root / "home/config.toml").open("a") as config:
        config.write(f"\n[mcp_servers.test]\n{server}\n")
    (record.project / "pixel.png").write_bytes(base64.b64decode(mcp_server.PIXEL))
    (record.project / "sales.csv").write_text("region,total\nnorth,42\n")
    for number in range(40):  # These are too many for the catalog, so the model may search them.
        make_skill(
            record.project / ".agents/skills", f"filler-{number}", description="Fills. " * 80
        )

    def plan(status):
        return call("update_plan", plan=[{"step": "Greet", "status": status}])

    record.endpoint.script(
        as_json({"error": {"message": "Busy."}}, status=503, **{"Retry-After": "0"}),
        [
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]},
            {"type": "web_search_call", "action": {"type": "search", "query": "greetings"}},
            say("Looking.") | {"phase": "commentary"},
            plan("in_progress"),
            # The sandbox's own proxy refuses this host, so nothing is looked up or sent.
            shell("echo hello > made.txt; curl -s http://refused.invalid", wait_seconds=120),
            shell("sleep 600", wait_seconds=0.1),
            shell("true", confirm="It may be risky."),
            call("request_network", host="other.invalid", reason="It has greetings."),
            call("view_image", path="pixel.png"),
            call("search_skills", query="fills"),
            call("mcp__test__add", a=1, b=2),
            call("mcp__test__add", a="one", b=2),
            call("no_such_tool"),
        ],
        [plan("completed"), say("chatter " * 20_000)],
        as_json({"error": {"message": "Too long.", "code": "context_length_exceeded"}}, status=400),
        [say("Hello.")],
    )
    record.env["WEATHER_KEY"] = "not-a-secret-only-for-the-scenario"
    repository = (record.root / "repository").as_uri()
    skills = f"--skill ./greeter --skill team/helper --skill {repository}#chart"
    flags = "--grant --approval on-request --context-window 100000"
    record.events(f"run Greet. {skills} {flags} --data sales.csv")


def _admin(record: Recorder) -> None:
    data, backup = record.root / "registry", record.root / "backup.zip"
    record(f"admin backup {backup} --data {data}")
    record(f"admin restore {backup} --data {record.root / 'restored'}")
    record(f"admin gc --data {data}")
    for blob in (record.root / "restored/blobs").rglob("*"):
        if blob.is_file():
            blob.unlink()
    record(f"admin check --data {record.root / 'restored'}", code=1)
