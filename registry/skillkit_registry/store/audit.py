"""The log of every change."""

import re
import time

from sqlalchemy import Connection, false, insert, select

from skillkit import wire
from skillkit.server.paging import Paging
from skillkit_registry.access import Caller
from skillkit_registry.store.paging import read_page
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


def list_entries(
    connection: Connection, caller: Caller, paging: Paging, namespace: str | None = None
) -> wire.Page[wire.AuditEntry]:
    """A namespace's admins read its entries, and the registry's admins read all."""
    caller.require_user()
    shown = caller.holds("admin", audit.c.namespace)
    if namespace:
        caller.require("admin", namespace)
        shown = audit.c.namespace == namespace
    after = paging.after or ""
    cursor = audit.c.pk == int(after) if re.fullmatch("[0-9]{1,9}", after) else false()
    return read_page(
        connection,
        select(audit).where(shown),
        paging,
        keys=[audit.c.pk],
        cursor=cursor & shown,
        item=lambda row: wire.AuditEntry.model_validate({**row._asdict(), "id": str(row.pk)}),
    )
