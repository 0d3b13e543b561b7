"""Models: what the loop asks of one, a client for each API, and a scripted stand-in."""

from skillkit.model import items
from skillkit.model.client import HttpModel
from skillkit.model.factory import open_model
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
    "HttpModel",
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
    "open_model",
]
