"""Writes the log to stderr, as one JSON object a line."""

import json
import logging
import re
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from functools import lru_cache

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

# We log no secret ourselves, but a library's error may quote an address or a header.
_SECRET = re.compile(
    r"(://[^\s:/@]*:)[^\s/]+(?=@)"
    r"|((?:password|signature|credential|token)=|bearer )[^\s&'\"]+",
    re.IGNORECASE,
)


def configure(level: str) -> None:
    """Set up logging. Libraries stay at `warning`, because below that they log what they send."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    handler.setLevel(level.upper())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("skillkit_registry").setLevel(level.upper())
    logging.captureWarnings(True)


def write(level: str, message: str, fields: Mapping[str, object]) -> None:
    """Write a line directly. For a download, `logging` would take longer than the request."""
    with suppress(OSError):  # A full disk must not fail the request.
        sys.stderr.write(_line(level, message, fields) + "\n")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        error = _redact(self.formatException(record.exc_info)) if record.exc_info else None
        return _line(record.levelname.lower(), _redact(record.getMessage()), {"error": error})


def _line(level: str, message: str, fields: Mapping[str, object]) -> str:
    second, millisecond = divmod(time.time_ns() // 1_000_000, 1000)
    entry = {
        "time": f"{_date_and_time(second)}.{millisecond:03}+00:00",
        "level": level,
        "message": message,
        "request_id": request_id.get(),
        **fields,
    }
    return json.dumps({key: value for key, value in entry.items() if value is not None})


@lru_cache(maxsize=1)
def _date_and_time(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(second))


def _redact(text: str) -> str:
    return _SECRET.sub(r"\1\2***", text)
