"""Finds the versions that would still reach users after a skill has gone back to earlier content.

They are only named. A yank or a rejection lasts, so it is left to a person.
"""

from collections.abc import Iterator, Sequence

from skillkit import wire
from skillkit.bundle.version import is_at_least, is_prerelease, normalise_label
from skillkit.client.lifecycle import review_queue
from skillkit.client.registry import RegistryClient
from skillkit.release.uploading import Outcome
from skillkit.text import listing


def revert_notices(client: RegistryClient, outcomes: Sequence[Outcome]) -> Iterator[str]:
    """Yield a notice, with its way out, for what could undo the outcomes that added no version."""
    yield from filter(None, (_higher_labels(client, o.version) for o in outcomes if o.restored))
    yield from _pending(client, [each.version for each in outcomes if not each.created])


def _higher_labels(client: RegistryClient, restored: wire.Version) -> str | None:
    """Say which versions a range prefers to one that has become the default again, if any."""
    if not (label := normalise_label(restored.label or "")):
        return None
    higher = [each for each in client.versions(restored.skill_id) if _outranks(each, label)]
    if not higher:
        return None
    pins = listing([f"{each.pin} ({each.shown_label})" for each in higher])
    return (
        f"{restored.namespace}/{restored.name} is back at {label}, but a range can still choose "
        f"{pins}. To stop that, run{' for each' if higher[1:] else ''}: "
        f"skillkit yank {higher[-1].pin} --reason Reverted"
    )


def _pending(client: RegistryClient, current: Sequence[wire.Version]) -> Iterator[str]:
    """Name each version that waits for review, although its source holds the `current` content."""
    served = {each.skill_id: each for each in current if each.served}
    for namespace in dict.fromkeys(each.namespace for each in served.values()):
        for each in review_queue(client, namespace):
            if version := served.get(each.skill_id):
                yield (
                    f"{each.pin} waits for review, but the source has the content of "
                    f"@{version.version}. To withdraw it, run: skillkit review reject {each.pin}"
                )


def _outranks(version: wire.Version, label: str) -> bool:
    other = normalise_label(version.label or "")
    if not (other and version.served and version.yanked is None):
        return False
    return not (is_prerelease(other) or is_at_least(label, other))
