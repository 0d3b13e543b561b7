"""Adding, removing, installing and updating. Each changes everything it has to, or nothing."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from skillkit.client.fetcher import Fetcher
from skillkit.client.resolver import Wanted, resolve
from skillkit.client.sources import Fetched
from skillkit.errors import BlockedError, ConfigError, IntegrityError, NotFoundError
from skillkit.install import checks
from skillkit.install.changes import Change, find_changes
from skillkit.install.entries import entries_for, with_registry
from skillkit.install.lock import LOCK_FILE, Locked, render_lock
from skillkit.install.manifest import Manifest, edited
from skillkit.install.project import Project, comes_from
from skillkit.install.targets import Changes, Site, installing


@dataclass(frozen=True)
class Outcome:
    locked: Mapping[str, Locked]
    targets: Sequence[str]
    changes: Sequence[Change]
    """Of the lock."""
    written: Changes | None
    """Of the targets; None after a dry run."""
    warnings: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Options:
    review: Callable[[Sequence[Change]], None]
    """Sees the changes before anything is written, and raises to stop them."""
    offline: bool = False
    force: bool = False
    dry_run: bool = False


@dataclass(frozen=True)
class Installer:
    project: Project
    site: Site
    options: Options

    @cached_property
    def _fetcher(self) -> Fetcher:
        return self.project.fetcher(offline=self.options.offline)

    def add(
        self, refs: Sequence[str], *, registry: str | None = None, targets: Sequence[str] = ()
    ) -> Outcome:
        entries = entries_for(self.project, refs, self._fetcher)
        manifest = with_registry(self.project, entries, registry)
        if self.project.manifest_file.exists():
            targets = [*manifest.targets, *targets]
        changed = {
            "skills": manifest.skills | {name: entry.ref for name, entry in entries.items()},
            "targets": list(dict.fromkeys(targets or manifest.targets)),
        }
        return self._relock(manifest.model_copy(update=changed), unlock=entries)

    def remove(self, names: Sequence[str]) -> Outcome:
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
        manifest = manifest.model_copy(update={"skills": kept})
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

    def update(self, names: Sequence[str] = ()) -> Outcome:
        """No names means every skill."""
        unlock = {self._known(name) for name in names} or self.project.locked.keys()
        return self._relock(self.project.manifest, unlock=unlock)

    def install(self, *, frozen: bool = False) -> Outcome:
        project = self.project
        if frozen:
            project.require_current_lock()
        elif any(project.drift()) or not project.lock_file.exists():
            return self._relock(project.manifest)
        fetcher = self._fetcher
        warnings = [] if self.options.offline else checks.refresh_standing(fetcher, project.lock)
        skills = fetcher.fetch_pinned(project.lock)
        if missing := checks.unmet_requirements(skills, project):
            if not frozen:
                return self._relock(project.manifest)
            raise IntegrityError(
                f"{LOCK_FILE} does not meet a requirement: {'; '.join(missing)}",
                hint="Run `skillkit install` to lock it anew.",
            )
        if not frozen:
            warnings += checks.edited_sources(project, project.lock)
        outcome = self._commit(project.manifest, project.locked, skills, fetcher, files={})
        return replace(outcome, warnings=[*warnings, *outcome.warnings])

    def _relock(self, manifest: Manifest, unlock: Collection[str] = ()) -> Outcome:
        project = self.project
        fetcher = self._fetcher.rerouted(manifest.registry_for)
        kept = [
            each.pin
            for name, each in project.locked.items()
            if name not in unlock and _may_stay(manifest, each)
        ]
        resolved = resolve([Wanted(ref) for ref in manifest.skills.values()], fetcher, prefer=kept)
        locked = {
            each.pinned.name: Locked(
                each.pinned,
                each.wanted.ref if each.wanted else None,
                tuple(sorted(each.required_by)),
            )
            for each in resolved
        }
        checks.require_names_as_keys(manifest, locked)
        files = self._files(manifest, locked)
        warnings = list(checks.edited_sources(project, kept))
        skills = [each.fetched for each in resolved]
        outcome = self._commit(manifest, locked, skills, fetcher, files)
        return replace(outcome, warnings=[*warnings, *outcome.warnings])

    def _prune(self, manifest: Manifest) -> Outcome:
        """Drops what is no longer needed, and neither fetches nor touches a blocked skill."""
        fetcher = self._fetcher.rerouted(manifest.registry_for)
        locked = _still_needed(self.project.locked, manifest)
        skills, blocked = [], {}
        for name, each in locked.items():
            try:
                skills += fetcher.fetch_pinned([each.pin])
            except BlockedError as error:
                blocked[name] = f"{name} is left as it is: {error}"
        files = self._files(manifest, locked)
        outcome = self._commit(manifest, locked, skills, fetcher, files, leave=blocked)
        return replace(outcome, warnings=[*blocked.values(), *outcome.warnings])

    def _files(self, manifest: Manifest, locked: Mapping[str, Locked]) -> dict[Path, bytes]:
        project = self.project
        if project.manifest.registry is None and not _uses_default_registry(manifest, locked):
            manifest = manifest.model_copy(update={"registry": None})  # It was only on offer.
        files = {}
        if manifest != project.manifest:
            files[project.manifest_file] = edited(project.manifest_file, project.manifest, manifest)
        if locked != project.locked or not project.lock_file.exists():
            files[project.lock_file] = render_lock(locked.values())
        return files

    def _commit(
        self,
        manifest: Manifest,
        locked: Mapping[str, Locked],
        skills: Sequence[Fetched],
        fetcher: Fetcher,
        files: Mapping[Path, bytes],
        *,
        leave: Collection[str] = (),
    ) -> Outcome:
        options = self.options
        checks.require_separate_sources(self.project, [each.pin for each in locked.values()])
        warnings = [f"{each.skill.name}: {text}" for each in skills for text in each.warnings]
        changes = find_changes(self.project.locked, locked, skills, fetcher)
        options.review(changes)
        written = None
        if not options.dry_run:
            written = self.site.sync(
                skills,
                manifest.targets,
                files=files,
                previous=self.project.lock,
                leave=leave,
                force=options.force,
            )
        return Outcome(locked, manifest.targets, changes, written, warnings)

    def _known(self, given: str) -> str:
        """The name of one of the project's skills, which may also be given as it was added."""
        entries = self.project.manifest.skills
        spellings = {each.pin.within: name for name, each in self.project.locked.items()}
        spellings |= {ref: name for name, ref in entries.items()}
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
def installer(project: Project, options: Options) -> Iterator[Installer]:
    """Waits for any other install in the project, and reads its files only then."""
    with installing(project.root) as site:
        yield Installer(Project(project.root, project.user), site, options)


def _still_needed(locked: Mapping[str, Locked], manifest: Manifest) -> dict[str, Locked]:
    """The part of a lock that the manifest's entries lead to."""
    needed = locked.keys() & manifest.skills.keys()
    while more := {name for name in locked.keys() - needed if needed & {*locked[name].required_by}}:
        needed |= more
    return {
        name: Locked(
            each.pin,
            each.wanted if name in manifest.skills else None,
            tuple(requirer for requirer in each.required_by if requirer in needed),
        )
        for name, each in locked.items()
        if name in needed
    }


def _may_stay(manifest: Manifest, locked: Locked) -> bool:
    """The resolver tests a version against a range, but no commit against a changed branch."""
    pin = locked.pin
    if pin.kind != "registry" and manifest.skills.get(pin.name) != locked.wanted:
        return False
    try:
        return comes_from(manifest, pin)
    except ConfigError:  # Its registry is no longer listed.
        return False


def _uses_default_registry(manifest: Manifest, locked: Mapping[str, Locked]) -> bool:
    published = (each.pin for each in locked.values() if each.pin.kind == "registry")
    return any(pin.within.partition("/")[0] not in manifest.registries for pin in published)
