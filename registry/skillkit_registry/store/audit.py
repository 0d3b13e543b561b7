"""The log of every change."""

import time

from sqlalchemy import Connection, insert

from skillkit_registry.access import Caller
from skillkit_registry.store.schema import audit


def record(
    connection: Connection,
    caller: Caller,
    action: str,
    subject: str,
    *,
    namespace: str | None = None,
    detail: str = "",
) -> None:
    """Call it in the transaction that makes the change. `action` is like `version.yank`."""
    connection.execute(
        insert(audit).values(
            created_at=int(time.time()),
            actor=caller.name,
            action=action,
            subject=subject,
            namespace=namespace,
            detail=detail,
        )
    )
