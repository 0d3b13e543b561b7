"""Read uv's settings from its variables and from the user's and the system's uv.toml."""

import os
import re
import subprocess
import sys
import tomllib
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from urllib.parse import quote, urlsplit

from pydantic import BaseModel, ConfigDict, ValidationError
from uv import find_uv_bin

from skillkit.environment.indexes import index
from skillkit.environment.indexes.index import PythonSettings, is_true, location, read_settings
from skillkit.errors import ConfigError

_NAMED = re.compile(r"(?:([\w.-]+)=)?(.*)", re.DOTALL)


class _IndexEntry(BaseModel):
    url: str
    name: str | None = None
    default: bool = False
    explicit: bool = False
    format: str = "simple"


class _Table(BaseModel):
    """The top of a uv.toml, its [pip] table, or the variables for the same keys."""

    model_config = ConfigDict(alias_generator=lambda name: name.replace("_", "-"))

    index: list[_IndexEntry] = []
    index_url: str | None = None
    extra_index_url: list[str] = []
    find_links: list[str] = []
    no_index: bool | None = None
    allow_insecure_host: list[str] = []
    pip: "_Table | None" = None

    def entries(self) -> Iterator[_IndexEntry]:
        yield from self.index
        yield from (_IndexEntry(url=url) for url in self.extra_index_url)
        if self.index_url:
            yield _IndexEntry(url=self.index_url, default=True)
        yield from (_IndexEntry(url=url, format="flat") for url in self.find_links)


def own_settings() -> PythonSettings:
    tables = list(_tables())
    defaults: list[str] = []
    extras: list[str] = []
    flat: list[str] = []
    names: set[str | None] = set()
    for table, path in tables:
        for entry in table.entries():
            # An explicit index serves only the packages that a project pins to it.
            hidden = entry.explicit or (entry.name and entry.name in names)
            names.add(entry.name)
            source, base = (str(path), path.parent) if path else ("a UV_ variable", None)
            if not hidden and (url := location(entry.url, source, base=base)):
                kind = flat if entry.format == "flat" else defaults if entry.default else extras
                kind.append(_with_login(url, entry.name))
    # Any default index takes the place of uv's own, even one that is flat or explicit.
    replaced = any(entry.default for table, _ in tables for entry in table.index)
    no_index = next((table.no_index for table, _ in tables if table.no_index is not None), False)
    if replaced and not defaults and extras:
        defaults.append(extras.pop())
    return PythonSettings(
        default=next(iter(defaults), None),
        extras=tuple(extras),
        find_links=tuple(flat),
        no_index=no_index or (replaced and not defaults),
        insecure_hosts=tuple(host for table, _ in tables for host in table.allow_insecure_host),
    )


def default_index() -> str:
    """Return the index that uv uses when it is set to none."""
    if found := re.search(r"^--index-url (\S+)", _ask_uv().stdout, re.MULTILINE):
        return found[1]
    raise ConfigError(
        "uv did not say which package index is its default",
        hint="Install skillkit again, which brings its own uv.",
    )


def has_proxy_indexes() -> bool:
    """Return whether this uv can fetch from one address while it writes another in a lock file."""
    return "proxy-index" not in _ask_uv().stderr  # It warns of a feature that it does not know.


@cache
def _ask_uv() -> subprocess.CompletedProcess[str]:
    options = ["--emit-index-url", "--no-header", "--no-config", "--no-cache", "--offline"]
    options += ["--preview-features=proxy-index", f"--python={sys.executable}"]
    return subprocess.run(
        [find_uv_bin(), "pip", "compile", "-", *options],
        input="",
        env={name: value for name, value in os.environ.items() if not name.startswith("UV_")},
        cwd="/",
        capture_output=True,
        text=True,
        check=False,
    )


def _tables() -> Iterator[tuple[_Table, Path | None]]:
    """Yield each table of settings with its file, strongest first."""
    yield _variables(), None
    for path in _files():
        table = _parse(path)
        if table.pip:
            yield table.pip, path
        yield table, path


def _variables() -> _Table:
    def words(name: str, separator: str | None = None) -> list[str]:
        return [word for word in os.environ.get(name, "").split(separator) if word]

    return _Table.model_validate(
        {
            "index": [
                *_named(words("UV_DEFAULT_INDEX"), default=True),
                *_named(words("UV_INDEX"), default=False),
            ],
            "index-url": os.environ.get("UV_INDEX_URL"),
            "extra-index-url": words("UV_EXTRA_INDEX_URL"),
            "find-links": words("UV_FIND_LINKS", ","),
            "allow-insecure-host": words("UV_INSECURE_HOST"),
        }
    )


def _named(texts: Iterable[str], *, default: bool) -> Iterator[_IndexEntry]:
    """Read indexes that are written as `URL` or `NAME=URL`."""
    for match in filter(None, map(_NAMED.fullmatch, texts)):
        yield _IndexEntry(name=match[1], url=match[2], default=default)


def _files() -> list[Path]:
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        return [Path(chosen).absolute()]
    if is_true(os.environ.get("UV_NO_CONFIG")):
        return []
    system = [folder / "uv/uv.toml" for folder in (*index.system_config_folders(), Path("/etc"))]
    return [
        index.user_config_folder() / "uv/uv.toml",
        *[path for path in system if path.exists()][:1],
    ]


def _parse(path: Path) -> _Table:
    try:
        return _Table.model_validate(tomllib.loads(read_settings(path)))
    except tomllib.TOMLDecodeError as error:
        cause = str(error)
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    raise ConfigError(f"{path}: cannot read uv's settings: {cause}", hint="Correct the file.")


def _with_login(url: str, name: str | None) -> str:
    """Add the login that a named index has in UV_INDEX_NAME_USERNAME and _PASSWORD."""
    prefix = "UV_INDEX_" + re.sub(r"[^A-Z0-9]", "_", (name or "").upper())
    login = [os.environ.get(f"{prefix}_{part}", "") for part in ("USERNAME", "PASSWORD")]
    parts = urlsplit(url)
    if not (name and any(login) and parts.netloc):
        return url
    userinfo = ":".join(quote(os.fsencode(part), safe="") for part in login)
    return parts._replace(netloc=f"{userinfo}@{parts.netloc.rpartition('@')[2]}").geturl()
