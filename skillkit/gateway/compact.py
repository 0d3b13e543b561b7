"""`POST /v1/responses/compact`."""

from skillkit.gateway.auth import guarded_router

router = guarded_router()
