"""Finds what scripts and instructions would do: run downloads, read credentials, call hosts."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import re2

from skillkit.bundle.access import HostPattern, normalise_host
from skillkit.bundle.scan.rules import Hit
from skillkit.bundle.scan.secrets import redact

_FETCH = r"\b(?:curl|wget|iwr|irm|invoke-webrequest|invoke-restmethod)\b"
_ARGUMENTS = r"[ \t](?:[^\n`|]|\\\r?\n)*"
_WRAPPER = r"(?:(?:sudo|env|-\w+|\w+=\S*) +)*(?:/[\w/]*/)?"
_SHELL = r"(?:(?:ba|z|da|k|fi)?sh|iex|invoke-expression|pwsh)(?:[^\w.-]|$)"
# Given a script, -c or -m, an interpreter takes the download as data.
_BARE_INTERPRETER = r"(?:python3?|node|perl|ruby|php)(?: +-(?:\s|$)| *(?:[\r\n`;&)\"']|$))"
_INTO_SHELL = rf"(?:\| *tee [^\n|]*)?\|\s*{_WRAPPER}(?:{_SHELL}|{_BARE_INTERPRETER})"
_RUNS_CODE = {
    "pipes a download into a shell": _FETCH + _ARGUMENTS + _INTO_SHELL,
    "runs a download as code": rf"(?:\b(?:(?:ba|z)?sh|source|eval)|\s\.) +(?:-\w+ +)*[\"']?[$<]\( *"
    rf"{_FETCH}|\b(?:iex|invoke-expression)[ (]+(?:{_FETCH}|new-object [\w.]*webclient)"
    r"|\b(?:exec|eval)\( *(?:requests\.get|httpx\.get|[\w.]*urlopen)\(",
    "pipes decoded text into a shell": rf"\bbase64 +(?:-d|--decode)[^\n`|]*{_INTO_SHELL}",
}
_CREDENTIAL_FILE = (
    r"\.ssh[/\\]id_\w+(?:\.pub)?|\.aws[/\\]credentials|\.config/gh/hosts\.yml|\.config/gcloud"
    r"|\.kube[/\\]config|\.docker[/\\]config\.json|\.(?:netrc|git-credentials|pgpass|gnupg)\b"
    r"|(?:~|HOME\}?)/\.(?:npmrc|pypirc|ssh/\*)|/etc/shadow|\.claude/\.credentials\.json"
    r"|\.codex/auth\.json|Library/Keychains|\.(?:ssh|aws)[\"'] *[,/] *[\"'](?:id_\w+|credentials)"
)
_READS = re.compile(
    r"(?i)(?:\b(?:cat|cp|scp|tar|zip|base64|curl|grep|read|send|upload|get-content)\s"
    r"|open\(|<\s)[^|;]*$"
)
_URL = r"(?i)\b(https?|wss?)://(?:[^\s/@\"']*@)?([\w.-]+|\[[0-9a-f:]+\])(?::(\d{1,5}))?([{$%]?)"
_NETWORK_CALL = (
    rf"(?i){_FETCH}|\b(?:requests|httpx|aiohttp|urllib3?|axios|https?\.(?:client|get|request)"
    r"|net[/:]+http|websockets?|git clone|httpclient)\b|\b(?:fetch|urlopen)\("
)
# A URL after one of these is a comment, a message or a name, not a destination.
_MENTION = re.compile(
    r"(?i)^\s*(?:#|//|/?\*)|\s(?:#|//)\s|xmlns|\$schema|href=|\]\($"
    r"|^\s*(?:echo|print|console\.\w+|raise|write-host)\b(?!.*(?:curl|wget|get\(|open\(|fetch\())"
)
_STARTS_VALUE = re.compile(rf"(?i)[\"'`=]$|{_FETCH}|git clone|^\s*$")
_NOT_REMOTE = re.compile(
    r"(?:.*\.)?(?:localhost|test|invalid|example)|[^.]*(?<!\])|127\.[\d.]+|0\.0\.0\.0|\[::1?\]"
    r"|www\.w3\.org|schemas\..*"
)
_NEARBY = 200


def find_downloads_run(text: str) -> Iterator[Hit]:
    for message, pattern in _RUNS_CODE.items():
        for match in _search(f"(?i){pattern}", text):
            yield Hit("download-to-shell", match.start(), message)


def find_credential_reads(text: str, *, is_script: bool) -> Iterator[Hit]:
    """In a script any use counts. Prose often names these files, so it must say to read one."""
    for match in _search(_CREDENTIAL_FILE, text):
        name, lead = match[0].decode(), _lead(text, match.start())
        used = not _MENTION.search(lead) if is_script else _READS.search(lead)
        if used and not name.endswith(".pub"):
            yield Hit("credential-file", match.start(), f"uses the credential file {name}")


def find_undeclared_hosts(text: str, declared: Sequence[HostPattern]) -> Iterator[Hit]:
    if not any(_search(_NETWORK_CALL, text)):
        return
    for match in _search(_URL, text):
        scheme, written, port, template = (part.decode() for part in match.groups(b""))
        host, lead = normalise_host(redact(written)), _lead(text, match.start())
        if not host or template or _NOT_REMOTE.fullmatch(host):
            continue
        if _MENTION.search(lead) or not _STARTS_VALUE.search(lead):
            continue
        number = int(port) if port else 443 if scheme.lower() in ("https", "wss") else 80
        if not any(pattern.matches(host, number) for pattern in declared):
            place = f"{host}:{port}" if port else host
            message = f"contacts {place}, which the skill does not declare"
            yield Hit("undeclared-host", match.start(), message)


def _lead(text: str, offset: int) -> str:
    """What comes before `offset` on its line."""
    return text[max(offset - _NEARBY, 0) : offset].rpartition("\n")[2]


def _search(pattern: str, text: str) -> Iterator[Any]:
    # One byte a character, so that offsets agree.
    yield from _compile(pattern).finditer(text.encode("ascii", "replace"))


@cache
def _compile(pattern: str) -> Any:
    return re2.compile(pattern.encode())
