"""Models: what the loop asks of one, a Responses API client, and a scripted stand-in."""

from skillkit.model import items
from skillkit.model.protocol import (
    Model,
    ReasoningDelta,
    Reply,
    Request,
    Retrying,
    TextDelta,
    Usage,
)
from skillkit.model.responses import ResponsesModel
from skillkit.model.scripted import ScriptedModel

__all__ = [
    "Model",
    "ReasoningDelta",
    "Reply",
    "Request",
    "ResponsesModel",
    "Retrying",
    "ScriptedModel",
    "TextDelta",
    "Usage",
    "items",
]
