"""Reads a skill from a request, in any of the forms that OpenAI's SDKs send."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import IO, Annotated

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, Json, ValidationError

from skillkit import wire
from skillkit.bundle import DEFAULT_NAMESPACE
from skillkit.bundle.files import limits
from skillkit.bundle.scan import Waiver
from skillkit.errors import LimitError
from skillkit.server.requests import limit_body
from skillkit_registry import ratelimit
from skillkit_registry.api.form import Form, read_form
from skillkit_registry.api.guard import ThisCaller, ThisRegistry
from skillkit_registry.intake.inspection import Inspection
from skillkit_registry.intake.workers import Workers

# A kilobyte a part is room for its boundary and headers.
MAX_BODY_BYTES = limits.MAX_ARCHIVE_BYTES + limits.MAX_FILES * limits.KB


_Results = Annotated[list[wire.NewEvaluation], Field(max_length=wire.MAX_EVALUATIONS)]


class Options(BaseModel):
    namespace: wire.Name = DEFAULT_NAMESPACE
    default: bool | None = None
    evaluation: Json[wire.NewEvaluation] | None = None
    evaluations: Json[_Results] | None = None
    origin: Json[wire.Origin] | None = None
    notes: wire.Notes | None = None
    mirror: wire.MirrorId | None = None
    take_over: bool = False


@dataclass(frozen=True)
class Upload:
    form: Form
    options: Options
    archive: IO[bytes]
    workers: Workers

    def inspect(self, waivers: Sequence[Waiver], *, trust_author: bool) -> Inspection:
        spool, parts = self.form.spool, self.form.files
        return self.workers.inspect(spool, parts, self.archive, waivers, trust_author=trust_author)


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
    workers: Workers = request.app.state.workers
    with workers.files() as (spool, archive):
        form = await read_form(limit_body(request, MAX_BODY_BYTES, refusal), spool)
        try:
            options = Options.model_validate(form.fields)
        except ValidationError as error:
            faults = [{**fault, "loc": ("body", *fault["loc"])} for fault in error.errors()]
            raise RequestValidationError(faults) from error
        yield Upload(form, options, archive, workers)


ThisUpload = Annotated[Upload, Depends(_receive)]
