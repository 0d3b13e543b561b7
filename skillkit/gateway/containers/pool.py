"""Every caller's containers: made, started on demand, and expired when idle."""

import asyncio
import heapq
import logging
import time
from collections import Counter
from collections.abc import AsyncIterator, Coroutine, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from typing import Self

from skillkit.agent.container import Container, ContainerOptions, open_container
from skillkit.gateway.callers import Caller
from skillkit.gateway.containers.request import (
    ContainerRequest,
    ExpiresAfter,
    check_domains,
    check_memory,
    memory_bytes,
    network_of,
)
from skillkit.gateway.containers.running import Running
from skillkit.gateway.containers.skills import keep_skills, open_skills
from skillkit.gateway.containers.store import ContainerRecord, Store
from skillkit.gateway.files.uploads import Uploads
from skillkit.gateway.files.workspace import DATA_FOLDER, ContainerFile, Files
from skillkit.gateway.problems import Refusal
from skillkit.gateway.settings import GatewaySettings
from skillkit.gateway.shapes import new_id
from skillkit.sandbox import Limits, Mount
from skillkit.sandbox.egress import NetworkPolicy, Secret
from skillkit.text import printable

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 10
EXPIRED_KEPT_SECONDS = 24 * 60 * 60
MOST_NEW_FILES = 100


@dataclass
class _Entry:
    record: ContainerRecord
    secrets: Sequence[Secret] = ()
    users: int = 0
    running: Running | None = None
    starting: asyncio.Lock = field(default_factory=asyncio.Lock)


class Containers:
    """Leaving the `async with` block stops every sandbox, and keeps the files."""

    def __init__(self, settings: GatewaySettings) -> None:
        self._settings = settings
        self._store = Store(settings.data_dir)
        self._entries: dict[str, _Entry] = {}
        self._being_made: Counter[str] = Counter()
        self._chores: set[asyncio.Task[None]] = set()
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        self._store.lock(self._stack)
        records = await asyncio.to_thread(self._store.load)
        self._entries = {record.id: _Entry(record) for record in records}
        for entry in self._entries.values():
            if entry.record.status == "expired":  # The last gateway may not have finished.
                self._in_background(self._clear(entry))
        self._stack.push_async_callback(self._stop_all)
        self._stack.callback(asyncio.create_task(self._sweep_forever()).cancel)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def create(
        self, caller: Caller, request: ContainerRequest, *, name: str = "auto"
    ) -> ContainerRecord:
        """Make a container's folder. Its sandbox starts when it is first used."""
        check_memory(request.memory_limit, self._settings.max_memory)
        network = network_of(request.network_policy, self._settings.allowed_domains)
        record = ContainerRecord(
            id=new_id("cntr_"),
            owner=caller.id,
            name=name,
            created_at=time.time(),
            last_active_at=time.time(),
            idle_minutes=(request.expires_after or ExpiresAfter()).minutes,
            memory_limit=request.memory_limit or "1g",
            allowed_domains=list(network.allowed),
            secret_names=[secret.name for secret in network.secrets],
        )
        with self._place_for(caller):
            filling = asyncio.create_task(asyncio.to_thread(self._fill, record, caller, request))
            try:
                await asyncio.shield(filling)
            except BaseException:
                self._in_background(self._abandon(record, filling))
                raise
            self._entries[record.id] = _Entry(record, network.secrets)
        return record

    def get(self, caller: Caller, container_id: str) -> ContainerRecord:
        return self._entry(caller, container_id).record

    def owned_by(self, caller: Caller) -> list[ContainerRecord]:
        own = [entry for entry in self._entries.values() if entry.record.owner == caller.id]
        return [self._checked(entry).record for entry in own]

    async def delete(self, caller: Caller, container_id: str) -> None:
        """Commands that are running in it are stopped."""
        await asyncio.shield(self._forget(self._entry(caller, container_id)))

    @asynccontextmanager
    async def use(self, caller: Caller, container_id: str) -> AsyncIterator[Container]:
        """The open container. It stays open afterwards, and so do its background processes."""
        with self._held(caller, container_id) as entry:
            async with entry.starting:
                if entry.running and not await entry.running.answers():
                    await entry.running.stop()
                    entry.running = None
                self._entry(caller, container_id)  # It may have been deleted during a wait.
                entry.running = entry.running or Running(self._open(entry))
                container = await entry.running.container()
            yield container

    @contextmanager
    def files(self, caller: Caller, container_id: str) -> Iterator[Files]:
        with self._held(caller, container_id):
            yield Files(self._store.folder(container_id))

    def uploads(self, caller: Caller) -> Uploads:
        return Uploads(self._settings.data_dir, caller.id)

    async def new_files(
        self, caller: Caller, container_id: str, since: float
    ) -> list[ContainerFile]:
        """The first files by path that commands wrote after `since`, a `time.time()`."""
        with self.files(caller, container_id) as files:
            made = (f for f in files if f.source == "assistant" and f.changed_ns >= since * 1e9)
            return await asyncio.to_thread(
                lambda: heapq.nsmallest(MOST_NEW_FILES, made, key=lambda file: file.path)
            )

    def sweep(self) -> None:
        for entry in list(self._entries.values()):
            if entry.users:
                self._touch(entry)  # So that a crash in a long run does not cost its files.
            elif time.time() > self._checked(entry).record.expires_at + EXPIRED_KEPT_SECONDS:
                self._forget(entry)

    def _entry(self, caller: Caller, container_id: str) -> _Entry:
        entry = self._entries.get(container_id)
        if entry is None or entry.record.owner != caller.id:
            message = f"There is no container {container_id[:100]!r}."
            raise Refusal(404, message, code="container_not_found", param="container_id")
        return self._checked(entry)

    def _checked(self, entry: _Entry) -> _Entry:
        """The entry, which is expired now if its time has come."""
        record = entry.record
        if record.status == "running" and not entry.users and time.time() >= record.expires_at:
            record.status, entry.secrets = "expired", ()
            self._save(record)
            self._in_background(self._clear(entry))
        return entry

    @contextmanager
    def _held(self, caller: Caller, container_id: str) -> Iterator[_Entry]:
        entry = self._entry(caller, container_id)
        if entry.record.status == "expired":
            message = (
                f"The container {container_id} expired after {entry.record.idle_minutes} idle "
                "minutes, and its files are gone. Create a new one."
            )
            raise Refusal(404, message, code="container_expired", param="container_id")
        entry.users += 1
        try:
            yield entry
        finally:
            entry.users -= 1
            self._touch(entry)

    def _touch(self, entry: _Entry) -> None:
        if entry.record.id in self._entries:
            entry.record.last_active_at = time.time()
            self._save(entry.record)

    def _save(self, record: ContainerRecord) -> None:
        """A full disk must not stop the downloads, deletions and expiry that would free it."""
        try:
            self._store.save(record)
        except OSError as error:
            logger.warning("could not save the record of %s: %s", record.id, error)

    @contextmanager
    def _place_for(self, caller: Caller) -> Iterator[None]:
        records = (self._checked(entry).record for entry in self._entries.values())
        taken = Counter(r.owner for r in records if r.status == "running") + self._being_made
        for who, count, most in (
            ("You have", taken[caller.id], self._settings.max_containers_per_caller),
            ("The gateway has", taken.total(), self._settings.max_containers),
        ):
            if count >= most:
                message = (
                    f"{who} reached the limit on containers, which is {most}. "
                    "Reuse or delete one, or wait until one expires."
                )
                raise Refusal(429, message, code="too_many_containers")
        self._being_made[caller.id] += 1
        try:
            yield
        finally:
            self._being_made -= Counter([caller.id])

    def _fill(self, record: ContainerRecord, caller: Caller, request: ContainerRequest) -> None:
        folder = self._store.folder(record.id)
        files = Files(folder)
        files.make()
        record.skills = keep_skills(
            request.skills or (),
            folder / "skills",
            registry=self._settings.registry,
            token=caller.registry_token,
        )
        self.uploads(caller).copy(request.file_ids or (), files)
        self._store.save(record)

    @asynccontextmanager
    async def _open(self, entry: _Entry) -> AsyncIterator[Container]:
        record, settings = entry.record, self._settings
        if record.secret_names and not entry.secrets:
            message = (
                f"The gateway has restarted, and the secrets of {record.id} are gone: "
                f"{', '.join(record.secret_names)}. Its files can still be downloaded. "
                "Create a new container to run commands."
            )
            raise Refusal(400, message, code="container_secrets_lost", param="container_id")
        check_domains(record.allowed_domains, settings.allowed_domains)  # It may have narrowed.
        folder = self._store.folder(record.id)
        workspace = Files(folder).workspace
        skills = await asyncio.to_thread(open_skills, record.skills, folder / "skills")
        options = ContainerOptions(
            backend=settings.backend,
            image=settings.image,
            mounts=[Mount(workspace, DATA_FOLDER, writable=True), *settings.mounts],
            limits=Limits(memory=min(memory_bytes(record.memory_limit), settings.max_memory)),
            network=NetworkPolicy(record.allowed_domains, entry.secrets),
            packages=settings.packages,
            install_deps=settings.install_deps,
            allow_packages=settings.allow_packages,
            host_paths=False,
            state=folder / "state",
        )
        async with open_container(skills, workspace, options) as container:
            for warning in container.warnings:
                logger.warning("%s: %s", record.id, printable(warning))
            yield container

    def _forget(self, entry: _Entry) -> asyncio.Task[None]:
        async def remove() -> None:
            await self._stop(entry)
            await asyncio.to_thread(self._store.remove, entry.record.id)

        del self._entries[entry.record.id]
        return self._in_background(remove())

    async def _clear(self, entry: _Entry) -> None:
        await self._stop(entry)
        entry.running = None
        await asyncio.to_thread(self._store.empty, entry.record.id)

    async def _abandon(self, record: ContainerRecord, filling: asyncio.Task[None]) -> None:
        await asyncio.gather(filling, return_exceptions=True)
        await asyncio.to_thread(self._store.remove, record.id)

    async def _stop(self, entry: _Entry) -> None:
        if entry.running:
            await entry.running.stop()

    async def _stop_all(self) -> None:
        await asyncio.gather(*map(self._stop, self._entries.values()), *self._chores)

    async def _sweep_forever(self) -> None:
        while True:
            self.sweep()
            await asyncio.sleep(SWEEP_SECONDS)

    def _in_background(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._chores.add(task)
        task.add_done_callback(self._chores.discard)
        return task
