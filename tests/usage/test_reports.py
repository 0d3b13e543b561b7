"""Reports of use from a session, from the gateway and from Python."""

import socket

import pytest

import skillkit as library
from skillkit.agent import ContainerOptions
from skillkit.integrations.toolbox import open_toolbox
from skillkit.usage.reporter import PublishedVersion, UseReporter
from tests.support import needs
from tests.support.endpoint import Raw, as_json, say, shell
from tests.support.gateway import running_gateway

READ = shell("cat /skills/notes/SKILL.md")
BOTH = ("--skill", "team/notes", "--skill", "team/idle")
ONCE = {("reader", "1"): 1}


@pytest.fixture
def spy(endpoint, monkeypatch):
    """The scripted server in a registry's place. It keeps what is posted to it."""
    monkeypatch.delenv("DO_NOT_TRACK", raising=False)
    endpoint.posted = []
    endpoint.routes["/v1/usage"] = lambda body: (
        endpoint.posted.append(body) or as_json({"counted": 1})
    )
    endpoint.registry = endpoint.url.removesuffix("/v1")
    return endpoint


def namespace(**fields):
    return as_json(
        {"id": "team", "public": False, "require_review": False, "created_at": 0} | fields
    )


def send(url, *, token_for=None):
    reporter = UseReporter("run", registry=token_for or url, token="secret")
    reporter.send([PublishedVersion(url, "team", "team/notes@3")])


def test_a_report_holds_only_the_version(spy):
    spy.routes["/v1/namespaces/team"] = namespace(report_use=True)
    send(spy.registry)
    assert spy.posted == [{"refs": ["team/notes@3"], "way": "run"}]


@pytest.mark.parametrize(
    "reply",
    [namespace(report_use=False), namespace(), Raw("Down.", 503, {}), Raw("<html>", 200, {})],
    ids=["off", "an older registry", "down", "no registry"],
)
def test_no_skill_is_named_unless_its_namespace_asks(spy, reply):
    spy.routes["/v1/namespaces/team"] = reply
    send(spy.registry)
    assert spy.posted == []


@pytest.mark.parametrize(("value", "reports"), [("1", 0), ("true", 0), ("0", 1), ("", 1)])
def test_a_user_can_opt_out(spy, monkeypatch, value, reports):
    spy.routes["/v1/namespaces/team"] = namespace(report_use=True)
    monkeypatch.setenv("DO_NOT_TRACK", value)
    send(spy.registry)
    assert len(spy.posted) == reports


def test_a_registry_for_which_the_user_has_no_token_hears_nothing(spy):
    spy.routes["/v1/namespaces/team"] = namespace(report_use=True)
    send(spy.registry, token_for="http://127.0.0.1:1")
    assert spy.posted == []


def test_a_silent_registry_is_not_waited_for(monkeypatch):
    monkeypatch.delenv("DO_NOT_TRACK", raising=False)
    monkeypatch.setattr("skillkit.usage.reporter.GRACE_SECONDS", 0)
    monkeypatch.setattr("skillkit.usage.reporter.TIMEOUT_SECONDS", 3600)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        reporter = UseReporter("run", registry=url, token="secret")
        reporter.report_versions([PublishedVersion(url, "team", "team/notes@3")])
        with silent.accept()[0] as connection:
            reporter.wait()
            assert connection.recv(100).startswith(b"GET /v1/namespaces/team ")


def test_a_python_caller_asks_the_registry_only_if_reports_are_on(company, monkeypatch):
    def use():
        reporter = UseReporter("run")
        reporter.report(library.load("team/notes"))
        reporter.wait()

    monkeypatch.setattr("skillkit.usage.reporter.GRACE_SECONDS", 60)
    with monkeypatch.context() as patch:
        asked = []
        patch.setattr("skillkit.client.usage.report_use", lambda *call: asked.append(call))
        use()
        assert asked == []
    company.collect_reports()
    use()
    assert company.uses("run") == ONCE


@pytest.mark.slow
class TestAgents:
    @pytest.fixture(autouse=True)
    def _reporting(self, company):
        needs.program("bwrap")
        company.collect_reports()

    def test_run_reports_what_was_read_and_not_what_was_listed(self, company, skillkit, endpoint):
        endpoint.script([shell("ls /skills")], [READ], [READ], [say("Done.")])
        skillkit("run", "--sandbox", "bubblewrap", *BOTH, "Take notes.")
        assert (company.uses("run"), company.uses("run", "team/idle")) == (ONCE, {})

    @pytest.mark.anyio
    async def test_a_toolbox_reports_as_a_run_does(self, company, tmp_path, monkeypatch):
        monkeypatch.setattr("skillkit.usage.reporter.GRACE_SECONDS", 60)
        options = {"workspace": tmp_path, "container": ContainerOptions(backend="bubblewrap")}
        async with open_toolbox("team/notes", "team/idle", **options) as toolbox:
            for each in (shell("ls /skills"), READ, READ):
                await toolbox.call("shell", each["arguments"])
        assert (company.uses("run"), company.uses("run", "team/idle")) == (ONCE, {})

    def test_a_resumed_thread_does_not_report_its_past(self, company, skillkit, endpoint):
        started = skillkit("run", "--sandbox", "bubblewrap", *BOTH, "Use $notes.")
        thread = started.stderr.split("--resume ")[1].split()[0]
        skillkit("run", "--sandbox", "bubblewrap", "--resume", thread, "Thanks.")
        assert company.uses("run") == ONCE

    def test_a_skill_installed_for_the_user_is_reported_unless_offline(
        self, company, skillkit, endpoint
    ):
        skillkit("add", "--user", "team/notes")
        for flags in ([], ["--offline"]):
            skillkit("run", "--sandbox", "bubblewrap", *flags, "Use $notes.")
        assert company.uses("run") == ONCE

    def test_the_gateway_fetches_and_reports_as_each_caller(self, company, registry, tmp_path):
        skills = [{"type": "skill_reference", "skill_id": f"team/{n}"} for n in ("notes", "idle")]
        tools = [{"type": "shell", "environment": {"type": "container_auto", "skills": skills}}]
        private = company.team.user("private", {"team": "reader"})

        def once_reported(_):
            while not company.uses("gateway"):
                pass
            return [say("Done.")]

        with running_gateway(tmp_path / "gateway", registry=registry, team=True) as gateway:
            gateway.endpoint.script([READ], [say("Done.")], [READ], once_reported)
            for token, headers in [(private, {"DNT": "1"}), (company.reader, {})]:
                gateway.client_for(token).responses.create(
                    model="scripted", input="Take notes.", tools=tools, extra_headers=headers
                )

        assert set(company.records()) == {("private", "1"), ("reader", "1")}
        assert (company.uses("gateway"), company.uses("gateway", "team/idle")) == (ONCE, {})
