"""Reads a skill from a request, in any of the forms that OpenAI's SDKs send."""

import io
import tempfile
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import IO, Annotated, Any

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Json, ValidationError

from skillkit import wire
from skillkit.bundle import DEFAULT_NAMESPACE, Bundle, BundleFile, from_files, read_zip
from skillkit.bundle.files import limits
from skillkit.errors import LimitError
from skillkit.server.requests import limit_body
from skillkit_registry import ratelimit
from skillkit_registry.api.form import FilePart, Form, read_form
from skillkit_registry.api.guard import ThisCaller, ThisRegistry

# A kilobyte a part is room for its boundary and headers.
MAX_BODY_BYTES = limits.MAX_ARCHIVE_BYTES + limits.MAX_FILES * limits.KB


class Options(BaseModel):
    namespace: wire.Name = DEFAULT_NAMESPACE
    default: bool | None = None
    evaluation: Json[wire.NewEvaluation] | None = None
    origin: Json[wire.Origin] | None = None
    notes: wire.Notes | None = None
    mirror: wire.MirrorId | None = None
    take_over: bool = False


@dataclass(frozen=True)
class Upload:
    form: Form
    options: Options

    def bundle(self) -> Bundle:
        first, *others = self.form.files
        # A zip sent as raw bytes lacks the suffix, and a broken one lacks the magic number.
        if not others and (first.filename.lower().endswith(".zip") or self._starts(first, b"PK")):
            self.form.spool.seek(0)
            return read_zip(self.form.spool)
        return from_files([self._loose_file(part) for part in self.form.files])

    def _loose_file(self, part: FilePart) -> BundleFile:
        return BundleFile(
            path=part.filename,
            executable=self._starts(part, b"#!"),  # A form carries no file modes.
            size=part.size,
            opener=lambda: io.BufferedReader(_PartReader(self.form.spool, part)),
        )

    def _starts(self, part: FilePart, prefix: bytes) -> bool:
        return _PartReader(self.form.spool, part).read(len(prefix)) == prefix


class _PartReader(io.RawIOBase):
    """Reads one file out of the spool. It keeps its own position, so several can be open."""

    def __init__(self, spool: IO[bytes], part: FilePart) -> None:
        self._spool = spool
        self._position = part.offset
        self._end = part.offset + part.size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = min(len(buffer), self._end - self._position)
        self._spool.seek(self._position)
        data = self._spool.read(size)
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


async def _receive(
    request: Request, registry: ThisRegistry, caller: ThisCaller
) -> AsyncIterator[Upload]:
    await run_in_threadpool(ratelimit.count_upload, registry, caller)
    # Ignoring `?namespace=` would publish to readers whom the sender did not mean.
    if misplaced := sorted(Options.model_fields.keys() & request.query_params.keys()):
        problem = "send it as a field of the form (an SDK's extra_body), not in the query"
        raise RequestValidationError([{"loc": ("query", misplaced[0]), "msg": problem}])
    refusal = LimitError(
        f"the upload is larger than {limits.MAX_ARCHIVE_BYTES // limits.MB} MB",
        hint="Leave out what the skill does not need, or send loose files as one zip.",
    )
    with tempfile.TemporaryFile() as spool:
        form = await read_form(limit_body(request, MAX_BODY_BYTES, refusal), spool)
        try:
            options = Options.model_validate(form.fields)
        except ValidationError as error:
            faults = [{**fault, "loc": ("body", *fault["loc"])} for fault in error.errors()]
            raise RequestValidationError(faults) from error
        yield Upload(form, options)


ThisUpload = Annotated[Upload, Depends(_receive)]
