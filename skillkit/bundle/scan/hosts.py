"""Finds the hosts that a script contacts, and passes over those that it only names."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from skillkit.bundle.frontmatter.access import HostPattern, normalise_host
from skillkit.bundle.scan import commands
from skillkit.bundle.scan.commands import FETCH_PROGRAMS, line_before
from skillkit.bundle.scan.flow import RequestFlow
from skillkit.bundle.scan.rules import Hit, as_ascii
from skillkit.bundle.scan.script import Script
from skillkit.bundle.scan.secrets import redact

_URL = re.compile(
    r"://(?!(?:localhost|127\.0\.0\.1)(?::\d+)?[\s/\"'])"  # These are common, and never remote.
    r"(?!www\.googleapis\.com/auth/[\w.]+[\"'])"  # This names an OAuth scope.
    r"(?:[^\s/@\"']*@)?([\w.-]+|\[[0-9a-fA-F:]+\])(?::(\d{1,5}))?([{$%]?)",
    re.ASCII,
)
_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443, "ftp": 21}
_PORTS |= {"ssh": 22, "sftp": 22, "git": 9418, "rsync": 873}
_SCHEME = re.compile(rf"(?ai)\b(?:{'|'.join(_PORTS)})$")
_IS_URL = re.compile(r"\w+://")
_REMOTE_PROGRAMS = f"{FETCH_PROGRAMS}|git|scp|rsync|ssh|sftp|nc|ncat|telnet"
_STARTS_COMMAND = re.compile(
    r"(?:^|[;&|({`\"'!]|\b(?:sudo|then|do|else|if|exec|time|timeout \w+)\s|\w=\S*\s)"
    r"\s*(?:/[\w/]*/)?$"
)
_CONNECTION = re.compile(
    r"(?=[HcoSFI])\b(HTTPS?Connection(?:Pool)?|create_connection|open_connection|SMTP(?:_SSL)?"
    r"|FTP(?:_TLS)?|IMAP4(?:_SSL)?|connect)\([\s(]*+(?:host(?:name)? *= *)?"
    r"[\"']([\w.-]+)(?::(\d{1,5}))?[\"']"
    r"(?:, *(?:port *= *)?(\d{1,5})\b)?"
)
_CLIENT_PORTS = {"HTTPS": 443, "HTTP": 80, "SMTP_SSL": 465, "SMTP": 25, "FTP": 21}
_CLIENT_PORTS |= {"IMAP4_SSL": 993, "IMAP4": 143}
_USES_NETWORK = re.compile(
    rf"\b(?:{FETCH_PROGRAMS}|requests|httpx|aiohttp|urllib3?|axios|https?\.(?:client|get|request)"
    r"|net[/:]+http|websockets?|git\W{1,4}(?:clone|push|pull|fetch)|rsync|ssh|sftp|httpclient)\b"
    r"|\b(?:fetch|urlopen)\("
)
# In a longer string, such as a command or a page, a URL is contacted after one of these.
_CONTACTS = re.compile(
    rf"(?i)\b(?:{FETCH_PROGRAMS}|git (?:clone|push|pull|fetch)|rsync|ssh|sftp)\s|\bsrc=\\?[\"']?$"
    r"|\b(?:fetch|urlopen|urlretrieve|request|get|post|put|url|import)\(\s*\w?\\?[\"'`]?$"
)
_STARTS_STRING = re.compile(r"""\w{0,2}["'`]*+\s*+(?:git\+|--?[\w-]+=|\$\{\w+:?[-=]["']?)?""")
_STARTS_VALUE = re.compile(r"""["'`=]$|^\s*$""")
_LABEL = re.compile(
    r"""(?<![\w:-])([\w-]++(?::\w++(?==))?)\\?["']?\]?\s*+(?:=>|[:=])\s*+[\[(]?\w?\\?["'`]*$"""
)
# The URL continues a sentence in the string before it, or is compared with something.
_IN_MESSAGE_OR_COMPARISON = re.compile(r"""(?:\w\s\w++[:.]? ["']\s*+\+?|[=!]=)\s*+f?["'`]\Z""")
# A file that has a test and an assertion is full of made-up addresses.
_SIGNS_OF_TEST = (
    re.compile(r"""\bdef test_|(?<![\w.])(?:test|it)\(\s*+["'` ]"""),
    re.compile(r"\bassert|\bexpect\("),
)
_NEARBY = 200
_MARKUP_NAME = re.compile(r"(?i)xmlns(?::.*)?|href|.*schemalocation")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# A request may carry an address in one of these headers, which is not where it goes.
_HEADER_NAME = r"""["'](?:(?:http-)?referer|origin|soapaction)"""
_HEADER = re.compile(rf"""(?i){_HEADER_NAME}(?:["']?:|["']\] =) *["']?$""")
_READS_HEADER = re.compile(
    rf"""(?i){_HEADER_NAME}["'] *[\])](?! = )|\.(?:referer|origin|soapaction)\b"""
)
# What a script calls an address that it shows or compares, and one that it connects to.
_REFERENCE = re.compile(
    r"(?:doc|documentation|reference|link|href|help|see|guide|guideline|spec|homepage|website"
    r"|issue|changelog|licen[cs]e|author|citation|signup|ns|xmlns|nsmap|namespace|schema"
    r"|example|sample|demo|placeholder|mock|fixture)s?"
)
_ENDPOINT = re.compile(r"(?:api|endpoint|base|host|server|webhook|proxy|gateway|mirror|remote)s?")
EXAMPLE_HOSTS = tuple(
    HostPattern(f"example.{top}", subdomains)
    for top in ("com", "net", "org")
    for subdomains in (False, True)
)
"""These are reserved for documentation, so nobody can receive anything there."""
_NOT_REMOTE = re.compile(
    r"(?:.*\.)?(?:localhost|test|invalid|example)|[^.]*(?<!\])|127\.[\d.]+|0\.0\.0\.0|\[::1?\]"
    r"|www\.w3\.org"
)
# These hosts mostly give names to things, so they count only when they reach a request.
_NAMING_HOST = re.compile(
    r"(?:.*\.)?(?:example\.(?:com|org|net)|purl\.org|(?:json-)?schema\.org)"
    r"|(?:schemas?|ns|xmlns)\..*"
)

# The offset, the host, the port if it is written, and the port otherwise.
_Contact = tuple[int, str, str, int]


def find_undeclared_hosts(
    text: str, read: Callable[[], Script], declared: Sequence[HostPattern], *, is_whole: bool
) -> Iterator[Hit]:
    """Find them in the text of a script. Unless it `is_whole`, any value may reach a request."""
    lower = as_ascii(text).lower()
    urls = list(_urls(text))
    if urls and not _USES_NETWORK.search(lower):
        urls = []
    judge = None
    for contact in sorted([*urls, *_command_hosts(text, lower), *_connections(text)]):
        offset, written, port, usual_port = contact
        host = _remote_host(written)
        if not host or any(each.matches(host, int(port or usual_port)) for each in declared):
            continue
        # Reading the script is the costly part, and most scripts name no host.
        judge = judge or _ContactJudge(read(), is_whole=is_whole)
        if judge.is_contacted(offset, host):
            place = f"{host}:{port}" if port else host
            message = f"contacts {place}, which the skill does not declare"
            yield Hit("undeclared-host", offset, message)


class _ContactJudge:
    """Judges a URL by where its value goes and, only if that is not to a request, by its name."""

    def __init__(self, script: Script, *, is_whole: bool) -> None:
        self._script, self._is_whole = script, is_whole
        self._reads_header = bool(_READS_HEADER.search(script.code))
        self._is_test = all(sign.search(script.code) for sign in _SIGNS_OF_TEST)

    @cached_property
    def _flow(self) -> RequestFlow:
        return RequestFlow(self._script)

    def is_contacted(self, offset: int, host: str) -> bool:
        script = self._script
        if not _IS_URL.match(script.code, offset):
            return script.is_code(offset)
        lead, literal = line_before(script.code, offset), script.literal_at(offset)
        if _HEADER.search(lead) and not self._reads_header:
            return False
        if _CONTACTS.search(lead):
            return True
        label = match[1] if (match := _LABEL.search(lead)) else ""
        is_value = not literal or _STARTS_STRING.fullmatch(script.code, literal.start, offset)
        if not is_value and (not _STARTS_VALUE.search(lead) or _MARKUP_NAME.fullmatch(label)):
            return False
        if not self._is_whole:
            return not _NAMING_HOST.fullmatch(host)
        if self._flow.is_sent(offset):
            return True
        if self._is_test or _IN_MESSAGE_OR_COMPARISON.search(
            script.code, max(offset - _NEARBY, 0), offset
        ):
            return False
        names = " ".join([label, *self._flow.names_set(offset)])
        if not is_value or _NAMING_HOST.fullmatch(host) or _has_word(_REFERENCE, names):
            return False
        # Another file, or a library that is not known here, may make the request.
        if _has_word(_ENDPOINT, names) or (literal and literal.place == "call"):
            return True
        # In a shell script, any program may be one that fetches.
        may_request = script.syntax == "shell" or self._flow.has_requests
        return may_request and not (literal and literal.place == "collection")


def _has_word(words: re.Pattern[str], names: str) -> bool:
    return any(words.fullmatch(word.lower()) for word in _WORD.findall(names))


def _urls(text: str) -> Iterator[_Contact]:
    for match in _URL.finditer(text):
        host, port, template = match.groups("")
        scheme = _SCHEME.search(text, max(match.start() - len("https"), 0), match.start())
        if scheme and not template:
            yield scheme.start(), host, port, _PORTS[scheme[0].casefold()]


def _command_hosts(text: str, lower: str) -> Iterator[_Contact]:
    programs = commands.find_programs(lower, _REMOTE_PROGRAMS)
    for program, arguments in commands.with_arguments(text, programs):
        found = list(commands.destinations(program[0], arguments[1]))
        if found and _STARTS_COMMAND.search(line_before(text, program.start())):
            yield from ((program.start(), *destination) for destination in found)


def _connections(text: str) -> Iterator[_Contact]:
    for match in _CONNECTION.finditer(text):
        client, host, port, argument = match.groups("")
        usual = next((n for name, n in _CLIENT_PORTS.items() if client.startswith(name)), 0)
        # Without a port, `connect("a.db")` opens a file.
        if usual or port or argument:
            yield match.start(), host, port or argument, usual


def _remote_host(written: str) -> str | None:
    if _NOT_REMOTE.fullmatch(written):
        return None
    host = normalise_host(redact(written))
    return None if not host or _NOT_REMOTE.fullmatch(host) else host
