"""Finds the container in which a response's commands run."""

import hmac
import json
import secrets
from contextlib import suppress

from pydantic import SecretStr

from skillkit.gateway.callers import Caller
from skillkit.gateway.containers.pool import Containers
from skillkit.gateway.problems import Refusal
from skillkit.gateway.responses.request import AutoContainer

# A container's name is saved, so it must not let anyone test guesses at a secret. Secrets end
# with this process, and so can the key.
_KEY = secrets.token_bytes(32)


async def auto_container(
    containers: Containers, caller: Caller, wanted: AutoContainer, earlier: str | None
) -> str:
    """The `earlier` container if it is alive and was made as `wanted`, or else a new one."""
    name = _name_for(wanted)
    with suppress(Refusal):
        record = containers.get(caller, earlier or "")
        if record.status == "running" and record.name == name:
            return record.id
    return (await containers.create(caller, wanted, name=name)).id


def _name_for(wanted: AutoContainer) -> str:
    fields = wanted.model_dump(exclude_none=True)
    has_secrets = fields.get("network_policy", {}).get("domain_secrets")
    text = json.dumps(fields, default=SecretStr.get_secret_value)
    return f"auto-{hmac.digest(_KEY if has_secrets else b'', text.encode(), 'sha256')[:16].hex()}"
