"""What a container can and cannot do through the mirror."""

import asyncio
import tracemalloc

import pytest

from skillkit.environment.mirror.attach import package_mirror
from tests.sandbox.commands import run
from tests.support.indexes import NPM_TOKEN, PASSWORD, NpmRegistry, PythonIndex
from tests.support.upstream import Reply, upstreams  # noqa: F401
from tests.support.wheels import write_wheel

pytestmark = pytest.mark.anyio

PYTHON, NPM = "${PIP_INDEX_URL}", "${npm_config_registry}"


async def test_only_a_name_reaches_an_index(mirrored, python_index, npm_registry):
    wheel = python_index.publish("tool")["filename"]
    npm_registry.publish("tool")
    container = await mirrored()
    for url in (f"{PYTHON}tool/", f"{NPM}tool"):
        for method in ("POST", "PUT", "DELETE"):
            assert (await container.get(url, f"-X {method} -d note"))[0] == 405
    for url in (
        f"{PYTHON}../admin",
        f"{PYTHON}..%2f/",
        f"{NPM}-/whoami",
        f"{NPM}..",
        f"{NPM}a%3Fb",
    ):
        assert (await container.get(url))[0] == 404
    assert python_index.requests == npm_registry.requests == []
    assert [request.allowed for request in container.log] == [False] * 6

    for url, status in [
        (f"{PYTHON}tool/{wheel}?note", 200),
        (f"{PYTHON}tool/tool-9.note.tar.gz", 404),
        (f"{NPM}note/tool/-/tool-1.0.0.tgz?note", 200),
        (f"{NPM}tool/-/note.tgz", 404),
    ]:
        assert (await container.get(url, "-A note -b note=1 -H 'Accept: note'"))[0] == status
    for request in python_index.requests + npm_registry.requests:
        assert "note" not in f"{request.path} {request.headers}"


async def test_no_credential_enters_the_container(mirrored, tmp_path, monkeypatch):
    with (
        PythonIndex(tmp_path, prefix="/in-path") as index,
        NpmRegistry(prefix="/in-path") as registry,
    ):
        monkeypatch.setenv("PIP_INDEX_URL", f"{index.url_with_login}?key=in-query")
        monkeypatch.setenv("npm_config_registry", registry.registry_url)
        monkeypatch.setenv(f"npm_config_//{registry.domain}/:_authToken", NPM_TOKEN)
        entry = index.publish("tool")
        entry["url"] += "?signature=in-query"
        manifest = {"publishConfig": {"registry": registry.registry_url}, "_auth": NPM_TOKEN}
        registry.publish("tool", manifest=manifest)
        telltale = f"{PASSWORD} {NPM_TOKEN} in-path"
        for name, reply in [
            ("failing", Reply(telltale.encode(), 400, {"X-Why": telltale})),
            ("moved", Reply(status=302, headers={"Location": "ftp://in-path/?in-query"})),
            ("garbled", Reply(telltale.encode(), headers={"Content-Type": "application/json"})),
        ]:
            index.routes[f"/in-path/simple/{name}/"] = registry.routes[f"/in-path/{name}"] = reply
        container = await mirrored()
        seen = await container.output("env")
        for name in ("tool", "failing", "moved", "garbled"):
            for url in (f"{PYTHON}{name}/", f"{NPM}{name}"):
                status, reply = await container.get(url)
                assert status == (200 if name == "tool" else 424)
                seen += reply
    assert index.requests[0].path == "/in-path/simple/tool/?key=in-query"
    for secret in (PASSWORD, NPM_TOKEN, "in-path", "in-query"):
        assert secret not in seen + repr(container.log)


async def test_credentials_go_only_to_their_own_origin(mirrored, npm_registry, upstreams):  # noqa: F811
    storage = upstreams.start("127.0.0.1", tls=False)
    npm_registry.publish("linked")["dist"]["tarball"] = f"{storage.url}/linked"
    npm_registry.publish("moved")
    moved = Reply(status=302, headers={"Location": f"{storage.url}/moved"})
    npm_registry.routes["/moved/-/moved-1.0.0.tgz"] = moved
    container = await mirrored()
    for name in ("linked", "moved"):
        assert (await container.get(f"{NPM}{name}/-/{name}-1.0.0.tgz"))[0] == 200
    assert [request.headers["Authorization"] for request in storage.requests] == [None, None]


async def test_an_index_cannot_link_to_a_file_or_to_plain_http(
    mirrored,
    upstreams,  # noqa: F811
    tmp_path,
    monkeypatch,
):
    plain = upstreams.start("127.0.0.1", tls=False)
    with PythonIndex(tmp_path, context=upstreams.authority.server_context("127.0.0.1")) as index:
        monkeypatch.setenv("PIP_INDEX_URL", index.url_with_login)
        monkeypatch.setenv("PIP_TRUSTED_HOST", index.domain)
        container = await mirrored()
        for name, base in [("a", tmp_path.as_uri()), ("b", plain.url)]:
            entry = index.publish(name)
            entry["url"] = f"{base}/{entry['filename']}"
            status, reply = await container.get(f"{PYTHON}{name}/{entry['filename']}")
            assert (status, "not HTTPS" in reply) == (424, True)
    assert plain.requests == []


async def test_a_folder_gives_out_only_its_packages(mirrored, wheels, tmp_path):
    (tmp_path / "key").write_text("secret")
    (wheels / "tool-2.0.tar.gz").symlink_to(tmp_path / "key")
    (wheels / "tool-1.0.txt").write_text("secret")
    wheel = write_wheel(wheels, "tool")
    container = await mirrored()
    for name, status in [(wheel.name, 200), ("tool-2.0.tar.gz", 404), ("tool-1.0.txt", 404)]:
        assert (await container.get(f"{PYTHON}tool/{name}"))[0] == status


async def test_the_first_index_that_has_a_name_owns_it(
    mirrored, python_index, tmp_path, monkeypatch
):
    with PythonIndex(tmp_path) as private:
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", private.url_with_login)
        private.publish("ours", "1.0")
        for name in ("ours", "theirs", "down", "bucket"):
            python_index.publish(name, "99")
        private.routes["/simple/down/"] = Reply(status=401)
        private.routes["/simple/bucket/"] = Reply(status=403)
        container = await mirrored()
        page = (await container.get(f"{PYTHON}ours/"))[1]
        assert "ours-1.0" in page
        for name in ("down", "bucket"):
            assert (await container.get(f"{PYTHON}{name}/"))[0] == 424
        assert python_index.requests == []
        assert "401; the user should check its credentials" in container.log[1].reason

        private.routes["/simple/"] = Reply()  # So its 403 only means that it lacks the page.
        for name in ("theirs", "bucket"):
            assert f"{name}-99" in (await container.get(f"{PYTHON}{name}/"))[1]


async def test_a_folder_hides_a_later_index_unless_it_is_a_copy(
    mirrored, python_index, tmp_path, monkeypatch
):
    for name in ("copied", "ours"):
        entry = python_index.publish(name, "1.0")
        python_index.publish(name, "2.0")
        digest = entry["hashes"]["sha256"] if name == "copied" else "0" * 64
        (tmp_path / name).mkdir()
        (tmp_path / name / "index.html").write_text(
            f'<a href="{entry["filename"]}#sha256={digest}">'
        )
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", tmp_path.as_uri())
    container = await mirrored()
    assert "copied-2.0" in (await container.get(f"{PYTHON}copied/"))[1]
    assert "ours-2.0" not in (await container.get(f"{PYTHON}ours/"))[1]


@pytest.mark.slow
async def test_a_large_file_is_streamed(mirrored, npm_registry):
    npm_registry.publish("large")
    block = bytes(1 << 20)
    npm_registry.routes["/large/-/large-1.0.0.tgz"] = Reply(block for _ in range(48))
    container = await mirrored()
    await container.get(f"{NPM}large")
    tracemalloc.start()
    try:
        size = await container.output(f"curl -fsS {NPM}large/-/large-1.0.0.tgz | wc -c")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert int(size) == 48 << 20
    assert peak < 12 << 20


async def test_many_requests_at_once_are_all_answered(mirrored, npm_registry):
    for number in range(100):
        npm_registry.publish(f"p{number}")
    container = await mirrored()
    fetch = "curl -fsS -Z --parallel-immediate --parallel-max 100 -o '/tmp/got/#1' --create-dirs"
    assert await container.output(f'{fetch} "{NPM}p[0-99]"; ls /tmp/got | wc -l') == "100\n"


async def test_closing_ends_a_download_and_all_access(sandbox, npm_registry):
    npm_registry.publish("endless")
    npm_registry.routes["/endless/-/endless-1.0.0.tgz"] = Reply(iter(lambda: bytes(1000), None))
    started = asyncio.Event()
    async with package_mirror(sandbox, report=lambda r: "tgz" in r.path and started.set()):
        command = f"curl -fsS -o /dev/null {NPM}endless/-/endless-1.0.0.tgz"
        download = asyncio.create_task(run(sandbox, command))
        await started.wait()
    assert (await download).exit_code
    assert (await run(sandbox, f"curl -fsS {NPM}endless")).exit_code
