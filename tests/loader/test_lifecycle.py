"""How a yank or a quarantine reaches a machine that has the version in its cache."""

import os

import pytest

from skillkit import load, wire
from skillkit.client import lifecycle
from skillkit.client.registry import connect
from skillkit.errors import BlockedError, NotFoundError
from skillkit.loader import load_pinned
from skillkit.sources.cache import Cache
from tests.client.helpers import publish, running_impostor
from tests.support.skills import make_skill


@pytest.fixture
def version(tmp_path, registry):
    return publish(make_skill(tmp_path, version="1.0.0"))


def mark(version, action, reason):
    with connect() as client:
        lifecycle.mark(client, version, action, reason)


def let_time_pass():
    for record in (Cache().root / "references").iterdir():
        os.utime(record, (0, 0))


def test_a_yanked_pin_loads_with_a_warning(version):
    load("greeter@1")
    mark(version, "yank", "Wrong sums")
    let_time_pass()

    for offline in (False, True):
        [warning] = load("greeter@1.0.0", offline=offline).warnings
        assert "version 1 is yanked: Wrong sums" in warning


def test_a_quarantine_reaches_a_cached_pin_and_then_holds_offline(version):
    pins = load("greeter").pins()
    mark(version, "quarantine", "Leaks")
    assert load("greeter@1")[0].version == "1"  # Confirmed a moment ago.
    let_time_pass()
    assert load("greeter@1", offline=True)[0].version == "1"

    with pytest.raises(BlockedError, match="greeter@1 is quarantined: Leaks"):
        load_pinned(pins)
    for ref in ("greeter", "greeter@1", "greeter@1.0.0", f"{version.skill_id}@1"):
        for offline in (True, False):
            with pytest.raises(BlockedError):
                load(ref, offline=offline)

    mark(version, "quarantine", None)
    assert list(load("greeter@1").warnings) == []
    assert load_pinned(pins, offline=True).pins() == pins


def test_a_check_that_passes_lasts_for_a_while(version):
    load("greeter@1")
    let_time_pass()
    load("greeter@1")
    mark(version, "quarantine", "Leaks")

    assert load("greeter@1")[0].version == "1"


def test_deleting_a_version_does_not_leave_it_running(version, registry):
    load("greeter@1")
    with connect() as client:
        client.call(wire.DeletedSkill, "DELETE", f"/v1/skills/{version.skill_id}")
    let_time_pass()

    with pytest.raises(NotFoundError):
        load("greeter@1")


def test_an_outage_does_not_stop_a_cached_pin(tmp_path):
    with running_impostor() as server:
        server.offer(make_skill(tmp_path))
        load("greeter@1", registry=server.url)
        let_time_pass()
        server.replies["/v1/resolve"] = (503, b"")

        [warning] = load("greeter@1", registry=server.url).warnings

    assert "the cached copy is used unchecked" in warning
