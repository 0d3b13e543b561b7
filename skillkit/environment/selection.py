"""Choose which of the wanted packages to install, so that one bad package stops no other."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path

from skillkit.environment.needs import Need
from skillkit.errors import SandboxError
from skillkit.sandbox import Sandbox

MB = 1_000_000
LARGEST_EXAMPLE = 150 * MB
ALL_EXAMPLES = 500 * MB
OFFLINE = "not in the cache, and --offline is set"

Progress = Callable[[str], None]
OpenBuilder = Callable[[Path], AbstractAsyncContextManager[Sandbox]]
"""This opens a sandbox on an empty folder, with no other files and no network but the mirror."""
Measure = Callable[[Sequence[Need]], Awaitable[int]]
"""This returns the size of packages with all that they need, or raises `UnavailableError`."""


class UnavailableError(SandboxError):
    """The index answered, but has no usable version of some package."""

    def __init__(self, message: str, *, lasting: bool, hint: str | None = None) -> None:
        super().__init__(message, hint=hint)
        self.lasting = lasting


@dataclass(frozen=True)
class LeftOut:
    need: Need
    reason: str
    lasting: bool = False
    """This says whether trying again at once would give the same result."""


@dataclass
class Selection:
    chosen: list[Need] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    size: int = 0
    notes: list[str] = field(default_factory=list)
    """These warn about packages that were installed."""


def label(need: Need) -> str:
    """Return the name by which `--with` and the grants know a package, without its version."""
    if need.kind == "npm":
        return f"npm:{need.name}"
    extras, bracket, _ = need.requirement.removeprefix(need.name).partition("]")
    return need.name + extras + bracket if extras.startswith("[") else need.name


async def select(
    needs: Sequence[Need],
    measure: Measure,
    fallback: Callable[[Need], Need | None] = lambda _: None,
) -> Selection:
    """Keep every package that can be installed beside those before it.

    Packages that only an example mentions come last, and are kept only while they are small. A
    batch that fails is halved, so the usual case takes one attempt and a bad package a few. For
    one that the index cannot supply, its `fallback` is tried.
    """
    selection = Selection()

    async def attempt(batch: Sequence[Need], ceiling: int | None) -> UnavailableError | None:
        try:
            size = await measure([*selection.chosen, *batch])
        except UnavailableError as error:
            return error
        added = size - selection.size
        if ceiling is not None and (added > LARGEST_EXAMPLE or size > ceiling):
            return UnavailableError(
                f"only an example mentions it, and it would add {added // MB:,} MB. "
                f"To have it anyway, add: --with '{label(batch[0])}'",
                lasting=True,
            )
        selection.chosen += batch
        selection.size = size
        return None

    async def admit(batch: Sequence[Need], ceiling: int | None) -> None:
        if not (batch and (error := await attempt(batch, ceiling))):
            return
        if len(batch) > 1:
            await admit(batch[: len(batch) // 2], ceiling)
            await admit(batch[len(batch) // 2 :], ceiling)
            return
        reason, other = error.message, error.lasting and fallback(batch[0])
        if other and not await attempt([other], ceiling):
            reason = f"{reason.rstrip('.')}. Another version is installed in its place."
        selection.left_out.append(LeftOut(batch[0], reason, error.lasting))

    await admit([need for need in needs if need.evidence != "example"], None)
    await admit([n for n in needs if n.evidence == "example"], selection.size + ALL_EXAMPLES)
    return selection
