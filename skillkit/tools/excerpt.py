"""Keeps the start and the end of text of any length, in bounded memory."""


class Excerpt:
    """At most `limit` characters of what is added, and a marker where the rest was."""

    def __init__(self, limit: int) -> None:
        self._tail_limit = limit // 2
        self._head_limit = limit - self._tail_limit
        self._head = self._tail = ""
        self.length = 0

    def add(self, text: str) -> None:
        self.length += len(text)
        room = self._head_limit - len(self._head)
        self._head += text[:room]
        tail = self._tail + text[room:]
        self._tail = tail[max(0, len(tail) - self._tail_limit) :]

    def __str__(self) -> str:
        cut = self.length - len(self._head) - len(self._tail)
        marker = f"\n[… {cut} characters cut …]\n" if cut else ""
        return self._head + marker + self._tail
