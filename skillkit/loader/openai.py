"""Loaded skills, in the forms that OpenAI's shell tool takes. The SDK is not needed for this."""

import base64
import io
import os
from collections.abc import Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING

from skillkit.bundle import write_zip
from skillkit.bundle.files.limits import MB
from skillkit.errors import LimitError
from skillkit.loader.skill import LoadedSkill
from skillkit.sources import Cache

if TYPE_CHECKING:
    from openai.types.responses import InlineSkillParam, LocalSkillParam

MAX_INLINE_BYTES = 50 * MB


def as_local_shell(
    skills: Sequence[LoadedSkill], root: str | os.PathLike[str] | None
) -> list["LocalSkillParam"]:
    return [
        {
            "name": skill.name,
            "description": skill.description,
            "path": (skill.folder if root is None else PurePath(root, skill.name)).as_posix(),
        }
        for skill in skills
    ]


def as_inline(skills: Sequence[LoadedSkill]) -> list["InlineSkillParam"]:
    entries: list[InlineSkillParam] = []
    total = 0
    for skill in skills:
        archive = _zip(skill)
        total += len(archive)
        if total > MAX_INLINE_BYTES:
            raise LimitError(
                f"with {skill.name}, the zips pass OpenAI's limit of {MAX_INLINE_BYTES // MB} MB",
                hint="Send fewer skills, or run them yourself with as_local_shell().",
            )
        data = base64.b64encode(archive).decode()
        entries.append(
            {
                "type": "inline",
                "name": skill.name,
                "description": skill.description,
                "source": {"type": "base64", "media_type": "application/zip", "data": data},
            }
        )
    return entries


def _zip(skill: LoadedSkill) -> bytes:
    bundle = Cache().require(skill.name, skill.digest)
    archive = io.BytesIO()
    write_zip(bundle, archive, folder=skill.name)
    return archive.getvalue()
