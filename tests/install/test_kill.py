"""An install is stopped before each of its writes in turn, in a process of its own."""

import errno
import itertools
import os
import shutil
import signal
import sys

import pytest

from skillkit import transaction
from skillkit.errors import ConfigError
from skillkit.install.targets import installing
from tests.install.test_targets import AGENTS, fetched, sync
from tests.support.skills import tree

# The child only writes files and exits, so other tests' threads cannot block it.
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

MOVES = {"os.rename", "skillkit.exchange"}
WRITES = MOVES | {"os.mkdir", "os.remove", "os.chmod"}


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def fail():
    raise OSError(errno.ENOSPC, "No space left on device")


def interrupt():
    raise KeyboardInterrupt


def stopped(action, *, by, at, events):
    """Whether `action` came to its event number `at`, where `by` was called."""
    if child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert code in (0, 1, -signal.SIGKILL)
        return code != 0
    counter, code = itertools.count(), 2
    try:
        sys.addaudithook(lambda event, _: event in events and next(counter) == at and by())
        action()
        code = 0
    finally:
        os._exit(1 if next(counter) > at else code)


class Upgrade:
    """One skill is updated, one removed and one added, and the lock changes with them."""

    def __init__(self, folder):
        self.root, self._start = folder / "project", folder / "start"
        self._start.mkdir()
        old = [fetched(folder), fetched(folder, "gone")]
        sync(self._start, old, ["agents"], files={self._start / "skills.lock": b"old"})
        (self._start / AGENTS / "greeter/.env").write_text("mine")
        self._skills = [fetched(folder, body="two\n"), fetched(folder, "new")]
        self.reset()
        self.old = tree(self.root)
        self.run()
        self.new = tree(self.root)

    def reset(self):
        shutil.rmtree(self.root, ignore_errors=True)
        shutil.copytree(self._start, self.root)

    def run(self):
        sync(self.root, self._skills, ["agents"], files={self.root / "skills.lock": b"new"})

    def mend(self):
        with installing(self.root):
            pass

    def each_stop(self, by, events):
        for at in itertools.count():
            self.reset()
            if not stopped(self.run, by=by, at=at, events=events):
                return
            yield

    def kill_after_commit(self):
        for _ in self.each_stop(kill, MOVES):
            if (self.root / transaction.JOURNAL_FILE).exists():
                return
        pytest.fail("the install never committed")


@pytest.fixture
def upgrade(tmp_path):
    return Upgrade(tmp_path)


def test_a_kill_at_any_point_leaves_the_old_state_or_the_new(upgrade):
    outcomes = []
    for _ in upgrade.each_stop(kill, WRITES):
        # Even before it is mended, an agent finds one whole version.
        assert (upgrade.root / AGENTS / "greeter/bin/run").exists()
        upgrade.mend()
        outcomes.append([upgrade.old, upgrade.new].index(tree(upgrade.root)))
        assert not list(upgrade.root.rglob(transaction.SCRATCH))
    assert outcomes == sorted(outcomes)
    assert set(outcomes) == {0, 1}


@pytest.mark.parametrize("by", [kill, fail])
def test_a_disk_that_cannot_swap_is_as_safe(upgrade, monkeypatch, by):
    monkeypatch.setattr(transaction, "_exchange", lambda *_: False)
    for _ in upgrade.each_stop(by, MOVES):
        upgrade.mend()
        assert tree(upgrade.root) in (upgrade.old, upgrade.new)


@pytest.mark.parametrize("by", [fail, interrupt])
def test_an_error_puts_everything_back_at_once(upgrade, by):
    states = [tree(upgrade.root) for _ in upgrade.each_stop(by, MOVES)]
    assert len(states) > 5
    assert all(state == upgrade.old for state in states)


def test_an_install_that_cannot_be_undone_is_finished_later(upgrade, monkeypatch):
    def swap_once(first, second):
        broken.setattr(transaction, "_exchange", lambda *_: fail())
        return exchange(first, second)

    exchange = transaction._exchange
    upgrade.reset()
    with monkeypatch.context() as broken:
        broken.setattr(transaction, "_exchange", swap_once)
        with pytest.raises(ConfigError, match="No space left"):
            upgrade.run()
    upgrade.mend()
    assert tree(upgrade.root) == upgrade.new


def test_mending_can_be_killed_too(upgrade):
    upgrade.kill_after_commit()
    while stopped(upgrade.mend, by=kill, at=1, events=MOVES):
        pass
    assert tree(upgrade.root) == upgrade.new


def test_mending_spares_what_was_edited_since_the_kill(upgrade):
    upgrade.kill_after_commit()
    edited = upgrade.root / AGENTS / "greeter/SKILL.md"
    edited.write_text("mine")
    upgrade.mend()
    assert edited.read_text() == "mine"
