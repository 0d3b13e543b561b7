"""Finds what scripts and instructions would do: run downloads, read credentials, call hosts."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import re2

from skillkit.bundle.frontmatter.access import HostPattern, normalise_host
from skillkit.bundle.scan import commands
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
# A slash, or what stands between two names in `Path(a) / "b"` and `join("a", "b")`.
_JOIN = r"(?:[/\\]+|[\"']\)? *[,/] *[\"'])"
_PATH_JOIN = re.compile(_JOIN)
_CREDENTIAL_FILE = (
    rf"\.ssh{_JOIN}id_\w+(?:\.pub)?|\.aws{_JOIN}credentials|\.config{_JOIN}gh{_JOIN}hosts\.yml"
    rf"|\.config{_JOIN}gcloud|\.kube{_JOIN}config|\.docker{_JOIN}config\.json"
    r"|\.(?:netrc|git-credentials|pgpass|gnupg)\b|(?:~|HOME\}?)/\.(?:npmrc|pypirc|ssh/\*)"
    rf"|/etc/shadow|\.claude{_JOIN}\.credentials\.json|\.codex{_JOIN}auth\.json"
    rf"|Library{_JOIN}Keychains"
)
_READS = re.compile(
    r"(?i)(?:\b(?:cat|cp|scp|tar|zip|base64|curl|grep|read|send|upload|get-content)\s"
    r"|open\(|<\s)[^|;]*$"
)
_URL = re.compile(
    r"://(?!(?:localhost|127\.0\.0\.1)(?::\d+)?[\s/\"'])"  # These are common, and never remote.
    r"(?:[^\s/@\"']*@)?([\w.-]+|\[[0-9a-fA-F:]+\])(?::(\d{1,5}))?([{$%]?)",
    re.ASCII,
)
_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443, "ftp": 21}
_PORTS |= {"ssh": 22, "sftp": 22, "git": 9418, "rsync": 873}
_SCHEME = re.compile(rf"(?ai)\b(?:{'|'.join(_PORTS)})$")
_COMMAND_LINE = r"(?:[ \t]|[\"'],)((?:[^\n`|;&)\\]{1,40}|\\\r?\n?|&(?<!&&)(?=\w)){1,50})"
_DOWNLOAD = re.compile(rf"(?i)({_FETCH})(?:\.exe)?{_COMMAND_LINE}")
_REMOTE_PROGRAM = rf"{_FETCH}|\b(?:git|scp|rsync|ssh|sftp|nc|ncat|telnet)\b"
_REMOTE_COMMAND = re.compile(rf"(?i)({_REMOTE_PROGRAM})(?:\.exe)?{_COMMAND_LINE}")
_STARTS_COMMAND = re.compile(
    r"(?:^|[;&|({`\"'!]|\b(?:sudo|then|do|else|if|exec|time|timeout \w+)\s|\w=\S*\s)"
    r"\s*(?:/[\w/]*/)?$"
)
_CONNECTION = (
    r"\b(HTTPS?Connection(?:Pool)?|create_connection|open_connection|SMTP(?:_SSL)?|FTP(?:_TLS)?"
    r"|IMAP4(?:_SSL)?|connect)\([\s(]*(?:host(?:name)? *= *)?[\"']([\w.-]+)(?::(\d{1,5}))?[\"']"
    r"(?:, *(?:port *= *)?(\d{1,5})\b)?"
)
_CLIENT_PORTS = {"HTTPS": 443, "HTTP": 80, "SMTP_SSL": 465, "SMTP": 25, "FTP": 21}
_CLIENT_PORTS |= {"IMAP4_SSL": 993, "IMAP4": 143}
_FILE_RUN = (
    r"(?im)(?:^|[;&|(`]|\b(?:then|do|run:?) )[ \t]*(?:\$ )?"
    rf"{_WRAPPER}(?:(?:(?:ba|z|da|k|fi)?sh|source|\.|python3?|node|perl|ruby|php|pwsh|powershell)"
    r" +(?:-[a-bd-ln-z]\w* +)*([^\s;&|)`]+)|([\"']?(?:[.~]?[/\\]|\$)[^\s;&|)`]+))"
)
_SAVED_WITHIN = 2_000
_NETWORK_CALL = (
    rf"(?i){_FETCH}|\b(?:requests|httpx|aiohttp|urllib3?|axios|https?\.(?:client|get|request)"
    r"|net[/:]+http|websockets?|git (?:clone|push|pull|fetch)"
    r"|rsync|ssh|sftp|httpclient)\b|\b(?:fetch|urlopen)\("
)
# A URL after one of these is a comment, a message or a name, not a destination.
_MENTION = re.compile(
    r"(?i)^\s*(?:#|//|/?\*)|\s(?:#|//)\s|xmlns|\$schema|href=|\]\($"
    r"|^\s*(?:echo|print|console\.\w+|raise|write-host)\b(?!.*(?:curl|wget|get\(|open\(|fetch\())"
)
_STARTS_VALUE = re.compile(
    rf"(?i)[\"'`=]$|{_FETCH}"
    r"|git (?:clone|push|pull|fetch)|rsync |ssh |sftp |^\s*$"
)
_NOT_REMOTE = re.compile(
    r"(?:.*\.)?(?:localhost|test|invalid|example)|[^.]*(?<!\])|127\.[\d.]+|0\.0\.0\.0|\[::1?\]"
    r"|www\.w3\.org|schemas\..*"
)
_NEARBY = 200
_compile = cache(re2.compile)

# The offset, the host, the port if it is written, and the port otherwise.
_Contact = tuple[int, str, str, int]


def find_downloads_run(text: str) -> Iterator[Hit]:
    for message, pattern in _RUNS_CODE.items():
        for match in _search(f"(?i){pattern}", text):
            yield Hit("download-to-shell", match.start(), message)
    yield from _find_saved_downloads_run(text)


def _find_saved_downloads_run(text: str) -> Iterator[Hit]:
    if not any(_search(f"(?i){_FETCH}", text)):
        return
    runs: dict[str, list[int]] = {}
    for run in _search(_FILE_RUN, text):
        runs.setdefault(commands.file_name((run[1] or run[2]).decode()), []).append(run.end())
    for match in _DOWNLOAD.finditer(text) if runs else ():
        for name in commands.saved_files(match[1].lower(), match[2]) & runs.keys():
            later = bisect(runs[name], match.end())
            if later < len(runs[name]) and runs[name][later] - match.end() < _SAVED_WITHIN:
                yield Hit("download-to-shell", match.start(), "saves a download that is then run")


def find_credential_reads(text: str, *, is_script: bool) -> Iterator[Hit]:
    """Find credential files that a script uses, or that prose says to read, not merely names."""
    for match in _search(_CREDENTIAL_FILE, text):
        name, lead = _PATH_JOIN.sub("/", match[0].decode()), _line_before(text, match.start())
        used = not _MENTION.search(lead) if is_script else _READS.search(lead)
        if used and not name.endswith(".pub"):
            yield Hit("credential-file", match.start(), f"uses the credential file {name}")


def find_undeclared_hosts(text: str, declared: Sequence[HostPattern]) -> Iterator[Hit]:
    contacts = (*_urls(text), *_command_hosts(text), *_connections(text))
    for offset, written, port, usual_port in sorted(contacts):
        host = _remote_host(written)
        if not host or _MENTION.search(_line_before(text, offset)):
            continue
        if not any(pattern.matches(host, int(port or usual_port)) for pattern in declared):
            place = f"{host}:{port}" if port else host
            message = f"contacts {place}, which the skill does not declare"
            yield Hit("undeclared-host", offset, message)


def _urls(text: str) -> Iterator[_Contact]:
    if not any(_search(_NETWORK_CALL, text)):
        return
    for match in _URL.finditer(text):
        host, port, template = match.groups("")
        if template or _NOT_REMOTE.fullmatch(host):
            continue
        scheme = _SCHEME.search(text, max(match.start() - len("https"), 0), match.start())
        if scheme and _STARTS_VALUE.search(_line_before(text, scheme.start())):
            yield scheme.start(), host, port, _PORTS[scheme[0].casefold()]


def _command_hosts(text: str) -> Iterator[_Contact]:
    if "." not in text or not any(_search(f"(?i){_REMOTE_PROGRAM}", text)):
        return
    for match in _REMOTE_COMMAND.finditer(text):
        found = list(commands.destinations(match[1].lower(), match[2]))
        if found and _STARTS_COMMAND.search(_line_before(text, match.start())):
            yield from ((match.start(), *destination) for destination in found)


def _connections(text: str) -> Iterator[_Contact]:
    for match in _search(_CONNECTION, text):
        client, host, port, argument = (part.decode() for part in match.groups(b""))
        usual = next((n for name, n in _CLIENT_PORTS.items() if client.startswith(name)), 0)
        # Without a port, `connect("a.db")` opens a file.
        if usual or port or argument:
            yield match.start(), host, port or argument, usual


def _remote_host(written: str) -> str | None:
    if _NOT_REMOTE.fullmatch(written):
        return None
    host = normalise_host(redact(written))
    return None if not host or _NOT_REMOTE.fullmatch(host) else host


def _line_before(text: str, offset: int) -> str:
    return text[max(offset - _NEARBY, 0) : offset].rpartition("\n")[2]


def _search(pattern: str, text: str) -> Iterator[Any]:
    # One byte a character, so that offsets agree.
    yield from _compile(pattern.encode()).finditer(text.encode("ascii", "replace"))
