"""What a container sees of /etc, /var and /opt, on a small system that the tests lay out."""

import base64
import gzip
import hashlib
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from skillkit.sandbox import Mount
from skillkit.sandbox.backends import bubblewrap
from skillkit.sandbox.system.scan import scan
from skillkit.sandbox.system.snapshot import open_snapshot
from skillkit.sandbox.transport.connection import connect
from tests.sandbox.commands import run
from tests.support import needs

pytestmark = pytest.mark.anyio

CERTIFICATE = "-----BEGIN CERTIFICATE-----\nQUJD\n-----END CERTIFICATE-----\n"
SHIPPED = {
    "/etc/tool/as shipped.conf": "colour=red\n",
    "/etc/tool/edited.conf": "password=\n",
    "/etc/tool/extended.conf": "size=1\n",
    "/etc/tool/upgraded.conf": "user=\n",
    "/etc/tool/closed.conf": "SECRET of a package\n",
    "/etc/closed/inner.conf": "SECRET in a closed folder\n",
    "/usr/share/tool/template.conf": "from a template\n",
    "/var/lib/tool/table": "a table\n",
    "/opt/suite/bin/suite": "#!/bin/sh\necho suite ran\n",
    "/opt/suite/settings.ini": "key=\n",
}
LOCAL = {
    "/etc/tool/edited.conf": "password=SECRET\n",
    "/etc/tool/extended.conf": "size=1\ntoken=SECRET\n",
    "/etc/tool/upgraded.conf": "user=SECRET\n",
    "/etc/tool/upgraded.conf.dpkg-dist": "user=\n",
    "/etc/tool/copied.conf": "from a template\n",
    "/etc/environment": "TOKEN=SECRET\n",
    "/etc/papersize": "a4\n",
    "/etc/ssl/certs/both.pem": f"{CERTIFICATE}-----BEGIN KEY-----\nSECRET\n-----END KEY-----\n",
    "/var/lib/tool/state": "SECRET\n",
    "/var/cache/fontconfig/index": "an index\n",
    "/opt/suite/settings.ini": "key=SECRET\n",
    "/opt/suite/licence/key": "SECRET\n",
    "/opt/service/.env": "SECRET\n",
}


def write(root, files):
    for path, text in files.items():
        file = root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)


def digests(algorithm):
    return {path: hashlib.new(algorithm, text.encode()) for path, text in SHIPPED.items()}


def folders():
    parts = [path.split("/") for path in SHIPPED]
    return sorted({"/".join(one[:end]) for one in parts for end in range(2, len(one))})


def dpkg(root):
    sums = {path: digest.hexdigest() for path, digest in digests("md5").items()}
    settings = [f" {path} {md5}\n" for path, md5 in sums.items() if path.startswith("/etc")]
    others = [f"{md5}  {path[1:]}\n" for path, md5 in sums.items() if not path.startswith("/etc")]
    files = {
        "status": "".join(["Package: tool\nConffiles:\n", *settings]),
        "info/tool.md5sums": "".join(others),
        "info/tool.list": "\n".join(["/.", *folders(), *SHIPPED, ""]),
    }
    write(root / "var/lib/dpkg", files)


def pacman(root):
    lines = ["#mtree", *(f".{folder} time=1.0 type=dir" for folder in folders())]
    for path, digest in digests("sha256").items():
        lines.append("." + path.replace(" ", r"\040") + f" sha256digest={digest.hexdigest()}")
    mtree = root / "var/lib/pacman/local/tool-1-1/mtree"
    mtree.parent.mkdir(parents=True)
    mtree.write_bytes(gzip.compress("\n".join(lines).encode()))


def apk(root):
    lines = ["P:tool", *(f"F:{folder[1:]}" for folder in folders())]
    for path, digest in digests("sha1").items():
        folder, _, name = path[1:].rpartition("/")
        lines += [f"F:{folder}", f"R:{name}", f"Z:Q1{base64.b64encode(digest.digest()).decode()}"]
    write(root, {"lib/apk/db/installed": "\n".join(lines)})


def portage(root):
    lines = [f"dir {folder}" for folder in folders()]
    lines += [f"obj {path} {digest.hexdigest()} 1" for path, digest in digests("md5").items()]
    write(root, {"var/db/pkg/app-misc/tool-1/CONTENTS": "\n".join(lines)})


def rpm(root):
    build = root.parent / "build"
    write(build / "files", SHIPPED)
    header = "Name: tool\nVersion: 1\nRelease: 1\nSummary: -\nLicense: MIT\nAutoReqProv: no\n"
    body = f"%description\n%install\ncp -r {build}/files/* %buildroot\n%files\n/*\n"
    write(build, {"tool.spec": header + body})
    options = [f"-D_topdir {build}", "-D__os_install_post %nil", "--quiet"]
    subprocess.run([needs.program("rpmbuild"), *options, "-bb", build / "tool.spec"], check=True)
    record = ["rpm", "--dbpath", root / "var/lib/rpm", "-i", "--justdb", "--nodeps"]
    subprocess.run([*record, *build.glob("RPMS/*/*.rpm")], check=True, capture_output=True)


@pytest.fixture
def root(tmp_path, monkeypatch, request):
    monkeypatch.delenv("SKILLKIT_SYSTEM_CACHE")
    top = tmp_path / "root"
    mask = os.umask(0o022)
    write(top, SHIPPED | LOCAL)
    getattr(request, "param", dpkg)(top)
    os.umask(mask)
    (top / "etc/tool/closed.conf").chmod(0o640)
    (top / "etc/closed").chmod(0o710)
    (top / "opt/suite/bin/suite").chmod(0o755)
    (top / "etc/tool/to-shown").symlink_to("as shipped.conf")
    (top / "etc/tool/to-link").symlink_to("/etc/tool/to-shown")
    (top / "etc/tool/to-hidden").symlink_to("/etc/environment")
    return top


@asynccontextmanager
async def sandbox_on(root, spec):
    needs.program("bwrap")
    with bubblewrap.prepare(spec, root=root) as launch:
        async with connect(launch, {}) as sandbox:
            yield sandbox


@pytest.mark.parametrize("root", [dpkg, pacman, apk, portage, rpm], indirect=True)
def test_a_file_needs_a_reason_to_be_shown(root):
    chosen = scan(root)
    assert {path: content.decode() for path, (content, _) in chosen.files.items()} == {
        "/etc/tool/as shipped.conf": "colour=red\n",
        "/etc/tool/extended.conf": "size=1\n",
        "/etc/tool/upgraded.conf": "user=\n",
        "/etc/tool/upgraded.conf.dpkg-dist": "user=\n",
        "/etc/tool/copied.conf": "from a template\n",
        "/etc/papersize": "a4\n",
        "/etc/ssl/certs/both.pem": CERTIFICATE,
        "/var/lib/tool/table": "a table\n",
    }
    assert chosen.links.keys() == {"/etc/tool/to-shown", "/etc/tool/to-link"}
    assert sorted(chosen.mounted) == ["/opt/suite", "/var/cache/fontconfig"]
    assert sorted(chosen.hidden) == ["/opt/suite/licence", "/opt/suite/settings.ini"]


def test_a_damaged_database_vouches_for_nothing(root):
    shutil.rmtree(root / "var/lib/dpkg/info")
    (root / "var/lib/dpkg/status").write_bytes(b"\x1f\x8b\xff")
    assert scan(root).files.keys() == {"/etc/papersize", "/etc/ssl/certs/both.pem"}


async def test_commands_get_the_files_and_no_secret(root, spec):
    async with sandbox_on(root, spec) as sandbox:
        write(root, {"/etc/tool/as shipped.conf": "SECRET written during the run\n"})
        files = "/etc/tool/to-link /var/lib/tool/table /var/cache/fontconfig/index"
        shown = await run(sandbox, f"cat {files}; /opt/suite/bin/suite")
        assert shown == ("colour=red\na table\nan index\nsuite ran\n", "", 0)
        assert (await run(sandbox, "grep -rs SECRET /etc /var /opt")).stdout == ""
        changes = "for d in /etc /var/lib /opt/suite; do touch $d/x && echo $d; done"
        assert (await run(sandbox, changes)).stdout == ""


async def test_mounts_find_room_in_etc_and_var(root, spec):
    file = root / "etc/tool/edited.conf"
    mounts = [Mount(file, "/etc/tool/edited.conf"), Mount(file.parent, "/var/lib/ci/job")]
    async with sandbox_on(root, replace(spec, mounts=mounts)) as sandbox:
        result = await run(sandbox, "cat /etc/tool/{edited.conf,to-link} /var/lib/ci/job/copied*")
    assert result == ("password=SECRET\ncolour=red\nfrom a template\n", "", 0)


@pytest.mark.parametrize("target", ["/opt/suite/licence/work", "/opt/suite"])
async def test_a_users_mount_wins_over_what_opt_hides(root, spec, target):
    mounts = [Mount(root / "etc/ssl", target)]
    async with sandbox_on(root, replace(spec, mounts=mounts)) as sandbox:
        result = await run(sandbox, f"ls {target}; test ! -e /opt/suite/licence/key")
    assert result == ("certs\n", "", 0)


def test_settings_in_opt_are_hidden_once_edited(root):
    for text, hidden in [("key=\n", False), ("key=SECRET\n", True)]:
        write(root, {"/opt/suite/settings.ini": text})
        with open_snapshot(root) as snapshot:
            assert any(path.name == "settings.ini" for path in snapshot.hidden) == hidden


def current(root):
    with open_snapshot(root) as snapshot:
        return snapshot.folder


def test_a_snapshot_is_kept_until_the_system_changes(root):
    with open_snapshot(root) as in_use:
        assert current(root) == in_use.folder
        write(root, {"/var/lib/dpkg/status": ""})
        second = current(root)
        assert not (second / "etc/tool/as shipped.conf").exists()
        assert (in_use.folder / "etc/tool/as shipped.conf").exists()
    write(root, {"/etc/papersize": "letter\n"})
    assert (current(root) / "etc/papersize").read_text() == "letter\n"
    assert list(second.parent.glob("snapshot-*")) == [current(root)]


def test_runs_that_start_together_share_one_scan(root):
    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(current, [root] * 6))) == 1


@pytest.mark.parametrize("damage", ["", "[]", '{"origin": 1'])
def test_a_damaged_snapshot_is_made_again(root, damage):
    first = current(root)
    (first / "manifest.json").write_text(damage)
    assert (current(root) / "etc/papersize").exists()
    assert not first.exists()


def test_an_unusable_cache_does_not_stop_the_run(root, skillkit_home):
    (skillkit_home / "cache").write_text("in the way")
    with open_snapshot(root) as snapshot:
        assert (snapshot.folder / "etc/papersize").read_text() == "a4\n"
    assert not snapshot.folder.exists()
