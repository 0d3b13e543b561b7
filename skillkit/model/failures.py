"""What an endpoint's refusals mean, and which of them are worth another try."""

import math
import random
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx

from skillkit.errors import ContextOverflowError, ModelError, SkillkitError
from skillkit.model.protocol import Usage

FIRST_WAIT = 0.5
LONGEST_BACKOFF = 30.0
LONGEST_WAIT = 120.0

NOT_A_RESPONSES_API = "Check that the base URL is a Responses API endpoint; most end in /v1."
NOTHING_RAN = "Nothing from that reply was run. Try again."

_PASSING_STATUSES = {408, 429, *range(500, 600)} - {501, 505}
_PASSING_CODES = {"server_error", "server_is_overloaded", "rate_limit_exceeded", "slow_down"}
_OVERFLOW_CODES = {"context_length_exceeded", "exceed_context_size_error"}
_OVERFLOW_TEXT = re.compile(
    r"(?:maximum|exceed|greater than|overflow).{0,60}context (?:length|size|window|limit)"
    r"|prompt is too long",
    re.IGNORECASE,
)
_WINDOW_TEXT = re.compile(r"context (?:length|size|window) (?:is |of |\()(?:only )?(\d{1,9})\b")
_WAIT_TEXT = re.compile(r"(?:try again in|retry after) (\d+(?:\.\d+)?) ?(ms|s)", re.IGNORECASE)


class PassingError(ModelError):
    """`error` may be gone on another try, for which the endpoint may have named a `wait`."""

    def __init__(self, error: SkillkitError, wait: float | None = None) -> None:
        super().__init__(error.message, hint=error.hint)
        self.error = error
        self.wait = wait

    def delay(self, attempt: int, retries: int) -> float:
        """Seconds until retry number `attempt`. Raises the error if there is to be none."""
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
    """The endpoint ended a reply early, for a `reason` such as "max_output_tokens"."""

    def __init__(self, reason: str | None, usage: Usage) -> None:
        super().__init__(
            f"the model's reply was cut short ({reason or 'no reason given'})",
            hint="Nothing from that reply was run. Try again, or ask for less at once.",
        )
        self.reason = reason
        self.usage = usage


@dataclass(frozen=True)
class Fault:
    """An error object, from any of the shapes that endpoints use."""

    message: str = ""
    codes: frozenset[str] = frozenset()
    parameter: str = ""
    window: int | None = None

    @classmethod
    def read(cls, body: object) -> "Fault":
        match body:
            case {"error": str(message)} | {"detail": str(message)}:
                return cls(message)
            case {"error": dict(fields)} | dict(fields):
                window = fields.get("n_ctx")
                return cls(
                    str(fields.get("message") or ""),
                    frozenset(str(fields.get(key)) for key in ("code", "type")),
                    str(fields.get("param") or ""),
                    window if isinstance(window, int) and window > 0 else None,
                )
        return cls()

    @classmethod
    def in_response(cls, response: httpx.Response) -> "Fault":
        with suppress(ValueError, RecursionError):
            if (fault := cls.read(response.json())).message:
                return fault
        return cls(" ".join(response.text[:300].split()) or response.reason_phrase)

    def as_error(
        self, message: str, *, hint: str, response: httpx.Response | None = None
    ) -> ModelError:
        """The error to raise. With no `response`, the fault came in the middle of a stream."""
        if self.codes & _OVERFLOW_CODES or _OVERFLOW_TEXT.search(self.message):
            said = _WINDOW_TEXT.search(self.message)
            return ContextOverflowError(
                message,
                hint="Give the model's true window with --context-window, or send less at once.",
                window=self.window or (int(said[1]) if said else None) or None,
            )
        error = ModelError(message, hint=hint, status=response.status_code if response else None)
        if not self._may_pass(response):
            return error
        wait = _asked_wait(response.headers) if response else None
        if wait is None and (said := _WAIT_TEXT.search(self.message)):
            wait = float(said[1]) / (1000 if said[2].lower() == "ms" else 1)
        error.retry_after = wait
        return PassingError(error, wait)

    def _may_pass(self, response: httpx.Response | None) -> bool:
        if "insufficient_quota" in self.codes:
            return False
        if response is None:
            return not self.codes.isdisjoint({*_PASSING_CODES, *map(str, _PASSING_STATUSES)})
        if advice := response.headers.get("x-should-retry"):
            return bool(advice == "true")
        return response.status_code in _PASSING_STATUSES


def malformed(what: str) -> ModelError:
    return ModelError(f"the model's endpoint sent {what}", hint=NOT_A_RESPONSES_API)


def _asked_wait(headers: httpx.Headers) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) / per_second):
                return max(seconds, 0)
    with suppress(KeyError, ValueError, TypeError, OverflowError):
        moment = parsedate_to_datetime(headers["retry-after"])
        return float(max((moment - datetime.now(UTC)).total_seconds(), 0))
    return None
