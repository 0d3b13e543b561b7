"""Adding, removing, installing and updating. Each changes everything it has to, or nothing."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from skillkit.errors import BlockedError, ConfigError, IntegrityError, NotFoundError
from skillkit.install import checks
from skillkit.install.changes import Change, find_changes
from skillkit.install.entries import entries_for, namespaces, with_registry
from skillkit.install.targets import SyncResult, installing, sync
from skillkit.project import Project
from skillkit.project.lock import LOCK_FILE, LockEntry, render_lock
from skillkit.project.manifest import Manifest, edited
from skillkit.sources import FetchedSkill, Fetcher, resolve
from skillkit.transaction import LockedRoot


@dataclass(frozen=True)
class InstallResult:
    locked: Mapping[str, LockEntry]
    targets: Sequence[str]
    changes: Sequence[Change]
    """How the lock changed."""
    written: SyncResult | None
    """How the targets changed, or None after a dry run."""
    warnings: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class InstallOptions:
    review: Callable[[Sequence[Change]], None]
    """This sees the changes before anything is written, and raises to stop them."""
    offline: bool = False
    force: bool = False
    dry_run: bool = False


@dataclass(frozen=True)
class Installer:
    project: Project
    root: LockedRoot
    options: InstallOptions

    @cached_property
    def _fetcher(self) -> Fetcher:
        return self.project.fetcher(offline=self.options.offline)

    def add(
        self, refs: Sequence[str], *, registry: str | None = None, targets: Sequence[str] = ()
    ) -> InstallResult:
        entries = entries_for(self.project, refs, self._fetcher)
        manifest = with_registry(self.project, entries, registry, self._fetcher)
        if self.project.manifest_file.exists():
            targets = [*manifest.targets, *targets]
        targets = list(dict.fromkeys(targets or manifest.targets))
        manifest = replace(manifest, skills=manifest.skills | entries, targets=targets)
        return self._relock(manifest, unlock=entries)

    def remove(self, names: Sequence[str]) -> InstallResult:
        manifest = self.project.manifest
        doomed = {self._known(name) for name in names}
        for name in doomed - manifest.skills.keys():
            if requirers := self.project.locked[name].required_by:
                if doomed.issuperset(requirers):
                    continue
                raise ConfigError(
                    f"{name} is here only because {' and '.join(requirers)} requires it",
                    hint=f"Remove that instead: skillkit remove {' '.join(requirers)}",
                )
        kept = {name: ref for name, ref in manifest.skills.items() if name not in doomed}
        manifest = replace(manifest, skills=kept)
        try:
            outcome = self._relock(manifest)
        except BlockedError:
            outcome = self._prune(manifest)
        staying = [
            f"{name} stays installed, as {' and '.join(each.required_by)} requires it"
            for name, each in outcome.locked.items()
            if name in doomed
        ]
        return replace(outcome, warnings=[*staying, *outcome.warnings])

    def update(self, names: Sequence[str] = ()) -> InstallResult:
        """Update the named skills, or all of them if none is named."""
        unlock = {self._known(name) for name in names} or self.project.locked.keys()
        return self._relock(self.project.manifest, unlock=unlock)

    def install(self, *, frozen: bool = False) -> InstallResult:
        project = self.project
        if frozen:
            project.require_current_lock()
        elif any(project.drift()) or not project.lock_file.exists():
            return self._relock(project.manifest)
        fetcher = self._fetcher
        warnings = [] if self.options.offline else checks.refresh_status(fetcher, project.pins)
        skills = fetcher.restore(project.pins)
        if missing := checks.unmet_requirements(skills, project):
            if not frozen:
                return self._relock(project.manifest)
            raise IntegrityError(
                f"{LOCK_FILE} does not meet a requirement: {'; '.join(missing)}",
                hint="Run `skillkit install` to lock it anew.",
            )
        if not frozen:
            warnings += checks.edited_sources(project, project.pins)
        return self._commit(project.manifest, project.locked, skills, warnings, files={})

    def _relock(self, manifest: Manifest, unlock: Collection[str] = ()) -> InstallResult:
        project = self.project
        kept = [
            each.pin
            for name, each in project.locked.items()
            if name not in unlock and _may_stay(manifest, each)
        ]
        refs = list(manifest.skills.values())
        skills = resolve(refs, self._fetcher, manifest.registry_for, prefer=kept)
        locked = {
            each.pin.name: LockEntry(each.pin, each.wanted, each.required_by) for each in skills
        }
        checks.require_names_as_keys(manifest, locked)
        files = self._files(manifest, locked)
        warnings = list(checks.edited_sources(project, kept))
        return self._commit(manifest, locked, skills, warnings, files)

    def _prune(self, manifest: Manifest) -> InstallResult:
        """Drop what is no longer needed, without fetching or touching a blocked skill."""
        locked = _still_needed(self.project.locked, manifest)
        skills, blocked = [], {}
        for name, each in locked.items():
            try:
                skills += self._fetcher.restore([each.pin])
            except BlockedError as error:
                blocked[name] = f"{name} is left as it is: {error}"
        files = self._files(manifest, locked)
        return self._commit(manifest, locked, skills, [*blocked.values()], files, leave=blocked)

    def _files(self, manifest: Manifest, locked: Mapping[str, LockEntry]) -> dict[Path, bytes]:
        project = self.project
        used = namespaces(each.pin.ref for each in locked.values())
        if project.manifest.registry is None and used <= manifest.registries.keys():
            manifest = replace(manifest, registry=None)  # It was only on offer.
        files = {}
        if manifest != project.manifest:
            files[project.manifest_file] = edited(project.manifest_file, project.manifest, manifest)
        if locked != project.locked or not project.lock_file.exists():
            files[project.lock_file] = render_lock(locked.values())
        return files

    def _commit(
        self,
        manifest: Manifest,
        locked: Mapping[str, LockEntry],
        skills: Sequence[FetchedSkill],
        warnings: list[str],
        files: Mapping[Path, bytes],
        *,
        leave: Collection[str] = (),
    ) -> InstallResult:
        options = self.options
        checks.require_separate_sources(self.project, [each.pin for each in locked.values()])
        warnings += [f"{each.pin.name}: {text}" for each in skills for text in each.warnings]
        changes = find_changes(self.project.locked, locked, skills, self._fetcher)
        options.review(changes)
        written = None
        if not options.dry_run:
            written = sync(
                self.root,
                skills,
                manifest.targets,
                files=files,
                previous=self.project.pins,
                leave=leave,
                force=options.force,
            )
        return InstallResult(locked, manifest.targets, changes, written, warnings)

    def _known(self, given: str) -> str:
        """Return the name of a project's skill, which may also be given as it was added."""
        entries = self.project.manifest.skills
        spellings = {
            each.pin.ref.location.within: name for name, each in self.project.locked.items()
        }
        spellings |= {str(ref): name for name, ref in entries.items()}
        spellings |= {name: name for name in (*entries, *self.project.locked)}
        if given and given in spellings:
            return spellings[given]
        from difflib import get_close_matches

        meant = get_close_matches(given, spellings, n=1)
        raise NotFoundError(
            f"{self.project.manifest_file} has no skill {given!r}",
            hint=f"Did you mean {meant[0]}?"
            if meant
            else f"It has: {', '.join(entries) or 'none'}",
        )


@contextmanager
def installer(project: Project, options: InstallOptions) -> Iterator[Installer]:
    """Wait for any other install in the project, and read its files only then."""
    with installing(project.root) as root:
        yield Installer(Project(project.root, project.user), root, options)


def _still_needed(locked: Mapping[str, LockEntry], manifest: Manifest) -> dict[str, LockEntry]:
    """Return the part of a lock that the manifest's entries lead to."""
    needed = locked.keys() & manifest.skills.keys()
    while more := {name for name in locked.keys() - needed if needed & {*locked[name].required_by}}:
        needed |= more
    return {
        name: LockEntry(
            each.pin,
            each.wanted if name in manifest.skills else None,
            tuple(requirer for requirer in each.required_by if requirer in needed),
        )
        for name, each in locked.items()
        if name in needed
    }


def _may_stay(manifest: Manifest, locked: LockEntry) -> bool:
    pin = locked.pin
    # The resolver tests a version against a range, but no commit against a changed branch.
    if not pin.ref.published and str(manifest.skills.get(pin.name)) != locked.wanted:
        return False
    try:
        return manifest.allows_source(pin)
    except ConfigError:  # Its registry is no longer listed.
        return False
