"""Reads command lines for the hosts that they name without a URL, and the files that they save."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

FETCH_PROGRAMS = "curl|wget|iwr|irm|invoke-webrequest|invoke-restmethod"

_ARGUMENTS = re.compile(
    r"(?i)(?:\.exe)?(?:[ \t]|[\"'],)((?:[^\n`|;&)\\]{1,40}|\\\r?\n?|&(?<!&&)(?=\w)){1,50})"
)
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|[^\s"',\[\]])+""")
_HOST = r"(?P<host>(?:[\w-]+\.)+[a-zA-Z]{2,}|\d+(?:\.\d+){3})"
_WEB_ADDRESS = re.compile(rf"(?:[\w.:-]+@)?{_HOST}(?::(?P<port>\d{{1,5}}))?(?:[/?].*)?")
_LOGIN = re.compile(rf"(?:[^@/\s]+@)?{_HOST}")
_REMOTE_PATH = re.compile(rf"(?:[^@/\s]+@)?{_HOST}:(?!//).*")
# Any other option is taken to have a value, so that `-o out.zip` names no host.
_LONG_SWITCH = (
    r"--(?:silent|show-error|location|fail[\w-]*|insecure|verbose|head|include|compressed|quiet"
    r"|continue|spider|remote-name|url|uri|no-[\w-]+|[\w-]+=.*|)|-\w*[oO]-|-\w*\d|-X[A-Z]+"
)
_SWITCHES = {
    "curl": re.compile(rf"{_LONG_SWITCH}|-[sSLfkvIiOgGNJnq#]+"),
    "wget": re.compile(rf"{_LONG_SWITCH}|-[qcvNrkmpSnd]+"),
    "ssh": re.compile(r"-[46AaCfgKkMNnqTtVvXxYy]+|-[a-zA-Z].+"),
    "nc": re.compile(r"-[46dNnuvz]+|-\w*\d"),
    "powershell": re.compile(r"(?i)-(?:uri|useb\w*)"),
}
_FAMILIES = {"sftp": "ssh", "ncat": "nc", "telnet": "nc"}
_OUTPUT_OPTIONS = {
    "curl": re.compile(r"(?:-[sSLfkv#]*o|--output(?:=|$))(.*)"),
    "wget": re.compile(r"(?:-[qcvNn]*O|--output-document(?:=|$))(.*)"),
    "powershell": re.compile(r"(?i)-outfile()"),
}
_REDIRECTION = re.compile(r"1?>>?(.*)")
_KEEPS_NAME = re.compile(r"-[sSLfkvJ#]*O[sSLfkvJ#]*|--remote-name")
_is_port = re.compile(r"[0-9]{1,5}").fullmatch
_SSH_PORT, _HTTP_PORT = 22, 80
_NEARBY = 200

# A host, its port if that is written, and the port otherwise.
_Destination = tuple[str, str, int]


def find_programs(lower: str, names: str) -> list[re.Match[str]]:
    """Return each place where a text in lower case has one of the `names`, split by `|`."""
    # A search for each is several times quicker than one for all.
    patterns = (rf"{name}(?<!\w{name})\b" for name in names.split("|"))
    found = (match for pattern in patterns for match in re.finditer(pattern, lower))
    return sorted(found, key=lambda match: match.start())


def with_arguments(
    text: str, programs: Iterable[re.Match[str]]
) -> Iterator[tuple[re.Match[str], re.Match[str]]]:
    """Pair each program with its arguments, unless it is itself among those of the one before."""
    position = 0
    for program in programs:
        if program.start() >= position and (arguments := _ARGUMENTS.match(text, program.end())):
            position = arguments.end()
            yield program, arguments


def destinations(program: str, arguments: str) -> Iterator[_Destination]:
    if "." not in arguments:
        return
    words, family = _words(arguments), _family(program)
    if program in ("git", "scp", "rsync"):
        yield from _remote_paths(program, words)
    elif family in ("ssh", "nc"):
        yield from _logins(program, words)
    else:
        yield from _web_addresses(_operands(words, _SWITCHES[family]))


def _remote_paths(program: str, words: list[str]) -> Iterator[_Destination]:
    port = _option(words, "-P") if program == "scp" else ""
    for previous, word in pairwise(["", *words]):
        # To git, `a.py:12` may be a message or a file in a revision.
        is_place = program != "git" or "clone" in words or ("@" in word and previous != "-m")
        if is_place and (match := _REMOTE_PATH.fullmatch(word)):
            yield match["host"], port, _SSH_PORT


def _logins(program: str, words: list[str]) -> Iterator[_Destination]:
    family = _family(program)
    operands = _operands(words, _SWITCHES[family])
    if operands and (match := _LOGIN.fullmatch(operands[0].partition(":")[0])):
        if family == "nc":
            port = "".join(filter(_is_port, operands[1:2]))
        else:
            port = _option(words, "-P" if program == "sftp" else "-p")
        yield match["host"], port, _SSH_PORT


def _web_addresses(operands: list[str]) -> Iterator[_Destination]:
    for operand in operands:
        if match := _WEB_ADDRESS.fullmatch(operand):
            yield match["host"], match["port"] or "", _HTTP_PORT
        elif "://" not in operand:
            return  # The rest may be a sentence, or the value of an option.


def saved_files(program: str, arguments: str) -> set[str]:
    """Return the names, without their folders, under which a download is saved."""
    words, family = _words(arguments), _family(program)
    paths = [
        match[1] or following
        for word, following in pairwise([*words, ""])
        if (match := _OUTPUT_OPTIONS[family].fullmatch(word) or _REDIRECTION.fullmatch(word))
    ]
    if not paths and (family == "wget" or any(map(_KEEPS_NAME.fullmatch, words))):
        paths = [word.partition("?")[0] for word in words if "/" in word]
    return set(map(file_name, paths)) - {"", "-", "null"}


def file_name(path: str) -> str:
    return re.sub(r"[\"'{}]", "", path).replace("\\", "/").rpartition("/")[2]


def line_before(text: str, offset: int) -> str:
    return text[max(offset - _NEARBY, 0) : offset].rpartition("\n")[2]


def _family(program: str) -> str:
    return _FAMILIES.get(program, program if program in _SWITCHES else "powershell")


def _words(arguments: str) -> list[str]:
    """Split a shell command, or a program's list of strings, into words."""
    words = _WORD.findall(arguments)
    return [word.replace('"', "").replace("'", "") for word in words if word != "\\"]


def _operands(words: list[str], switch: re.Pattern[str]) -> list[str]:
    return [
        word
        for previous, word in pairwise(["", *words])
        if not word.startswith("-") and (not previous.startswith("-") or switch.fullmatch(previous))
    ]


def _option(words: list[str], name: str) -> str:
    return next((value for word, value in pairwise(words) if word == name and _is_port(value)), "")
