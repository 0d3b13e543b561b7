"""Combine uv's and pip's settings into one list of Python indexes. Where both are set, uv wins."""

import netrc
import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from skillkit.environment.indexes.index import Index, PythonSettings, basic, split_login
from skillkit.environment.indexes.pip import pip_settings
from skillkit.environment.indexes.uv import default_index, own_settings


def python_indexes() -> list[Index]:
    """Return the indexes in the order in which to ask them, and then the lists of files."""
    uv = own_settings()
    pip = _adopted_from_pip(uv)
    ordered = []
    if not (uv.no_index or pip.no_index):
        ordered = [*uv.extras, *pip.extras, uv.default or pip.default or default_index()]
    insecure = (*uv.insecure_hosts, *pip.insecure_hosts)
    return [
        _index(url, flat=flat, ca_file=pip.ca_file, insecure_hosts=insecure)
        for flat, urls in [(False, ordered), (True, [*uv.find_links, *pip.find_links])]
        for url in dict.fromkeys(urls)
    ]


def uv_settings() -> dict[str, str]:
    """Return the variables to add to the environment so that uv uses the same indexes."""
    pip = _adopted_from_pip(own_settings())
    only_folders = pip.extras and all(url.startswith("file:") for url in pip.extras)
    variables = {
        # uv has no variable for no-index, but finds nothing in a folder that does not exist.
        "UV_DEFAULT_INDEX": "file:///nonexistent" if pip.no_index else pip.default,
        "UV_INDEX": " ".join(pip.extras),
        "UV_FIND_LINKS": ",".join(url.replace(",", "%2C") for url in pip.find_links),
        # A folder often holds a few versions of public packages, and pip looks beyond them.
        "UV_INDEX_STRATEGY": "unsafe-first-match" if only_folders else None,
        "UV_INSECURE_HOST": " ".join(pip.insecure_hosts),
        "SSL_CERT_FILE": pip.ca_file,
        "UV_SYSTEM_CERTS": "true",
    }
    return {name: value for name, value in variables.items() if value and not os.environ.get(name)}


def _adopted_from_pip(uv: PythonSettings) -> PythonSettings:
    """Return those of pip's settings that uv's leave open."""
    if uv.no_index:
        return PythonSettings()
    pip = pip_settings()
    no_index = pip.no_index and not (uv.default or uv.extras)
    default, extras = None, []
    if not (uv.default or no_index):
        default, extras = pip.default, [] if uv.extras else list(filter(_exists, pip.extras))
        # pip gives its indexes no order, so the public one may be listed among the extra ones.
        if public := [url for url in extras if url.startswith("https:") and _is_public(url)]:
            extras = [url for url in (*extras, default) if url and not _is_public(url)]
            default = public[0]
    return PythonSettings(
        default=default,
        extras=tuple(extras),
        find_links=() if uv.default or uv.find_links else tuple(filter(_exists, pip.find_links)),
        no_index=no_index,
        ca_file=pip.ca_file and os.path.expanduser(pip.ca_file),  # noqa: PTH111
        insecure_hosts=pip.insecure_hosts,
    )


def _is_public(url: str) -> bool:
    return urlsplit(url).hostname == urlsplit(default_index()).hostname


def _exists(url: str) -> bool:
    """Return False for a missing folder, which pip skips and at which uv would stop."""
    return not url.startswith("file:") or os.access(unquote(urlsplit(url).path), os.R_OK)


def _index(url: str, *, flat: bool, ca_file: str | None, insecure_hosts: Sequence[str]) -> Index:
    url, authorization = split_login(url)
    parts = urlsplit(url)
    names = {parts.hostname, parts.netloc.lower(), "*"}
    insecure = any(
        host.lower().rpartition("://")[2].rstrip("/") in names for host in insecure_hosts
    )
    authorization = authorization or _netrc_login(parts.hostname)
    return Index(url, authorization, ca_file=ca_file, verify=not insecure, flat=flat)


def _netrc_login(host: str | None) -> str | None:
    try:
        logins = netrc.netrc(os.environ.get("NETRC") or Path.home() / ".netrc")
    except (OSError, ValueError, netrc.NetrcParseError):  # pip and uv go on without it too.
        return None
    login = logins.authenticators(host) if host else None
    return basic(login[0], login[2]) if login else None
