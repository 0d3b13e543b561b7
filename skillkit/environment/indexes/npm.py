"""Read npm's settings from its variables and from the user's and the global npmrc."""

import os
import re
import shutil
from base64 import b64decode
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from skillkit.environment.indexes.index import Index, basic, location, read_settings, split_login
from skillkit.errors import ConfigError

_VARIABLE = re.compile(r"(?<!\\)\$\{([^${}?]+)(\?)?\}")
_SETTING = re.compile(r"""\s*([^;#=\s][^=]*?)\s*=\s*(?:"(.*)"|'(.*)'|((?:\\.|[^;#])*))""")


@dataclass(frozen=True)
class NpmSettings:
    options: Mapping[str, str] = field(repr=False)

    @property
    def scopes(self) -> list[str]:
        """These scopes, such as `@corp`, have a registry of their own."""
        keys = (re.fullmatch(r"(@[\w.~-]+):registry", key) for key in self.options)
        return [key[1] for key in keys if key]

    def registry_url(self, scope: str = "") -> str | None:
        """Return the address set for `scope`, or for all packages. None means npm's default."""
        text = self.options.get(f"{scope}:registry") or self.options.get("registry")
        if not text:
            return None
        url = location(text, "npm's registry setting")
        if not url or url.startswith("file:"):
            raise ConfigError(
                "npm's registry setting is not a web address",
                hint="Correct it with `npm config set registry URL`.",
            )
        return url

    def registry(self, url: str) -> Index:
        """Return the registry at `url`, with the credentials and authority that are set for it."""
        url, login = split_login(url)
        return Index(
            url,
            self._authorization(url) or login,
            ca_file=self.options.get("cafile") or os.environ.get("NODE_EXTRA_CA_CERTS"),
            verify=self.options.get("strict-ssl") != "false",
        )

    def _authorization(self, url: str) -> str | None:
        """Find the credentials whose key, such as `//host/path/`, is the longest start of `url`."""
        parts = urlsplit(url)
        host = parts.netloc.lower().removesuffix(":443" if parts.scheme == "https" else ":80")
        key = f"//{host}{parts.path.rstrip('/')}/"
        while key != "//":
            token, encoded, username, password = (
                self.options.get(f"{key}:{name}")
                for name in ("_authToken", "_auth", "username", "_password")
            )
            if token or encoded:
                return f"Bearer {token}" if token else f"Basic {encoded}"
            if username and password:
                return basic(username, _decoded(password))
            key = re.sub(r"([^/]+|/)$", "", key)
        return None


def npm_settings() -> NpmSettings:
    variables = {
        _key(name[len("npm_config_") :]): _expanded(value)
        for name, value in os.environ.items()
        if name.lower().startswith("npm_config_") and value
    }
    npm, node = (shutil.which(program) for program in ("npm", "node"))
    builtin = _parse(Path(npm).resolve().parent.parent / "npmrc") if npm else {}
    user = _parse(Path((builtin | variables).get("userconfig") or Path.home() / ".npmrc"))
    known = builtin | user | variables
    prefix = known.get("prefix") or (Path(node).resolve().parent.parent if node else "/usr/local")
    system = _parse(Path(known.get("globalconfig") or Path(prefix, "etc/npmrc")))
    return NpmSettings(builtin | system | user | variables)


def _key(name: str) -> str:
    return name if name.startswith("//") else re.sub(r"(?!^)_", "-", name).lower()


def _parse(path: Path) -> dict[str, str]:
    """Read an npmrc. configparser would take an indented line as part of the line above."""
    lines = (_SETTING.match(line) for line in read_settings(path).splitlines())
    return {
        _expanded(line[1]): _expanded(line[2] or line[3] or _unescaped(line[4] or ""))
        for line in lines
        if line
    }


def _unescaped(text: str) -> str:
    return re.sub(r"\\([;#\\])", r"\1", text).strip()


def _expanded(text: str) -> str:
    """Fill in `~/` and `${NAME}`. An unset name stays as it is, unless it is written `${NAME?}`."""
    text = _VARIABLE.sub(lambda use: os.environ.get(use[1], "" if use[2] else use[0]), text)
    return str(Path.home() / text[2:]) if text.startswith("~/") else text


def _decoded(password: str) -> str:
    try:
        return os.fsdecode(b64decode(password + "=="))
    except ValueError:
        raise ConfigError(
            "a _password in npm's settings is not base64", hint="Run `npm login` again."
        ) from None
