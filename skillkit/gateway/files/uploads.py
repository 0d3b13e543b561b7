"""Files that a caller uploads ahead of any container, to name later in `file_ids`."""

import hashlib
import re
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Literal

from pydantic import BaseModel

from skillkit.errors import ConfigError
from skillkit.files import read_record, write_atomically
from skillkit.gateway.files.workspace import ContainerFile, Workspace, path_parts
from skillkit.gateway.problems import ApiError
from skillkit.gateway.shapes import new_id
from skillkit.wire import Listed

MAX_UPLOADS = 1000

_RESEND = "upload the file again"
_ID = re.compile(r"file-[0-9a-f]{48}")


class Upload(Listed):
    object: Literal["file"] = "file"
    filename: str
    bytes: int
    purpose: str
    created_at: int
    status: Literal["processed"] = "processed"


class _Record(BaseModel):
    format: Literal[1] = 1
    file: Upload


class UploadStore:
    """Keeps one caller's files, each beside its record. Every method may block."""

    def __init__(self, data_dir: Path, owner: str) -> None:
        self._folder = data_dir / "files" / hashlib.sha256(owner.encode()).hexdigest()

    def add(self, filename: str, purpose: str, content: IO[bytes]) -> Upload:
        path_parts(filename)
        if len(self._ids()) >= MAX_UPLOADS:
            message = f"You have {MAX_UPLOADS} files, which is the limit. Delete some."
            raise ApiError(429, message, code="too_many_files")
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = self._folder / new_id("file-")
        try:
            with path.open("xb") as out:
                shutil.copyfileobj(content, out)
            upload = Upload(
                id=path.name,
                filename=filename,
                bytes=path.stat().st_size,
                purpose=purpose,
                created_at=int(time.time()),
            )
            record = _Record(file=upload).model_dump_json()
            write_atomically(path.with_suffix(".json"), record.encode())
        except OSError:
            path.unlink(missing_ok=True)
            raise
        return upload

    def all(self) -> list[Upload]:
        found = []
        for file_id in self._ids():
            with suppress(ApiError):  # Deleted just now, or not readable by this release.
                found.append(self.get(file_id))
        return found

    def get(self, file_id: str) -> Upload:
        path = self._folder / f"{file_id}.json"
        try:
            if _ID.fullmatch(file_id) and (record := read_record(path, _Record, way_out=_RESEND)):
                return record.file
        except ConfigError as error:  # Its message would show the caller the operator's folders.
            message = f"The record of {file_id} is damaged, or was written by a newer skillkit."
            hint = f"Ask the gateway's operator to upgrade skillkit, or {_RESEND}."
            raise ApiError(
                409, message, code="file_unreadable", param="file_id", hint=hint
            ) from error
        message = f"There is no file {file_id[:100]!r}. Upload it with POST /v1/files."
        raise ApiError(404, message, code="file_not_found", param="file_id")

    def open(self, file_id: str) -> tuple[Upload, IO[bytes]]:
        return self.get(file_id), (self._folder / file_id).open("rb")

    def copy(self, file_ids: Sequence[str], into: Workspace) -> list[ContainerFile]:
        copies: dict[str, ContainerFile] = {}
        for file_id in dict.fromkeys(file_ids):
            upload, content = self.open(file_id)
            with content:
                file = into.add(upload.filename, content)
            if file.path in copies:
                message = f"Two files would be at {file.path}. Upload one under another name."
                raise ApiError(400, message, code="duplicate_filename", param="file_ids")
            copies[file.path] = file
        return list(copies.values())

    def delete(self, file_id: str) -> None:
        self.get(file_id)
        for name in (f"{file_id}.json", file_id):
            (self._folder / name).unlink(missing_ok=True)

    def _ids(self) -> list[str]:
        return [path.stem for path in self._folder.glob("file-*.json")]
