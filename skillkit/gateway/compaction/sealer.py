"""Encrypts a shortened conversation as a `compaction` item that only this gateway can read.

The gateway stores no conversation, so the client carries it. docs/gateway.md gives the format.
"""

import base64
import json
import re
import secrets
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from skillkit.errors import SkillkitError
from skillkit.files import atomic_file
from skillkit.gateway.callers import Caller
from skillkit.gateway.problems import ApiError
from skillkit.gateway.shapes import new_id
from skillkit.model.items import Item

KEY_FILE = "compaction.key"
MAX_CONTENT_BYTES = 32 * 2**20

_FORMAT = "skillkit1."
_ANY_FORMAT = re.compile(r"skillkit\d+\.")
_KEY_BYTES = 32
_NONCE_BYTES = 12


@dataclass(frozen=True)
class Conversation:
    items: list[Item]
    container_id: str | None = None
    """The container in which commands ran. The calls that named it may have been summarised."""


class Sealer:
    def __init__(self, key: bytes) -> None:
        self._cipher = AESGCM(key)

    @classmethod
    def at(cls, data_dir: Path) -> Self:
        """Return a sealer with the key in `data_dir`, which is created on first use."""
        path = data_dir / KEY_FILE
        if not path.exists():
            data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
            # A key that another process has just made is kept.
            with suppress(FileExistsError), atomic_file(path, private=True, exclusive=True) as file:
                file.write(secrets.token_bytes(_KEY_BYTES))
        key = path.read_bytes()
        if len(key) != _KEY_BYTES:
            raise SkillkitError(
                f"{path} is damaged: it has {len(key)} bytes, and a key has {_KEY_BYTES}",
                hint="Restore it from a backup. Or delete it for a new key, which cannot read "
                "the compaction items that clients now hold.",
            )
        return cls(key)

    def seal(self, caller: Caller, items: Sequence[Item], container_id: str | None = None) -> Item:
        """Return a `compaction` item that stands for `items`. Only this caller can use it."""
        content = json.dumps({"items": items, "container_id": container_id}).encode()
        if len(content) > MAX_CONTENT_BYTES:
            raise ApiError(
                413,
                f"The conversation is over {MAX_CONTENT_BYTES // 2**20} MiB even when compacted. "
                "Upload large images and files to the container instead.",
                code="compaction_too_large",
                param="input",
            )
        nonce = secrets.token_bytes(_NONCE_BYTES)
        sealed = nonce + self._cipher.encrypt(
            nonce, zlib.compress(content), _associated_data(caller)
        )
        return {
            "type": "compaction",
            "id": new_id("cmp_"),
            "encrypted_content": _FORMAT + base64.urlsafe_b64encode(sealed).decode(),
        }

    def unseal(self, caller: Caller, items: Sequence[Item]) -> Conversation:
        """Replace the last `compaction` item, and all before it, with the items that it holds."""
        for index in reversed(range(len(items))):
            if items[index].get("type") == "compaction":
                content = json.loads(self._open(caller, items[index], f"input[{index}]"))
                return Conversation(
                    [*content["items"], *items[index + 1 :]], content["container_id"]
                )
        return Conversation(list(items))

    def _open(self, caller: Caller, item: Item, place: str) -> bytes:
        text = item.get("encrypted_content")
        if not (isinstance(text, str) and _ANY_FORMAT.match(text)):
            raise _unreadable(place, "was not made by a skillkit gateway")
        if not text.startswith(_FORMAT):
            raise _unreadable(place, "was made by a newer skillkit than this gateway's")
        try:
            sealed = base64.b64decode(text.removeprefix(_FORMAT), altchars="-_", validate=True)
            nonce, ciphertext = sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:]
            packed = self._cipher.decrypt(nonce, ciphertext, _associated_data(caller))
        except (ValueError, InvalidTag):
            raise _unreadable(
                place, "was altered, or was made for another caller or by another gateway"
            ) from None
        unpacker = zlib.decompressobj()
        content = unpacker.decompress(packed, MAX_CONTENT_BYTES + 1)
        if not unpacker.eof:
            raise _unreadable(place, f"holds over {MAX_CONTENT_BYTES // 2**20} MiB")
        return content


def _associated_data(caller: Caller) -> bytes:
    return f"{_FORMAT}{caller.id}".encode()


def _unreadable(place: str, cause: str) -> ApiError:
    return ApiError(
        400,
        f"The compaction item at {place} {cause}. Send the items that it replaced instead.",
        code="invalid_encrypted_content",
        param=f"{place}.encrypted_content",
    )
