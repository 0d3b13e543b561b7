"""Provides the model protocol, a client for each API, and a scripted stand-in."""

from skillkit.model import items as items
from skillkit.model.client import HttpModel as HttpModel
from skillkit.model.factory import open_model as open_model
from skillkit.model.protocol import Model as Model
from skillkit.model.protocol import ReasoningDelta as ReasoningDelta
from skillkit.model.protocol import Reply as Reply
from skillkit.model.protocol import Request as Request
from skillkit.model.protocol import Retrying as Retrying
from skillkit.model.protocol import TextDelta as TextDelta
from skillkit.model.protocol import Usage as Usage
from skillkit.model.responses import ResponsesModel as ResponsesModel
from skillkit.model.scripted import ScriptedModel as ScriptedModel
