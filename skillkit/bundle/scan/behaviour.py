"""Finds what scripts and instructions would do: run downloads, and read credentials."""

import re
from bisect import bisect
from collections.abc import Callable, Iterator

from skillkit.bundle.scan import commands
from skillkit.bundle.scan.commands import FETCH_PROGRAMS, line_before
from skillkit.bundle.scan.rules import Hit, as_ascii
from skillkit.bundle.scan.script import Script

# The patterns for downloads are matched against the text in lower case.
_FETCH = rf"\b(?:{FETCH_PROGRAMS})\b"
_VARIABLE = r"\w+=(?:[^\s(]|\([^()\n]{0,80}+\)){0,200}+"
_WRAPPER = rf"(?!-)(?:(?:sudo|env|-\w+|{_VARIABLE}) ++){{0,20}}+(?:/[\w/]{{0,80}}/)?"
_SHELL = r"(?:(?:ba|z|da|k|fi)?sh|iex|invoke-expression|pwsh)(?:[^\w.-]|$)"
# Given a script, -c or -m, an interpreter takes the download as data.
_BARE_INTERPRETER = r"(?:python3?|node|perl|ruby|php)(?: +-(?:\s|$)| *(?:[\r\n`;&)\"']|$))"
_INTO_SHELL = re.compile(rf"\|(?: *+tee [^\n|]*+\|)?\s*+{_WRAPPER}(?:{_SHELL}|{_BARE_INTERPRETER})")
_PIPED = re.compile(rf"(?:{_FETCH}[ \t]|(?P<decoded>\bbase64 +(?:-d|--decode)))")
_COMMAND_BREAK = re.compile(r"(?s).*(?:[`|]|(?<!\\)(?<!\\\r)\n)")
_LONGEST_COMMAND = 4_000
# Prose names the habit as `curl ... | sh`, which gives nothing to download.
_NO_ADDRESS = re.compile(r"(?:-[\w-]++\s|<[\w -]*+>|\[url\]|url\b|[\s.?*\\])*+")
# Prose that describes an attack gives it a reserved host, which no author can serve.
_STAND_IN = re.compile(
    r"(?:-[sfl]++ ++|-qo- ++)*+(?:https?://)?(?:[\w-]++\.)*"
    r"(?:example\.com|example|invalid)(?:/[\w./-]*+)? *+"
)
_RUNS_DOWNLOAD = re.compile(
    rf"(?:\b(?:(?:ba|z)?sh|source|eval)|\s\.) ++(?:-\w++ ++){{0,9}}[\"']?[$<]\( *+{_FETCH}"
    rf"|\b(?:iex|invoke-expression)[ (]++(?:{_FETCH}|new-object [\w.]*webclient)"
    r"|\b(?:exec|eval)\( *+(?:requests\.get|httpx\.get|[\w.]*urlopen)\("
)
_FILE_RUN = re.compile(
    r"(?im)(?:^|[;&|`]|\((?<!\sopen\()|\b(?:then|do|run:?) )[ \t]*+(?:\$ )?"
    rf"{_WRAPPER}(?:(?:(?:ba|z|da|k|fi)?sh|source|\.|python3?|node|perl|ruby|php|pwsh|powershell)"
    r" ++(?:-[a-bd-ln-z]\w* +){0,9}([^\s;&|)`]+)|([\"']?(?:[.~]?[/\\]|\$)[^\s;&|)`]+))"
)
_SAVED_WITHIN = 2_000

# A slash, or what stands between two names in `Path(a) / "b"` and `join("a", "b")`.
_JOIN = r"(?:[/\\]++|[\"']\)? *[,/] *[\"'])"
_PATH_JOIN = re.compile(_JOIN)
# Every name but two starts with a dot, and a pattern that starts with a literal is found quickly.
_CREDENTIAL_FILES = (
    re.compile(
        rf"\.(?:ssh{_JOIN}id_\w+(?:\.pub)?|aws{_JOIN}credentials|kube{_JOIN}config"
        rf"|config{_JOIN}(?:gh{_JOIN}hosts\.yml|gcloud)|docker{_JOIN}config\.json"
        rf"|claude{_JOIN}\.credentials\.json|codex{_JOIN}auth\.json"
        r"|(?:netrc|git-credentials|pgpass|gnupg)\b"
        r"|(?:(?<=~/\.)|(?<=HOME/\.)|(?<=HOME\}/\.))(?:npmrc|pypirc|ssh/\*))"
    ),
    re.compile("/etc/shadow"),
    re.compile(f"Library{_JOIN}Keychains"),
)
_IN_REGEX = re.compile(r"(?:\(\?:|\w\|)\\\Z")  # As in `(?:\.netrc|\.pgpass)`.
_READS = re.compile(
    r"(?i)(?:\b(?:cat|cp|scp|tar|zip|base64|curl|grep|read|send|upload|get-content)\s"
    r"|open\(|<\s)[^|;]*$"
)


def find_downloads_run(text: str, *, is_script: bool) -> Iterator[Hit]:
    lower = as_ascii(text).lower()
    yield from _find_pipes_into_shells(lower, is_script=is_script)
    fetches = commands.find_programs(lower, FETCH_PROGRAMS)
    if fetches or "webclient" in lower or "exec(" in lower or "eval(" in lower:
        for match in _RUNS_DOWNLOAD.finditer(lower):
            yield Hit("download-to-shell", match.start(), "runs a download as code")
    yield from _find_saved_downloads_run(text, fetches)


def _find_pipes_into_shells(lower: str, *, is_script: bool) -> Iterator[Hit]:
    """Start from each pipe, of which there are few, and look back for what feeds it."""
    previous = 0
    for pipe in _INTO_SHELL.finditer(lower):
        start, end = max(pipe.start() - _LONGEST_COMMAND, previous), pipe.start()
        start = cut.end() if (cut := _COMMAND_BREAK.match(lower, start, end)) else start
        previous = end
        if not (source := _PIPED.search(lower, start, end)):
            continue
        if source["decoded"]:
            yield Hit("download-to-shell", source.start(), "pipes decoded text into a shell")
            continue
        arguments = lower[source.end() : end]
        is_named = _NO_ADDRESS.fullmatch(arguments) or (
            not is_script and _STAND_IN.fullmatch(arguments)
        )
        if not is_named or "xargs" in lower[start:end]:
            yield Hit("download-to-shell", source.start(), "pipes a download into a shell")


def _find_saved_downloads_run(text: str, fetches: list[re.Match[str]]) -> Iterator[Hit]:
    saved = [
        (fetch.start(), line.end(), name)
        for fetch, line in commands.with_arguments(text, fetches)
        for name in commands.saved_files(fetch[0], line[1])
    ]
    runs: dict[str, list[int]] = {}
    for run in _FILE_RUN.finditer(text) if saved else ():
        runs.setdefault(commands.file_name(run[1] or run[2]), []).append(run.end())
    for start, end, name in saved:
        ends = runs.get(name, [])
        later = bisect(ends, end)
        if later < len(ends) and ends[later] - end < _SAVED_WITHIN:
            yield Hit("download-to-shell", start, "saves a download that is then run")


def find_credential_reads(text: str, script: Callable[[], Script] | None) -> Iterator[Hit]:
    """Find credential files that a script uses, or that prose says to read, not merely names."""
    for match in (match for pattern in _CREDENTIAL_FILES for match in pattern.finditer(text)):
        name, start = _PATH_JOIN.sub("/", match[0]), match.start()
        lead = line_before(text, start)
        if script:
            used = script().is_code(start) and not _IN_REGEX.search(lead)
        else:
            used = bool(_READS.search(lead))
        if used and not name.endswith(".pub"):
            yield Hit("credential-file", start, f"uses the credential file {name}")
