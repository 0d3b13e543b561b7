"""Keeps each container in a folder on disk, with its record, its skills and its workspace."""

import logging
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from skillkit.errors import ConfigError
from skillkit.files import locked, read_record, remove_untrusted, write_atomically
from skillkit.gateway.containers.request import MemoryLimit
from skillkit.gateway.containers.skills import KeptSkill

logger = logging.getLogger(__name__)

RECORD_FILE = "container.json"


class ContainerRecord(BaseModel):
    """The state that outlives the gateway's process. Of a secret, it has only the name."""

    format: Literal[1] = 1
    id: str
    owner: str
    name: str
    status: Literal["running", "expired"] = "running"
    created_at: float
    last_active_at: float
    idle_minutes: int
    memory_limit: MemoryLimit
    allowed_domains: list[str] = []
    secret_names: list[str] = []
    skills: list[KeptSkill] = []

    @property
    def expires_at(self) -> float:
        return self.last_active_at + 60 * self.idle_minutes


class ContainerStore:
    def __init__(self, data_dir: Path) -> None:
        self._root = data_dir.resolve() / "containers"

    def lock(self, stack: AsyncExitStack) -> None:
        """Keep out other gateways until `stack` closes, as they would expire containers in use."""
        try:
            self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
            stack.enter_context(locked(self._root, wait=False))
        except BlockingIOError as error:
            raise ConfigError(
                f"another gateway is using {self._root.parent}",
                hint="Stop it, or give this one a data folder of its own.",
            ) from error
        except OSError as error:
            raise ConfigError(
                f"cannot keep containers in {self._root}: {error.strerror}",
                hint="Choose a data folder that you can write to.",
            ) from error

    def folder(self, container_id: str) -> Path:
        return self._root / container_id

    def load(self) -> list[ContainerRecord]:
        """Return every record, and clear away what a crash left half made or half deleted."""
        records = []
        for folder in self._root.glob("cntr_*"):
            try:
                record = read_record(folder / RECORD_FILE, ContainerRecord, way_out="delete it")
                if record:
                    records.append(record)
                else:
                    _remove(folder)
            except (OSError, ConfigError):
                logger.warning("left %s alone: it is damaged, or from a newer skillkit", folder)
        return records

    def save(self, record: ContainerRecord) -> None:
        write_atomically(self.folder(record.id) / RECORD_FILE, record.model_dump_json().encode())

    def empty(self, container_id: str) -> None:
        """Remove all of a container but its record."""
        for path in self.folder(container_id).glob("*"):
            if path.name != RECORD_FILE:
                _remove(path)

    def remove(self, container_id: str) -> None:
        (self.folder(container_id) / RECORD_FILE).unlink(missing_ok=True)
        _remove(self.folder(container_id))


def _remove(path: Path) -> None:
    try:
        remove_untrusted(path)
    except (OSError, RecursionError):
        logger.warning("could not remove all of %s", path)
