"""Loopback package indexes that the user's settings point to, and that ask for credentials.

    npm_registry.publish("left-pad", "1.0.0", files={"index.js": "..."}, manifest={"bin": ...})
    python_index.publish("greeting", "1.0", files={"greeting.py": "..."}, requires=["other"])
    npm_registry.requests                    # Each has `method`, `path` and `headers`.

`package_settings` hides this machine's own pip, uv and npm settings. Both fixtures use it.
"""

import hashlib
import io
import json
import os
import tarfile
import zipfile
from base64 import b64encode

import pytest

from tests.support.upstream import Reply, Upstream
from tests.support.wheels import write_wheel

NPM_TOKEN = "npm-token-0123456789"
USERNAME, PASSWORD = "reader", "index-password-0123456789"


class Routes(dict):
    """Gives 404 for an unknown path, and 401 to a request without the right credentials."""

    def __init__(self, authorization):
        self.authorization = authorization

    def get(self, path, _default):
        route = super().get(path.replace("%2f", "/"), Reply(status=404))

        def answer(request):
            if self.authorization and request.headers["Authorization"] != self.authorization:
                return Reply(status=401, headers={"WWW-Authenticate": 'Basic realm="index"'})
            return route(request) if callable(route) else route

        return answer


class LoopbackIndex(Upstream):
    request_queue_size = 128

    def __init__(self, authorization, prefix, context=None):
        super().__init__("127.0.0.1", context)
        self.routes = Routes(authorization)
        self.prefix = prefix

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class NpmRegistry(LoopbackIndex):
    def __init__(self, token=NPM_TOKEN, *, prefix="", context=None):
        super().__init__(token and f"Bearer {token}", prefix, context)
        self.registry_url = f"{self.url}{prefix}/"
        self.packuments = {}

    def publish(self, name, version="1.0.0", *, files=None, manifest=None):
        manifest = {"name": name, "version": version, **(manifest or {})}
        files = files or {"index.js": f"module.exports = {json.dumps(f'{name}@{version}')};\n"}
        tarball = pack({"package.json": json.dumps(manifest), **files})
        path = f"{self.prefix}/{name}/-/{name.rpartition('/')[2]}-{version}.tgz"
        integrity = "sha512-" + b64encode(hashlib.sha512(tarball).digest()).decode()
        if {"preinstall", "install", "postinstall"} & set(manifest.get("scripts", ())):
            manifest["hasInstallScript"] = True
        packument = self.packuments.setdefault(name, {"name": name, "versions": {}})
        dist = {"tarball": self.url + path, "integrity": integrity}
        packument["versions"][version] = {**manifest, "dist": dist}
        packument["dist-tags"] = {"latest": version}
        self.routes[path] = Reply(tarball)
        self.routes[f"{self.prefix}/{name}"] = lambda _: json_reply(packument)
        return packument["versions"][version]


class PythonIndex(LoopbackIndex):
    """Serves JSON to a client that asks for it, unless `html_only` is set."""

    def __init__(self, folder, password=PASSWORD, *, prefix="", context=None):
        login = password and "Basic " + b64encode(f"{USERNAME}:{password}".encode()).decode()
        super().__init__(login, prefix, context)
        self.folder = folder
        self.html_only = False
        self.index_url = f"{self.url}{prefix}/simple"
        self.url_with_login = self.index_url.replace("//", f"//{USERNAME}:{password}@", 1)
        self.projects = {}

    def publish(self, name, version="1.0", *, listing=None, **contents):
        """`listing` adds keys to the file's entry, such as `yanked` or `requires-python`."""
        wheel = write_wheel(self.folder, name, version, **contents)
        with zipfile.ZipFile(wheel) as archive:
            metadata = archive.read(f"{name}-{version}.dist-info/METADATA")
        path = f"{self.prefix}/files/{wheel.name}"
        self.routes[path] = Reply(wheel.read_bytes())
        self.routes[f"{path}.metadata"] = Reply(metadata)
        entry = {
            "filename": wheel.name,
            "url": path,
            "hashes": {"sha256": hashlib.sha256(wheel.read_bytes()).hexdigest()},
            "core-metadata": {"sha256": hashlib.sha256(metadata).hexdigest()},
            **(listing or {}),
        }
        project = name.lower().replace("_", "-")
        self.projects.setdefault(project, []).append(entry)
        self.routes[f"{self.prefix}/simple/{project}/"] = lambda asked: self.page(project, asked)
        return entry

    def page(self, project, request):
        files = self.projects[project]
        if self.html_only or "json" not in request.headers.get("Accept", ""):
            return Reply(
                "".join(map(anchor, files)).encode(), headers={"Content-Type": "text/html"}
            )
        page = {"meta": {"api-version": "1.0"}, "name": project, "files": files}
        return json_reply(page, "application/vnd.pypi.simple.v1+json")


def anchor(entry):
    data = f' data-core-metadata="sha256={entry["core-metadata"]["sha256"]}"'
    for key in {"requires-python", "yanked"} & set(entry):
        data += f' data-{key}="{entry[key].replace(">", "&gt;").replace("<", "&lt;")}"'
    target = f"{entry['url']}#sha256={entry['hashes']['sha256']}"
    return f'<a href="{target}"{data}>{entry["filename"]}</a>\n'


def json_reply(document, content_type="application/json"):
    return Reply(json.dumps(document).encode(), headers={"Content-Type": content_type})


def pack(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for path, content in files.items():
            data = content if isinstance(content, bytes) else content.encode()
            member = tarfile.TarInfo(f"package/{path}")
            member.size, member.mode = len(data), 0o755 if data.startswith(b"#!") else 0o644
            archive.addfile(member, io.BytesIO(data))
    return packed.getvalue()


def hide_package_settings(monkeypatch, folder):
    """Leave no index that can be reached, so that nothing falls back on a public one."""
    for name in list(os.environ):
        if name.upper().startswith(("PIP_", "UV_", "NPM_CONFIG_", "NETRC")):
            monkeypatch.delenv(name)
    (folder / "uv.toml").touch()
    (folder / "global.npmrc").write_text("registry=http://registry.invalid/\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", (folder / "empty").as_uri())
    monkeypatch.setenv("UV_CONFIG_FILE", str(folder / "uv.toml"))
    monkeypatch.setenv("npm_config_userconfig", str(folder / "npmrc"))
    monkeypatch.setenv("npm_config_globalconfig", str(folder / "global.npmrc"))


@pytest.fixture
def package_settings(tmp_path_factory, monkeypatch):
    """The folder of the user's `uv.toml` and `npmrc`, which start empty."""
    folder = tmp_path_factory.mktemp("package-settings")
    hide_package_settings(monkeypatch, folder)
    return folder


@pytest.fixture
def npm_registry(package_settings):
    with NpmRegistry() as registry:
        settings = (
            f"registry={registry.registry_url}\n//{registry.domain}/:_authToken={NPM_TOKEN}\n"
        )
        (package_settings / "npmrc").write_text(settings)
        yield registry


@pytest.fixture
def python_index(package_settings, tmp_path_factory, monkeypatch):
    """The index in pip's settings. It has no effect beside `wheels`, whose uv settings win."""
    with PythonIndex(tmp_path_factory.mktemp("python-index")) as index:
        monkeypatch.setenv("PIP_INDEX_URL", index.url_with_login)
        yield index
