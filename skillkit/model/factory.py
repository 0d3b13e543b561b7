"""Makes the client for an endpoint, whichever API it speaks."""

from skillkit.config import Endpoint
from skillkit.config.endpoints import ROUTES
from skillkit.errors import ConfigError
from skillkit.model.client import HttpModel
from skillkit.model.responses import ResponsesModel


def open_model(endpoint: Endpoint) -> HttpModel:
    """Return the model at `endpoint`. Use it in `async with`, which closes its connections."""
    # Imported here, so that a run loads only the API that it speaks.
    match endpoint.api:
        case "chat":
            from skillkit.model.chat import ChatModel

            return ChatModel.at(endpoint)
        case "messages":
            from skillkit.model.messages import MessagesModel

            return MessagesModel.at(endpoint)
        case "responses":
            return ResponsesModel.at(endpoint)
    raise ConfigError(f"there is no API {endpoint.api!r}", hint=f"Choose from {', '.join(ROUTES)}.")
