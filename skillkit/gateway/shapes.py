"""What the requests and replies of every route have in common."""

import secrets
import time

from pydantic import BaseModel, ConfigDict


class Strict(BaseModel):
    """Part of a request. An unknown field is refused, and no error quotes what may be a secret."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)


class Deleted(BaseModel):
    id: str
    object: str
    deleted: bool = True


def new_id(prefix: str) -> str:
    """IDs sort by age, so one still marks a place in a list after its object is deleted."""
    return f"{prefix}{time.time_ns():016x}{secrets.token_hex(16)}"
