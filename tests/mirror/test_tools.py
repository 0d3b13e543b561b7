"""The real pip, uv and npm, in a sandbox that has only the mirror."""

import json
from urllib.parse import urlsplit

import pytest

from skillkit.environment.indexes.npm import NpmSettings
from skillkit.environment.indexes.uv import default_index
from skillkit.environment.mirror.registries import Registries, ask_host_npm
from skillkit.sandbox.egress import NetworkPolicy, Proxy
from skillkit.sandbox.egress.attach import attach
from tests.support import needs
from tests.support.indexes import NpmRegistry, PythonIndex
from tests.support.upstream import upstreams  # noqa: F401
from tests.support.wheels import write_wheel

pytestmark = pytest.mark.anyio

UV = "/opt/tools/uv"
VERSIONS = "python3 -c 'import top, base; print(top.VERSION, base.VERSION)'"
PROJECT = '[project]\nname = "app"\nversion = "1"\ndependencies = ["base"]\n'


class BehindProxy:
    """Answers as the host's proxy, and then as whichever server the tunnel was for."""

    def finish_request(self, request, client_address):
        request.recv(4096)
        request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        super().finish_request(request, client_address)


class DefaultIndex(BehindProxy, PythonIndex):
    pass


class DefaultRegistry(BehindProxy, NpmRegistry):
    pass


@pytest.mark.parametrize(
    ("install", "html_only"),
    [
        (f"{UV} pip install", False),
        (f"{UV} pip install", True),
        pytest.param("python3 -m pip install", False, marks=pytest.mark.slow),
    ],
)
async def test_python_packages_install(mirrored, python_index, install, html_only):
    python_index.html_only = html_only
    python_index.publish("top", "1.0", requires=["base"])
    python_index.publish("top", "2.0", listing={"yanked": "broken"})
    python_index.publish("top", "3.0", listing={"requires-python": ">=4"})
    python_index.publish("base", "1.5")
    container = await mirrored()
    assert await container.output(f"{install} -q --target /tmp/site top; {VERSIONS}") == "1.0 1.5\n"
    assert "/files/top-1.0-py3-none-any.whl.metadata" in [r.path for r in python_index.requests]


async def test_folders_serve_as_indexes(mirrored, tmp_path, monkeypatch):
    for folder in ("links", "simple/top", "files"):
        (tmp_path / folder).mkdir(parents=True)
    write_wheel(tmp_path / "links", "base", "1.0+local")
    top = write_wheel(tmp_path / "files", "top", requires=["base"])
    (tmp_path / "simple/top/index.html").write_text(f'<a href="../../files/{top.name}">top</a>')
    monkeypatch.setenv("PIP_FIND_LINKS", f"{tmp_path}/links {tmp_path}/missing")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"file://{tmp_path}/simple")
    container = await mirrored()
    said = await container.output(f"{UV} pip install --target /tmp/site top; {VERSIONS}")
    assert said == "1.0 1.0+local\n"


async def test_it_works_beside_a_proxy_to_a_host_port(mirrored, sandbox, python_index):
    files = {
        "hello.py": "def main(): print('hello')",
        "hello-1.0.dist-info/entry_points.txt": "[console_scripts]\nhello = hello:main",
    }
    python_index.publish("hello", files=files)
    await attach(sandbox, Proxy(NetworkPolicy([python_index.domain]), report=lambda _: None))
    assert await (await mirrored()).output(f"{UV} tool run hello") == "hello\n"


async def test_a_uv_lock_names_the_default_index_and_is_then_kept(
    mirrored,
    upstreams,  # noqa: F811
    workspace,
    tmp_path,
    monkeypatch,
):
    context = upstreams.authority.server_context(urlsplit(default_index()).hostname)
    with DefaultIndex(tmp_path, None, context=context) as index:
        entry = index.publish("base")
        for suffix in ("", ".metadata"):
            index.routes[f"/packages/ab/{entry['filename']}{suffix}"] = index.routes[
                entry["url"] + suffix
            ]
        entry["url"] = f"/packages/ab/{entry['filename']}"
        monkeypatch.setenv("https_proxy", index.url.replace("https", "http"))
        monkeypatch.setenv("PIP_INDEX_URL", default_index())
        monkeypatch.setenv("PIP_CERT", str(tmp_path / "ca.pem"))
        (tmp_path / "ca.pem").write_bytes(upstreams.authority.certificate)
        (workspace / "pyproject.toml").write_text(PROJECT)
        await (await mirrored()).output(f"{UV} lock")
        lock = (workspace / "uv.lock").read_text()
        assert "127.0.0.1" not in lock
        assert f'{entry["url"]}"' in lock

    # The user now has an index of their own, from which the locked file comes.
    with PythonIndex(tmp_path) as private:
        private.routes.update(index.routes)
        monkeypatch.setenv("PIP_INDEX_URL", private.url_with_login)
        container = await mirrored()
        said = await container.output(f"{UV} run -n python -c 'import base; print(base.VERSION)'")
    assert said == "1.0\n"
    assert (workspace / "uv.lock").read_text() == lock


@pytest.mark.slow
async def test_npm_installs_from_each_scopes_registry(
    mirrored, npm_registry, package_settings, workspace
):
    needs.program("npm")
    with NpmRegistry("scoped-token-0123", prefix="/path-token/npm") as scoped:
        with (package_settings / "npmrc").open("a") as npmrc:
            npmrc.write(f"@corp:registry={scoped.registry_url}\n")
            npmrc.write(f"//{scoped.domain}/path-token/:_authToken=scoped-token-0123\n")
        base = npm_registry.publish("base")
        script = "#!/usr/bin/env node\nconsole.log(require('base'))"
        manifest = {"bin": {"tool": "tool.js"}, "dependencies": {"base": "1"}}
        tool = scoped.publish("@corp/tool", files={"tool.js": script}, manifest=manifest)
        container = await mirrored()
        said = await container.output("npm i -s -g --prefix /tmp/g @corp/tool; /tmp/g/bin/tool")
        assert said == await container.output("npx -y @corp/tool") == "base@1.0.0\n"

        await container.output("echo {} > package.json; npm install @corp/tool")
        lock = json.loads((workspace / "package-lock.json").read_text())
        assert "127.0.0.1" not in str(lock)
        # A lock file that was written on the host has the registries' own addresses.
        for package in (base, tool):
            entry = lock["packages"][f"node_modules/{package['name']}"]
            entry["resolved"] = package["dist"]["tarball"]
        (workspace / "package-lock.json").write_text(json.dumps(lock))
        assert await container.output("npm ci -s --cache /tmp/new; npx tool") == said

    assert "only be downloaded" in await container.output("! npm audit 2>&1")
    assert {request.method for request in npm_registry.requests} == {"GET"}


@pytest.mark.slow
async def test_an_npm_lock_names_the_default_registry(
    mirrored,
    upstreams,  # noqa: F811
    package_settings,
    workspace,
    tmp_path,
    monkeypatch,
):
    needs.program("npm")
    default = ask_host_npm().decode().strip()
    context = upstreams.authority.server_context(urlsplit(default).hostname)
    (tmp_path / "ca.pem").write_bytes(upstreams.authority.certificate)
    (package_settings / "global.npmrc").write_text(f"cafile={tmp_path}/ca.pem")
    with DefaultRegistry(None, context=context) as registry:
        registry.publish("base")["dist"]["tarball"] = f"{default}base/-/base-1.0.0.tgz"
        monkeypatch.setenv("https_proxy", registry.url.replace("https", "http"))
        await (await mirrored()).output("echo {} > package.json; npm install base")
    lock = json.loads((workspace / "package-lock.json").read_text())
    assert lock["packages"]["node_modules/base"]["resolved"] == f"{default}base/-/base-1.0.0.tgz"


@pytest.mark.slow
async def test_a_new_sandbox_names_the_default_registry_for_a_host_without_npm(
    tmp_path, monkeypatch
):
    needs.program("npm")
    default = ask_host_npm().decode().strip()
    (tmp_path / "bwrap").symlink_to(needs.program("bwrap"))
    monkeypatch.setenv("PATH", str(tmp_path))
    registries = Registries(NpmSettings({}), backend="bubblewrap", image=None)
    assert f"{(await registries.registry_for('base')).url}/" == default
