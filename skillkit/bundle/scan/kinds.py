"""What kind of file this is, from its name and its first bytes."""

import re
from collections.abc import Iterator

from skillkit.bundle.scan.rules import Hit

_SCRIPT_NAME = re.compile(
    r"(?i).*\.(?:py|sh|bash|zsh|fish|[cm]?[jt]s|ps1|psm1|bat|cmd|rb|pl|php|lua|go|rs|r)"
)
_COMPILED = {
    "a Linux program": rb"\x7fELF",
    "a Windows program": rb"(?s)MZ.{0,62}\x00",
    "a macOS program": rb"\xfe\xed\xfa[\xce\xcf]|[\xce\xcf]\xfa\xed\xfe",
    "a macOS program or a Java class": rb"\xca\xfe\xba\xbe",
    "a WebAssembly module": rb"\x00asm",
}
_COMPRESSED = {
    "zip": rb"PK\x03\x04",
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9]1AY",
    "xz": rb"\xfd7zXZ",
    "Zstandard": rb"\x28\xb5\x2f\xfd",
    "7-Zip": rb"7z\xbc\xaf",
    "RAR": rb"Rar!\x1a",
    "PDF": rb"%PDF-",
}


def is_script(path: str, head: bytes) -> bool:
    return head.startswith(b"#!") or bool(_SCRIPT_NAME.fullmatch(path))


def find_opaque_content(head: bytes) -> Iterator[Hit]:
    for kind, magic in _COMPILED.items():
        if re.match(magic, head):
            yield Hit("executable", 0, f"is {kind}")
    for kind, magic in _COMPRESSED.items():
        if re.match(magic, head):
            yield Hit("unscanned", 0, f"is a {kind} file, and what it compresses was not scanned")
