"""Finds keys and tokens by their format. No message ever holds the value.

Each pattern starts with a literal, for which `re` searches quickly, and looks behind for the rest.
A repeat that may be followed by a failure is bounded, so that the time stays linear.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from skillkit.bundle.scan.placeholders import PLACEHOLDER, looks_random
from skillkit.bundle.scan.rules import Hit, as_ascii


class _Format(NamedTuple):
    """A kind of secret, whose value is the pattern's group, or else the whole match."""

    name: str
    pattern: re.Pattern[str]
    any_case: bool
    """If this is true, the pattern is matched against the text in lower case."""
    rule: str


def _formats(rule: str, *patterns: tuple[str, str], any_case: bool = False) -> tuple[_Format, ...]:
    return tuple(_Format(name, re.compile(source), any_case, rule) for name, source in patterns)


_CERTAIN = _formats(
    "secret",
    ("skillkit Token", r"skk_[\w-]{43}"),
    ("Anthropic Key", r"sk-ant-[a-z]{1,20}\d\d-([\w-]{40,})"),
    ("AWS Access Key", r"A(?<!\wA)(?:3T[A-Z0-9]|BIA|CCA|KIA|SIA)[0-9A-Z]{16}\b"),
    ("Azure Storage Account access key", r"AccountKey=([A-Za-z0-9+/=]{88})"),
    (
        "Discord Bot Token",
        r"\.(?=[\w-]{6}\.)(?:(?<=\b[MNO][\w-]{23}\.)|(?<=\b[MNO][\w-]{24}\.)"
        r"|(?<=\b[MNO][\w-]{25}\.))([\w-]{6}\.[\w-]{27})(?:\b|(?!\w))",
    ),
    ("GitHub Token", r"gh[pousr]_\w{36}"),
    ("GitHub Token", r"github_pat_(\w{70,})"),
    ("GitLab Token", r"gl(?:pat|dt|ft|soat|rt|cbt|imt|ptt|agent|oas)-([\w-]{20,})"),
    ("GitLab Token", r"GR1348941([\w-]{20,})"),
    ("Google Key", r"AIza(?<!\wAIza)[\w-]{35}"),
    ("Google Key", r"GOCSPX-([\w-]{28})"),
    ("Hugging Face Token", r"hf_(?<!\whf_)[A-Za-z0-9]{34}\b"),
    ("Mailchimp Access Key", r"-us(?<=\b([0-9a-z]{32})-us)[0-9]{1,2}\b"),
    ("npm Token", r"npm_(?<!\wnpm_)[A-Za-z0-9]{36}\b"),
    ("OpenAI Token", r"sk-(?:proj|svcacct|admin)-([\w-]{40,})"),
    ("OpenAI Token", r"sk-(?<!\wsk-)[A-Za-z0-9]{48}\b"),
    ("OpenAI Token", r"sk-[\w-]{20,200}T3BlbkFJ[A-Za-z0-9]{20}"),
    ("OpenRouter Key", r"sk-or-v1-([0-9a-f]{64})"),
    ("PyPI Token", r"pypi-AgE(?:IcHlwaS5vcmc|NdGVzdC5weXBpLm9yZw)([\w-]{70,})"),
    ("SendGrid API Key", r"SG\.[\w-]{22}\.[\w-]{43}"),
    ("Slack Token", r"xox[abposr]-(?:\d{1,20}-){1,8}[A-Za-z0-9]+"),
    ("Slack Token", r"xoxe(?:\.xox[bp])?-\d-([A-Za-z0-9]{100,})"),
    ("Slack Token", r"xapp-\d-[A-Z0-9]+-\d+-([a-z0-9]{32,})"),
    ("Slack Token", r"hooks\.slack\.com/services/T\w+/B\w+/(\w+)"),
    ("Square OAuth Secret", r"sq0csp-([\w\\-]{43})"),
    ("Stripe Access Key", r"sk_live_([0-9a-zA-Z]{24,})"),
    ("Stripe Access Key", r"rk_live_([0-9a-zA-Z]{24,})"),
    (
        "Telegram Bot Token",
        r":(?<=\d{8}:)(?:(?<!\w{11}:)|(?<=bot\d{8}:)|(?<=bot\d{9}:)|(?<=bot\d{10}:))"
        r"([\w-]{35})(?:\b|(?!\w))",
    ),
    # Documentation shows the header alone, so the key itself must follow.
    (
        "Private Key",
        r"BEGIN [A-Z0-9 ]{0,40}PRIVATE KEY(?:(?!--END )(?s:.)){0,200}?([A-Za-z0-9+/]{60,})",
    ),
    ("Private Key", r"PuTTY-User-Key-File-\d(?s:.){0,200}?([A-Za-z0-9+/]{60,})"),
) + _formats(
    "secret",
    ("AWS Secret Key", r"secret_?access_?key\W{1,8}?([a-z0-9/+]{40})(?![a-z0-9/+])"),
    (
        "AWS Access Key",
        r"""aws(?<!\waws).{0,20}?(?:key|pw|pass|token).{0,24}?['"]([0-9a-z/+]{40})['"]""",
    ),
    any_case=True,
)
# A JWT's header is no secret, and documentation often shows only that.
_ASSIGNED = r"""["']?\s?[:=]\s?["']?(?!eyjhbgcioi|eyj0exaioi)([\w+/-]{20,})"""
_UNCERTAIN = _formats(
    "possible-secret",
    # Sample tokens everywhere have the subject 1234567890.
    (
        "a signed token (JWT)",
        r"\.eyJ(?<=[\w-]{13}\.eyJ)(?!zdWIiOiIxMjM0NTY3ODkwI)[\w-]{10,}\.([\w-]{40,})",
    ),
    ("a password in a URL", r"://[\w.-]+:([\w!*+%~.-]{12,})@"),
) + _formats(
    "possible-secret",
    *(
        ("a password or key", name + _ASSIGNED)
        for name in ("api[_-]?key", "secret(?:_key)?", "token", "password")
    ),
    any_case=True,
)
_REST_OF_TOKEN = re.compile(r"[\w+/=-]*")
_SHORTEST_MATCH = 16


def find_secrets(text: str, *, certain_only: bool = False) -> Iterator[Hit]:
    for kind, start, _ in _matches(text, _CERTAIN if certain_only else _CERTAIN + _UNCERTAIN):
        verb = "holds a secret:" if kind.rule == "secret" else "may hold"
        yield Hit(kind.rule, start, f"{verb} {kind.name}")


def redact(text: str) -> str:
    """Return `text` with every secret in it replaced by a marker."""
    pieces, position = [], 0
    for start, end in sorted(span for _, *span in _matches(text, _CERTAIN + _UNCERTAIN)):
        if start >= position:
            pieces += [text[position:start], "[secret]"]
        rest = _REST_OF_TOKEN.match(text, max(end, position))
        position = rest.end() if rest else end
    return "".join([*pieces, text[position:]])


def _matches(text: str, formats: tuple[_Format, ...]) -> Iterator[tuple[_Format, int, int]]:
    """Yield the format and the span of each secret. The first format to match a value claims it."""
    if len(text) < _SHORTEST_MATCH:
        return
    text = as_ascii(text)
    lower, claimed = text.lower(), bytearray(len(text))
    for kind in formats:
        for match in kind.pattern.finditer(lower if kind.any_case else text):
            start, end = match.span(kind.pattern.groups)
            if claimed.find(1, start, end) < 0 and _is_real(kind, match, text[start:end]):
                claimed[start:end] = b"\1" * (end - start)
                yield kind, min(start, match.start()), end


def _is_real(kind: _Format, match: re.Match[str], value: str) -> bool:
    """Return whether a value is a secret. A word such as "example" beside one does not hide it."""
    if PLACEHOLDER.search(value):
        # It is a secret only if it has the format without that word.
        start, end = match.span(kind.pattern.groups)
        value = PLACEHOLDER.sub("", value)
        text, rest = match.string, value.lower() if kind.any_case else value
        if not kind.pattern.match(text[match.start() : start] + rest + text[end : match.end()]):
            return False
    return looks_random(value, has_known_format=kind.rule == "secret")
