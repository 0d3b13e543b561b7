"""Turn the user's files into mounts and a database."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from skillkit.config import user_path
from skillkit.errors import needing_full_install
from skillkit.files import draft_of, read_record, write_atomically
from skillkit.inputs import limits
from skillkit.inputs.limits import MIB, InputError, limit_error
from skillkit.inputs.manifest import Manifest, Table
from skillkit.inputs.names import UniqueNames
from skillkit.inputs.overview import describe_files, describe_tables
from skillkit.inputs.progress import Progress
from skillkit.sandbox import Mount

INPUTS = "/inputs"
DATA = "/data"
_DATABASE = "data.db"
_SCRIPT = "query.py"
_START_AGAIN = "start again with the original files"
_UNUSABLE = r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]"  # Slow to compile, and most runs have no inputs.


@dataclass(frozen=True)
class Inputs:
    """Holds the mounts that show the inputs, and what to tell the model and the user."""

    mounts: Sequence[Mount] = ()
    warnings: Sequence[str] = ()
    files: Mapping[str, Path] = field(default_factory=dict)
    tables: Sequence[Table] = ()

    def describe(self, locate: Callable[[str], str]) -> str:
        """Return an overview of the inputs for the prompt, or "" if there are none."""
        parts = []
        if self.files:
            parts.append(describe_files(self.files, locate(INPUTS)))
        if self.tables:
            database, script = (f"{locate(DATA)}/{name}" for name in (_DATABASE, _SCRIPT))
            parts.append(describe_tables(self.tables, database=database, script=script))
        return "\n\n".join(parts)


@contextmanager
def stage_inputs(
    files: Sequence[Path],
    data: Sequence[Path],
    *,
    into: Path | None = None,
    on_progress: Callable[[str], None] | None = None,
) -> Iterator[Inputs]:
    """Show `files` and `data` under /inputs, and load `data` into a database under /data.

    The database lasts as long as the context, unless `into` names a folder to keep it in. A later
    call with that folder, while no container is using it, adds to what is there.

    During a slow load, `on_progress` is given a line to show, about once a second.
    """
    if not (files or data or into):
        yield Inputs()
        return
    with ExitStack() as stack:
        try:
            if into is None:
                temporary = TemporaryDirectory(prefix="skillkit-", ignore_cleanup_errors=True)
                into = Path(stack.enter_context(temporary))
            inputs = _stage(files, data, into.resolve(), Progress(on_progress))
        except OSError as error:
            raise InputError(
                f"cannot use {error.filename or 'the inputs'}: {error.strerror}",
                hint="Check the path, its permissions and that the disk has room.",
            ) from error
        yield inputs


def _stage(files: Sequence[Path], data: Sequence[Path], state: Path, progress: Progress) -> Inputs:
    record = state / "inputs.json"
    manifest = read_record(record, Manifest, way_out=_START_AGAIN, error=InputError) or Manifest()
    warnings = _forget_lost_files(manifest)
    for path in files:
        _add_file(manifest, path)
    sources = {_add_file(manifest, path): path for path in data}
    if files or data:
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
        warnings += _load(manifest, sources, state, progress)
        write_atomically(record, manifest.model_dump_json().encode(), durable=False)
    mounts = [Mount(path, f"{INPUTS}/{name}") for name, path in manifest.files.items()]
    if manifest.tables:
        # The whole folder, because SQLite writes its journal beside the database.
        mounts.append(Mount(state / "data", DATA, writable=True))
    return Inputs(mounts, warnings, manifest.files, manifest.tables)


def _forget_lost_files(manifest: Manifest) -> list[str]:
    warnings = []
    for name, path in list(manifest.files.items()):
        # In a folder that a container could write to, it may have become a link to anywhere.
        if not path.exists() or path.resolve() != path:
            warnings.append(f"{path} is gone or has become a link, so it is no longer staged")
            del manifest.files[name]
    return warnings


def _add_file(manifest: Manifest, given: Path) -> str:
    path = Path(os.path.realpath(user_path(given), strict=True))
    if not (path.is_file() or path.is_dir()):
        raise InputError(f"{given} is not a file or a folder", hint="Save its content to a file.")
    if Path.home().resolve().is_relative_to(path):
        raise InputError(
            f"{given} holds your whole home folder, with its keys and settings",
            hint="Give only the files or folders that the task needs.",
        )
    if not os.access(path, os.R_OK):
        raise InputError(f"cannot read {given}", hint="Check its permissions.")
    if re.search(_UNUSABLE, f"{given}{path}"):
        raise InputError(
            f"the path {str(path)!r} has control characters or is not UTF-8", hint="Rename it."
        )
    for name, staged in manifest.files.items():
        if staged == path:
            return name
    known_as = path if given.name in ("", "..") else given
    name = UniqueNames(manifest.files).claim(known_as.stem, known_as.suffix)
    manifest.files[name] = path
    return name


def _load(
    manifest: Manifest, sources: dict[str, Path], state: Path, progress: Progress
) -> list[str]:
    path = state / "data" / _DATABASE
    if sources and not os.path.lexists(path):
        manifest.tables, manifest.digests = [], {}
    digests = {name: _digest(user_path(source)) for name, source in sources.items()}
    fresh = [name for name in sources if manifest.digests.get(name) != digests[name]]
    if not fresh:
        return []
    with needing_full_install():
        from skillkit.inputs.database import extend_database, load_file  # Slow to import.

    warnings = []
    path.parent.mkdir(exist_ok=True)
    with extend_database(path, drafts=state) as database:
        for name in fresh:
            tables = load_file(database, user_path(sources[name]), name, progress)
            if name in manifest.digests:
                tables[0].warnings.append("this is a newer version; the earlier tables are kept")
            manifest.tables += tables
            warnings += [
                f"{sources[name]} (table {table.name}): {warning}"
                for table in tables
                for warning in table.warnings
            ]
    manifest.digests |= digests
    # Unlike a write in place, a rename follows no link that a container left there.
    with draft_of(path.with_name(_SCRIPT), drafts=state) as draft:
        draft.write_bytes(Path(__file__).with_name(_SCRIPT).read_bytes())
    return warnings


def _digest(path: Path) -> str:
    if path.is_dir():
        raise InputError(
            f"cannot load {path}: it is a folder",
            hint="Give --data each file, or pass the folder with --file.",
        )
    if path.stat().st_size > limits.MAX_FILE_BYTES:
        raise limit_error(str(path), f"{limits.MAX_FILE_BYTES // MIB:,} MiB")
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
