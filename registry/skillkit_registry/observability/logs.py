"""The log: one JSON object a line, on stderr."""

import json
import logging
import re
from contextvars import ContextVar
from datetime import UTC, datetime

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

# We log no secret ourselves, but a library's error may quote an address or a header.
_SECRET = re.compile(
    r"(://[^\s:/@]*:)[^\s/]+(?=@)"
    r"|((?:password|signature|credential|token)=|bearer )[^\s&'\"]+",
    re.IGNORECASE,
)


def configure(level: str) -> None:
    """Libraries are heard only from `warning` up: below that, they log what they send."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    handler.setLevel(level.upper())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("skillkit_registry").setLevel(level.upper())
    logging.captureWarnings(True)


class JsonFormatter(logging.Formatter):
    """Pass further keys as `extra={"fields": {...}}`."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": _redact(record.getMessage()),
            "request_id": request_id.get(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["error"] = _redact(self.formatException(record.exc_info))
        return json.dumps({key: value for key, value in entry.items() if value is not None})


def _redact(text: str) -> str:
    return _SECRET.sub(r"\1\2***", text)
