"""Finds keys and tokens. No message ever holds the value.

The formats are those of detect-secrets, with newer ones added. Only its patterns are used: its
engine keeps global settings, asks providers whether a key is live and obeys inline comments.
They run on RE2, since several take quadratic time on a backtracking engine.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from itertools import pairwise
from typing import Any

import re2

from skillkit.bundle.scan.rules import Hit

# Plugin -> whether a match must stand alone, because its format has no telling prefix.
_PLUGINS = {
    "aws.AWSKeyDetector": True,
    "azure_storage_key.AzureStorageKeyDetector": False,
    "discord.DiscordBotTokenDetector": True,
    "github_token.GitHubTokenDetector": False,
    "gitlab_token.GitLabTokenDetector": False,
    "mailchimp.MailchimpDetector": True,
    "openai.OpenAIDetector": False,
    "pypi_token.PypiTokenDetector": False,
    "sendgrid.SendGridDetector": False,
    "slack.SlackDetector": False,
    "square_oauth.SquareOAuthDetector": False,
    "stripe.StripeDetector": False,
    "telegram_token.TelegramBotTokenDetector": True,
}
_NEWER = {
    "skillkit Token": r"skk_[\w-]{43}",
    "Anthropic Key": r"sk-ant-[a-z]+\d\d-[\w-]{40,}",
    "OpenAI Token": r"sk-(?:proj|svcacct|admin)-[\w-]{40,}|\bsk-[A-Za-z0-9]{48}\b",
    "OpenRouter Key": r"sk-or-v1-[0-9a-f]{64}",
    "GitHub Token": r"github_pat_\w{70,}",
    "AWS Secret Key": r"(?i)secret_?access_?key\W{1,8}?(?P<value>[a-z0-9/+]{40})(?:[^a-z0-9/+]|$)",
    "Slack Token": r"xapp-\d-[A-Z0-9]+-\d+-[a-z0-9]{32,}|xoxe(?:\.xox[bp])?-\d-[A-Za-z0-9]{100,}",
    "Google Key": r"\bAIza[\w-]{35}|GOCSPX-[\w-]{28}",
    "Hugging Face Token": r"\bhf_[A-Za-z0-9]{34}\b",
    "npm Token": r"\bnpm_[A-Za-z0-9]{36}\b",
    # Documentation shows the header alone, so the key itself must follow.
    "Private Key": r"(?:BEGIN [A-Z0-9 ]*PRIVATE KEY|PuTTY-User-Key-File-\d)(?s:.){0,200}?"
    r"(?P<value>[A-Za-z0-9+/]{60,})",
}
_UNCERTAIN = {
    "a signed token (JWT)": r"eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.(?P<value>[\w-]{40,})",
    "a password in a URL": r"://[\w.-]+:(?P<value>[\w!*+%~.-]{12,})@",
    "a password or key": r"(?i)(?:api[_-]?key|secret(?:_key)?|token|password)[\"']?\s?[:=]\s?[\"']?"
    r"(?P<value>[\w+/-]{20,})",
}
_PLACEHOLDER = re.compile(
    r"(?i)example|placeholder|redacted|changeme|x{6}|(?<![a-z0-9])(?:your|dummy|fake)[_-]"
)
# The signature of the sample at jwt.io, which documentation copies.
_SAMPLE_SIGNATURE = "SflKxwRJSMeKKF2QT4fwpMeJf36POk6yJV"
_REST_OF_TOKEN = re.compile(r"[\w+/=-]*")
_SHORTEST_SECRET = 20


@dataclass(frozen=True)
class _Format:
    rule: str
    name: str
    pattern: Any


def find_secrets(text: str) -> Iterator[Hit]:
    for kind, start, _ in _matches(text):
        verb = "holds a secret:" if kind.rule == "secret" else "may hold"
        yield Hit(kind.rule, start, f"{verb} {kind.name}")


def redact(text: str) -> str:
    """Return `text` with every secret in it replaced by a marker."""
    pieces, position = [], 0
    for start, end in sorted((start, end) for _, start, end in _matches(text)):
        if start >= position:
            pieces += [text[position:start], "[secret]"]
        rest = _REST_OF_TOKEN.match(text, max(end, position))
        position = rest.end() if rest else end
    return "".join([*pieces, text[position:]])


def _matches(text: str) -> Iterator[tuple[_Format, int, int]]:
    data = text.encode("ascii", "replace")  # One byte a character, so that offsets agree.
    formats, any_format = _formats()
    claimed = bytearray(len(data))
    for index in sorted(any_format.Match(data) or ()):
        kind = formats[index]
        group = next(iter(kind.pattern.groupindex.values()), 0)
        for match in kind.pattern.finditer(data):
            start, end = match.span(group)
            if claimed.find(1, start, end) < 0 and _is_real(kind, match[group].decode()):
                claimed[start:end] = b"\1" * (end - start)
                yield kind, match.start(), end


def _is_real(kind: _Format, value: str) -> bool:
    if _PLACEHOLDER.search(value) or value.startswith(_SAMPLE_SIGNATURE):
        return False
    # People fill a placeholder with repeats and runs, such as 0000 or abcd1234.
    jumps = sum(abs(a - b) > 1 for a, b in pairwise(value.lower().encode()))
    if kind.rule == "secret":
        return len(value) >= _SHORTEST_SECRET and jumps > 0.35 * len(value)
    # Unlike names and phrases, random text keeps changing between digits and letters.
    changes = sum(a.isdigit() != b.isdigit() for a, b in pairwise(value))
    return changes >= 4 and jumps > 0.7 * len(value)


@cache
def _formats() -> tuple[list[_Format], Any]:
    """Return every format, the certain ones first, and a set that finds in one pass which occur."""
    sources = [
        *(("secret", name, source) for name, source in [*_NEWER.items(), *_library_patterns()]),
        *(("possible-secret", name, source) for name, source in _UNCERTAIN.items()),
    ]
    options = re2.Options()
    options.max_mem = 32 << 20
    any_format = re2.Set.SearchSet(options)
    for _, _, source in sources:
        any_format.Add(source.encode())
    any_format.Compile()
    formats = [_Format(rule, name, re2.compile(source.encode())) for rule, name, source in sources]
    return formats, any_format


def _library_patterns() -> Iterator[tuple[str, str]]:
    for plugin, stands_alone in _PLUGINS.items():
        module, _, name = plugin.partition(".")
        detector = getattr(import_module(f"detect_secrets.plugins.{module}"), name)
        for pattern in detector.denylist:
            # RE2 has no lookahead, and counts to 1,000.
            source = pattern.pattern.replace(r"(?!\w)", "").replace(",1024}", ",}")
            source = source.removeprefix("^").removesuffix("$")
            if stands_alone:
                source = rf"\b{source}(?:\b|\W|$)"
            yield detector.secret_type, f"(?i){source}" if pattern.flags & re.IGNORECASE else source
