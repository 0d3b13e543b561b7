"""Interprets an endpoint's refusals, says which are worth a retry, and redacts their text."""

import json
import math
import random
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from urllib.parse import quote

from skillkit import http
from skillkit.config import Endpoint
from skillkit.errors import ContextOverflowError, ModelError, SkillkitError
from skillkit.model.protocol import Usage

FIRST_WAIT = 0.5
LONGEST_BACKOFF = 30.0
LONGEST_WAIT = 120.0
# An error is cut shorter still when its secrets have been hidden, so this cut bares none.
LONGEST_QUOTE = 8000

WRONG_API = (
    "Check the base URL, which mostly ends in /v1, and that --api names what the server speaks: "
    "responses, chat or messages."
)
NOTHING_RAN = "Nothing from that reply was run. Try again."

_TRANSIENT_STATUSES = {408, 429, *range(500, 600)} - {501, 505}
_BUSY_CODE = re.compile(r"408|429|50[234]|529|rate_limit|too_many_requests|slow_down|overloaded")
_TRANSIENT_CODE = re.compile(rf"{_BUSY_CODE.pattern}|^server_")
_FINAL_CODE = re.compile(
    r"^4\d\d$|invalid|bad_?request|unsupported|image|policy|content_filter|safety|not_found"
    r"|authentication|permission|billing|usage_not_included",
    re.IGNORECASE,
)
_OVERFLOW_CODES = {"context_length_exceeded", "exceed_context_size_error"}
_OVERFLOW_TEXT = re.compile(
    r"(?:maximum|exceed|greater than|longer than|overflow).{0,60}"
    r"(?:context (?:length|size|window|limit)|max_model_len|model length)"
    r"|(?:prompt|input) is too long"
    r"|input token count.{0,30}exceeds"
    r"|maximum prompt length"
    r"|too many input tokens"
    r"|reduce the length of the messages"
    r"|`max_new_tokens` must be <=",
    re.IGNORECASE,
)
_WINDOW_TEXT = re.compile(
    r"(?:(?:context|prompt|model) (?:length|size|window) (?:is |of |\()(?:only )?"
    r"|max_model_len |tokens allowed \(|tokens > |must be <= |Max input tokens: )(\d{1,9})\b"
)
_WAIT_TEXT = re.compile(
    r"(?:try again in|retry (?:after|in)) (\d+(?:\.\d+)?) ?(ms|s)", re.IGNORECASE
)
# Anything shorter is a stand-in such as "ollama", which is also a word of the message.
SHORTEST_CREDENTIAL = 7
LONGEST_MESSAGE = 1000


class TransientError(ModelError):
    """`error` may be gone on another try. `wait` is the delay that the endpoint asked for."""

    def __init__(self, error: SkillkitError, wait: float | None = None) -> None:
        super().__init__(error.message, hint=error.hint)
        self.error = error
        self.wait = wait

    def delay(self, attempt: int, retries: int) -> float:
        """Return the seconds until retry number `attempt`, or raise the error if there is none."""
        if self.wait is not None and self.wait > LONGEST_WAIT:
            self.error.hint = f"It asks for a wait of {self.wait:,.0f} seconds. Try again then."
            raise self.error from None
        if attempt > retries:
            self.error.message += f" (tried {attempt} times)" if retries else ""
            raise self.error from None
        if self.wait is not None:
            return self.wait
        backoff = min(FIRST_WAIT * 2.0 ** min(attempt - 1, 16), LONGEST_BACKOFF)
        # Jitter keeps agents that failed together from coming back together.
        return backoff * random.uniform(0.75, 1)


class CutShortError(ModelError):
    """The endpoint ended a reply early, for a `reason` such as "max_output_tokens".

    `may_be_overflow` says that it ran out of tokens although the caller had set no limit.
    """

    def __init__(self, reason: str | None, usage: Usage) -> None:
        super().__init__(
            f"the model's reply was cut short ({reason or 'no reason given'})",
            hint="Nothing from that reply was run. Try again, ask for less at once, or raise the "
            "profile's max_output_tokens.",
        )
        self.reason = reason
        self.usage = usage
        self.may_be_overflow = False


@dataclass(frozen=True)
class Fault:
    """An error object, from any of the shapes that endpoints use."""

    message: str = ""
    codes: frozenset[str] = frozenset()
    parameter: str = ""
    window: int | None = None
    status: int | None = None
    """The HTTP status of a refusal. A fault in the middle of a stream has none."""

    @classmethod
    def read(cls, body: object, status: int | None = None) -> "Fault":
        match body:
            case [dict(first), *_]:  # Gemini puts its error in a list.
                return cls.read(first, status)
            case {"error": str(message)} | {"detail": str(message)}:
                return cls(message[:LONGEST_QUOTE], status=status)
            case {"error": dict(fields)} | dict(fields):
                message = str(fields.get("message") or "")
                match fields:
                    case {"metadata": {"raw": str(cause)}}:  # OpenRouter quotes its provider here.
                        message = f"{message}: {cause}"
                window = fields.get("n_ctx")
                return cls(
                    message[:LONGEST_QUOTE],
                    frozenset(str(fields[key]) for key in ("code", "type") if fields.get(key)),
                    str(fields.get("param") or ""),
                    window if isinstance(window, int) and window > 0 else None,
                    status,
                )
        return cls(status=status)

    @classmethod
    def in_refusal(cls, text: str, status: int) -> "Fault":
        with suppress(ValueError, RecursionError):
            if (fault := cls.read(json.loads(text), status)).message:
                return fault
        return cls(" ".join(text.split())[:LONGEST_QUOTE], status=status)

    @property
    def is_overflow(self) -> bool:
        return bool(self.codes & _OVERFLOW_CODES or _OVERFLOW_TEXT.search(self.message))

    @property
    def stated_window(self) -> int | None:
        said = _WINDOW_TEXT.search(self.message)
        return self.window or (int(said[1]) if said else None) or None

    @property
    def is_about_key(self) -> bool:
        return self.status == 401 or self.mentions("valid API key")  # Gemini answers 400.

    @property
    def may_be_about_request(self) -> bool:
        """This is False if the endpoint is busy or the account is at fault, whatever is said."""
        is_busy = any(map(_BUSY_CODE.search, [str(self.status), *self.codes]))
        is_unpaid = self.status in (402, 403) or self.mentions("credit|billing|quota")
        return not (is_busy or is_unpaid or self.is_about_key)

    def mentions(self, pattern: str) -> bool:
        said = " ".join([self.message, self.parameter, *self.codes])
        return bool(re.search(pattern, said, re.IGNORECASE))

    def as_error(self, message: str, *, hint: str, headers: Mapping[str, str]) -> ModelError:
        """Return the error to raise, which is a `TransientError` if another try may succeed."""
        if self.is_overflow:
            return ContextOverflowError(
                message,
                hint="Give the model's true window with --context-window, or send less at once.",
                window=self.stated_window,
            )
        error = ModelError(message, hint=hint, status=self.status)
        if not self._is_transient(headers):
            return error
        wait = _asked_wait(headers)
        if wait is None and (said := _WAIT_TEXT.search(self.message)):
            wait = float(said[1]) / (1000 if said[2].lower() == "ms" else 1)
        error.retry_after = wait
        return TransientError(error, wait)

    def _is_transient(self, headers: Mapping[str, str]) -> bool:
        if "insufficient_quota" in self.codes:
            return False
        if self.status is None:
            is_final = any(map(_FINAL_CODE.search, self.codes))
            return not is_final or any(map(_TRANSIENT_CODE.search, self.codes))
        if advice := headers.get("x-should-retry"):
            return advice == "true"
        return self.status in _TRANSIENT_STATUSES


class FaultError(Exception):
    """An endpoint reported `fault`. The client decides what follows, so no caller sees this."""

    def __init__(self, fault: Fault, headers: Mapping[str, str] | None = None) -> None:
        self.fault = fault
        self.headers = headers or {}


def malformed(what: str) -> ModelError:
    return ModelError(f"the model's endpoint sent {what[:LONGEST_QUOTE]}", hint=WRONG_API)


def _asked_wait(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) / per_second):
                return max(seconds, 0)
    with suppress(KeyError, ValueError, TypeError, OverflowError):
        moment = parsedate_to_datetime(headers["retry-after"])
        return float(max((moment - datetime.now(UTC)).total_seconds(), 0))
    return None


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
        self.credentials = sorted(words | escaped, key=len, reverse=True)

    def redact(self, message: str) -> str:
        for credential in self.credentials:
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
