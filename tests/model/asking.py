from skillkit.config import Endpoint
from skillkit.model import Request, items, open_model
from tests.support.endpoint import as_json


def request(*history, **fields):
    history = history or [items.user_message("hi")]
    return Request(
        **{"instructions": "Be brief.", "tools": [], "cache_key": "key"} | fields, input=history
    )


def model_at(server, **choices):
    return open_model(Endpoint(**{"model": "scripted", "base_url": server.url} | choices))


async def events_of(model, asked=None):
    return [streamed async for streamed in model.stream(asked or request())]


async def ask(server, asked=None, **choices):
    async with model_at(server, **choices) as model:
        return await events_of(model, asked)


def refusal(status, message="No.", headers=None, **fields):
    return as_json({"error": {"message": message, **fields}}, status, **(headers or {}))


def completed(**response):
    return {"type": "response.completed", "response": response}
