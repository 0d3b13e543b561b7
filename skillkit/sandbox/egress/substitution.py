"""Put secrets into a request in place of their placeholders, and redact them from its reply."""

import binascii
import html
import json
import os
import re
from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import quote, quote_plus

from skillkit.sandbox.egress.policy import Secret

_SHORTEST_BASE64 = 8  # A shorter run would turn up by chance.
# What the JSON encoders of Go, Gson and .NET escape by default, though JSON does not ask it.
_JSON_ESCAPES = (("<>&", "04x"), ("<>&='", "04x"), ("<>&+'`", "04X"))


class SecretSubstitution:
    """Swaps in the secrets of one request's host. It is false if the host has none."""

    def __init__(self, secrets: Sequence[Secret], placeholders: Mapping[str, str]) -> None:
        self._values = {placeholders[s.name].encode(): os.fsencode(s.value) for s in secrets}
        self._redactions = {
            spelling: placeholders[secret.name].encode()
            for secret in secrets
            for spelling in _encodings(secret.value)
        }

    def __bool__(self) -> bool:
        return bool(self._values)

    def into_target(self, target: bytes) -> bytes:
        for placeholder, value in self._values.items():
            target = target.replace(placeholder, quote(value, safe=":").encode())
        return target

    def into_header(self, header: bytes) -> bytes:
        scheme, _, token = header.partition(b" ")
        if scheme.lower() != b"basic":
            return self._into(header)
        try:
            credentials = b64decode(token.strip(), validate=True)
        except binascii.Error:  # The secret may be credentials that are already encoded.
            return self._into(header)
        if (real := self._into(credentials)) == credentials:
            return header
        self._redactions[b64encode(real)] = token
        return b"%s %s" % (scheme, b64encode(real))

    def redactor(self) -> "StreamRedactor":
        return StreamRedactor(self._redactions)

    def _into(self, text: bytes) -> bytes:
        for placeholder, value in self._values.items():
            text = text.replace(placeholder, value)
        return text


class StreamRedactor:
    """A redactor replaces one-line strings in a stream, even across the ends of its chunks."""

    def __init__(self, replacements: Mapping[bytes, bytes]) -> None:
        self._replacements = replacements
        longest_first = sorted(replacements, key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(re.escape, longest_first)))
        self._longest = max(map(len, replacements), default=0)
        self._held = b""

    def redact(self, whole: bytes) -> bytes:
        if not self._replacements:
            return whole
        return self._pattern.sub(lambda match: self._replacements[match[0]], whole)

    def feed(self, chunk: bytes) -> bytes:
        if not self._replacements:
            return chunk
        text = self._held + chunk
        # Holding back only what looks like a secret's start would confirm guesses at it, letter
        # by letter. Whole lines go at once, so event streams are not delayed.
        settled = max(len(text) - self._longest + 1, text.rfind(b"\n") + 1)
        pieces, position = [], 0
        for match in self._pattern.finditer(text):
            if match.start() >= settled:
                break
            pieces += [text[position : match.start()], self._replacements[match[0]]]
            position = match.end()
        end = max(position, settled)
        self._held = text[end:]
        return b"".join([*pieces, text[position:end]])

    def finish(self) -> bytes:
        held, self._held = self._held, b""
        return self.redact(held)


def _encodings(value: str) -> Iterator[bytes]:
    """Yield the encodings in which servers commonly echo a value."""
    raw = os.fsencode(value)
    in_json = json.dumps(value)[1:-1]
    in_urls = (quote(raw), quote(raw, safe=""), quote(raw, safe=":"), quote_plus(raw))
    texts = (value, in_json, in_json.replace("/", r"\/"), html.escape(value), *in_urls)
    yield from map(os.fsencode, texts)
    for characters, digits in _JSON_ESCAPES:
        escapes = {code: f"\\u{code:{digits}}" for code in map(ord, characters)}
        yield in_json.translate(escapes).encode()
    for offset in range(3):
        # The characters that depend on the value alone, when `offset` bytes come before it.
        start, end = (offset * 8 + 5) // 6, (offset + len(raw)) * 8 // 6
        if end - start >= _SHORTEST_BASE64:
            yield b64encode(bytes(offset) + raw)[start:end]
