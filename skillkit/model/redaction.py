"""Keeps an endpoint's credentials out of its errors, since some quote the key that they refuse."""

from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote

from skillkit import http
from skillkit.config import Endpoint
from skillkit.errors import SkillkitError

# Anything shorter is a stand-in such as "ollama", which is also a word of the message.
SHORTEST_CREDENTIAL = 7
LONGEST_MESSAGE = 1000


class Redactor:
    def __init__(self, endpoint: Endpoint) -> None:
        url = http.parse_url(endpoint.base_url)
        named = [*url.params.items(), *endpoint.headers.items(), *endpoint.query.items()]
        # A version, such as Azure's "preview", is no secret and may be part of a model's name.
        values = (value for name, value in named if not name.lower().endswith("version"))
        sent = [endpoint.api_key or "", url.password, *values]
        words = {word for each in sent for word in each.split() if len(word) >= SHORTEST_CREDENTIAL}
        escaped = {quote(word, safe="") for word in words} | {w.replace("/", r"\/") for w in words}
        # The longest go first, in case one holds another.
        self._credentials = sorted(words | escaped, key=len, reverse=True)

    def redact(self, message: str) -> str:
        for credential in self._credentials:
            message = message.replace(credential, "[hidden]")
        if len(message) <= LONGEST_MESSAGE:
            return message
        return f"{message[:LONGEST_MESSAGE]}…"

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except SkillkitError as error:
            error.message = self.redact(error.message)
            error.args = (error.message,)
            raise
