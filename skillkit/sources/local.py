"""Skills in folders and zips. They are copied, so that a later edit cannot change a run."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

from skillkit.bundle import Bundle
from skillkit.bundle.files.checkout import as_pinned
from skillkit.bundle.files.disk import LocalPath, MissingPathError, naming
from skillkit.bundle.files.folder import FolderTree, place_on_disk
from skillkit.bundle.files.paths import SKILL_FILE, is_skill_file
from skillkit.bundle.files.tree import is_within
from skillkit.bundle.finder.local import LocalSources
from skillkit.bundle.finder.source import SkillSource
from skillkit.config import user_path
from skillkit.errors import BundleError
from skillkit.sources.protocol import FetchedSkill, Location, OpenedSource, Pin, Ref, Source
from skillkit.sources.trees import no_skills_hint, readings, take_skills

_URL_WITHOUT_SCHEME = re.compile(r"([a-z0-9-]+\.)+[a-z]{2,}/[^/]+/.+")


@dataclass(frozen=True)
class PathRef(Ref):
    """`path` is a folder, a SKILL.md or a zip, and may end in `#FOLDER` to name a part of it."""

    kind = "path"

    path: str

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(text)

    @classmethod
    def from_location(cls, location: Location) -> Self:
        return cls(location.address)

    @property
    def location(self) -> Location:
        return Location(self.path)

    @property
    def canonical(self) -> str:
        return self.path

    @property
    def place(self) -> tuple[str, ...]:
        names = re.split(r"[/\\]", os.path.normpath(self.path.replace("#", "/")))
        return self.kind, *(names[:-1] if is_skill_file(names[-1]) else names)

    def local_path(self, base: Path = Path()) -> Path:
        path = user_path(self.path)
        return path if path.is_absolute() else base / path

    def alone(self) -> Self:
        return replace(self, single=True)

    def narrowed_to(self, pin: Pin) -> Self:
        path = pin.ref.location.address
        if pin.has_nested_skills and not is_skill_file(re.split(r"[/\\#]", path)[-1]):
            path = path.rstrip("/") + ("#" if path.lower().endswith(".zip") else "/") + SKILL_FILE
        return replace(self, path=path, single=True).canonicalised()

    def widened(self) -> Self:
        source = re.match(r"(?i).*\.zip(?=#)", self.path)
        return type(self)(source[0]).canonicalised() if source else self


class LocalSource(Source[PathRef]):
    ref_type = PathRef

    def fetch(
        self, refs: Sequence[PathRef], digests: Mapping[PathRef, str]
    ) -> dict[PathRef, list[FetchedSkill]]:
        with LocalSources() as sources:
            return {ref: self._fetch(ref, digests.get(ref), sources) for ref in refs}

    @contextmanager
    def open(self, ref: PathRef, exclude: Sequence[str]) -> Iterator[OpenedSource]:
        with LocalSources() as sources:
            yield OpenedSource(ref, None, self._search(ref, sources, exclude))

    def still_has(self, pin: Pin) -> bool:
        with suppress(BundleError), LocalSources() as sources:
            path = PathRef.from_location(pin.ref.location).local_path(self.options.base)
            return _pinned_files(sources.open(path, single=True), pin.digest) is not None
        return False

    def license(self, skill: FetchedSkill) -> str | None:
        from skillkit.bundle.licenses import files_above, license_of  # Slow to import.

        path = PathRef.from_location(skill.pin.ref.location).local_path(self.options.base)
        source, within, _ = LocalPath.parse(path)
        place = place_on_disk(source / within)
        if not (source.is_dir() and (checkout := FolderTree(source).work_tree(place))):
            return None
        tree, folder = FolderTree(Path(checkout.top)), place[len(checkout.top) + 1 :]
        # Other people's skills are copied to agents' folders and to those that git ignores.
        if "/." in f"/{folder}" or not checkout.includes(place):
            return None
        try:
            return license_of(None, files_above(tree, tree.top, folder))
        except OSError:
            return None

    def _search(
        self, ref: PathRef, sources: LocalSources, exclude: Sequence[str] = ()
    ) -> SkillSource:
        with naming(path := ref.local_path(self.options.base)):
            try:
                return sources.open(path, single=ref.single, exclude=exclude)
            except MissingPathError as error:
                # `add` has put its folder before what was typed, so take the part that is missing.
                existing = next(filter(os.path.exists, path.parents), path)
                if _URL_WITHOUT_SCHEME.fullmatch(typed := path.relative_to(existing).as_posix()):
                    error.hint = f"If you mean a repository, write https://{typed}"
                raise

    def _fetch(self, ref: PathRef, digest: str | None, sources: LocalSources) -> list[FetchedSkill]:
        source = self._search(ref, sources)
        store = partial(self._store, ref, source)
        if digest and (bundle := _pinned_files(source, digest)):
            return [store(bundle, source.start.folder)]
        if not source.folders:
            with naming(ref.local_path(self.options.base)):
                try:  # Validation says what the folder lacks.
                    return [store(source.start.read(), source.start.folder)]
                except BundleError as error:
                    error.hint = no_skills_hint(source, error.hint or "").strip() or None
                    raise
        skills, notices = take_skills(ref, source, store)
        self.options.notify(ref, notices)
        return skills

    def _store(
        self, ref: PathRef, source: SkillSource, bundle: Bundle, folder: str
    ) -> FetchedSkill:
        """Store a skill under a path by which it will read the same when it is named alone."""
        if folder == source.start.folder:
            return self.options.cache.add(bundle, PathRef(ref.path))
        top, start, _ = LocalPath.parse(ref.local_path(self.options.base))
        written = ref.path.rsplit("#", start.count("#") + 1)[0] if start else ref.path
        place = place_on_disk(top / folder)
        is_whole = top.is_dir() and all(is_within(f.place or "", place) for f in bundle.files)
        path = f"{written.rstrip('/')}/{folder}" if is_whole else _part_of(written, folder)
        return self.options.cache.add(bundle, PathRef(path))


def _part_of(source: str, folder: str) -> str:
    # `..#x` would read as one name, where `../#x` reads as a path.
    needs_slash = re.search(r"(^|[/\\])(\.\.?|~)$", source)
    return f"{source}/#{folder}" if needs_slash else f"{source}#{folder}"


def _pinned_files(source: SkillSource, digest: str) -> Bundle | None:
    """Return the skill's files as they were pinned, if this checkout of them differs in no more."""
    bundles = []
    for bundle in readings(source.start):
        if bundle.digest == digest:
            return bundle
        bundles.append(bundle)
    if not isinstance(tree := source.tree, FolderTree):
        return None
    for bundle in {each.digest: each for each in bundles}.values():
        tracked = [file.path for file in bundle.files if tree.is_tracked_executable(file)]
        if matched := as_pinned(bundle, digest, tracked):
            return matched
    return None
