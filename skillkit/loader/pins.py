"""Loads the very skills that an earlier load gave, whatever their references mean by now."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import TypeAdapter, ValidationError

from skillkit.client.cache import Cache
from skillkit.client.demands import Wanted
from skillkit.client.fetcher import Fetcher
from skillkit.client.sources import Fetched, read_cached
from skillkit.config import load_settings
from skillkit.errors import BundleError, IntegrityError, NotFoundError, SkillkitError
from skillkit.loader.loading import as_loaded
from skillkit.loader.skill import LoadedSkill, Pin
from skillkit.loader.skills import Skills

if TYPE_CHECKING:
    from skillkit.client.signers import Signers

_START_ANEW = "Otherwise start a new thread, which takes the skills as they are now."


def load_pinned(
    pins: Iterable[Mapping[str, object]],
    *,
    offline: bool = False,
    signers: "Signers | None" = None,
    registry: str | None = None,
) -> Skills:
    """The skills that `Skills.pins()` described: from the cache, or else from where they came.

    The environment's token goes only to `registry`, or else to the user's default one.
    """
    wanted, cache = _checked(pins), Cache()
    found = {pin: read_cached(cache, pin.digest, pin.name) for pin in wanted}
    # What came from a registry may have been quarantined since.
    due = [
        pin for pin, fetched in found.items() if signers or not fetched or _is_on_record(cache, pin)
    ]
    fetcher = Fetcher(
        registry_for=lambda _: load_settings(registry=registry).registry,
        base=Path(),
        offline=offline,
        signers=signers,
        registry=registry,
    )
    _restore(fetcher, due)
    return Skills(
        _as_pinned(pin, found[pin] or read_cached(cache, pin.digest, pin.name)) for pin in wanted
    )


def _checked(pins: Iterable[Mapping[str, object]]) -> list[Pin]:
    if not (pins := list(pins)):
        return []
    try:
        return TypeAdapter(list[Pin]).validate_python(pins)
    except ValidationError as error:
        raise IntegrityError(
            "the record of which skills were in use is damaged, or is from a newer skillkit",
            hint=f"Upgrade skillkit. {_START_ANEW}",
        ) from error


def _is_on_record(cache: Cache, pin: Pin) -> bool:
    from skillkit.client.registry_source import RegistrySource  # Slow to import.

    return bool(pin.registry and RegistrySource(cache, pin.registry).knows(_exact(pin)))


def _exact(pin: Pin) -> str:
    return f"{pin.id}@{pin.version}"


def _restore(fetcher: Fetcher, pins: Sequence[Pin]) -> None:
    by_registry: dict[str | None, list[Pin]] = defaultdict(list)
    for pin in pins:
        by_registry[pin.registry].append(pin)
    for pin in by_registry.pop(None, []):
        with suppress(BundleError):  # Whatever became of it, the caller reports it as lost.
            fetcher.fetch([Wanted(pin.git or pin.path or pin.ref)])
    for url, group in by_registry.items():
        try:
            found = fetcher.fetch([Wanted(_exact(pin), url) for pin in group])
            candidates = [candidate for each in found.values() for candidate in each]
            if {each.pinned.digest for each in candidates} != {pin.digest for pin in group}:
                raise IntegrityError(f"{url} now has other content under the same version")
            fetcher.check_signatures(candidates)
        except SkillkitError as error:
            names = ", ".join(f"{pin.name}@{pin.version}" for pin in group)
            error.message = f"cannot get back {names}: {error.message}"
            error.hint = " ".join(filter(None, [error.hint, _START_ANEW]))
            raise


def _as_pinned(pin: Pin, fetched: Fetched | None) -> LoadedSkill:
    if not fetched:
        raise NotFoundError(
            f"{pin.name} as it was ({pin.digest}) is no longer in the cache, "
            f"nor at {pin.registry or pin.git or pin.path}",
            hint=f"Put that content back. {_START_ANEW}",
        )
    skill, _ = as_loaded(fetched)
    return replace(
        skill,
        ref=pin.ref,
        id=pin.id,
        version=pin.version,
        registry=pin.registry,
        path=pin.path,
        git=pin.git,
    )
