"""The routes for a load balancer and a monitor.

They need no token, which a lost database could not check, so they reveal no skill or user.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Literal

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel
from sqlalchemy import select

from skillkit_registry.observability.metrics import Metrics
from skillkit_registry.registry import Registry
from skillkit_registry.store.schema import users

logger = logging.getLogger(__name__)

PROBE_SECONDS = 3
FRESH_SECONDS = 1

State = Literal["ok", "unavailable"]


class Readiness(BaseModel):
    status: State
    database: State
    blobs: State


def router(registry: Registry, metrics: Metrics) -> APIRouter:
    routes = APIRouter()

    def query() -> None:
        with registry.database.read() as connection:
            connection.execute(select(users.c.pk).limit(1))

    probes = (Probe("database", query), Probe("blobs", registry.blobs.check))
    for probe in probes:
        metrics.storage_up.labels(probe.name).set(1)  # Opening the registry has just used both.

    @routes.get("/healthz")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @routes.get("/readyz", responses={503: {"model": Readiness}})
    async def readiness(response: Response) -> Readiness:
        database, blobs = states = await asyncio.gather(probes[0].state(), probes[1].state())
        for probe, state in zip(probes, states, strict=True):
            metrics.storage_up.labels(probe.name).set(state == "ok")
        ready = database == blobs == "ok"
        response.status_code = 200 if ready else 503
        return Readiness(status="ok" if ready else "unavailable", database=database, blobs=blobs)

    @routes.get("/metrics", response_class=Response)
    async def prometheus() -> Response:
        return Response(generate_latest(metrics.collectors), media_type=CONTENT_TYPE_LATEST)

    return routes


class Probe:
    """Runs one check at a time, however many ask, so that a store that hangs holds one thread."""

    def __init__(self, name: str, check: Callable[[], object]) -> None:
        self.name = name
        self._check = check
        self._outcome: asyncio.Future[State] | None = None
        self._started = 0.0

    async def state(self) -> State:
        stale = time.monotonic() - self._started > FRESH_SECONDS
        if self._outcome is None or (self._outcome.done() and stale):
            outcome: Future[State] = Future()
            self._outcome, self._started = asyncio.wrap_future(outcome), time.monotonic()
            # A pool's thread would queue behind uploads, and would hold up the exit.
            threading.Thread(target=lambda: outcome.set_result(self._run()), daemon=True).start()
        try:
            return await asyncio.wait_for(asyncio.shield(self._outcome), PROBE_SECONDS)
        except TimeoutError:
            logger.error("not ready: no answer from the %s in %d s", self.name, PROBE_SECONDS)
            return "unavailable"

    def _run(self) -> State:
        try:
            self._check()
        except Exception:
            logger.exception("not ready: cannot use the %s", self.name)
            return "unavailable"
        return "ok"
