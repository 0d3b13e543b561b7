"""Keep the start and the end of a text of any length, in bounded memory."""


class Excerpt:
    """An excerpt keeps at most `limit` characters of what is added, and marks the cut."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._head = self._tail = ""
        self.length = 0

    def add(self, text: str) -> None:
        self.length += len(text)
        room = self._limit - self._limit // 2 - len(self._head)
        self._head += text[:room]
        self._tail = _last(self._limit // 2, self._tail + text[room:])

    def within(self, limit: int, advice: str = "") -> str:
        """Return the excerpt cut to a lower limit, with `advice` in its marker."""
        limit = min(limit, self._limit)
        kept = self._head + self._tail
        if self.length <= limit:
            return kept
        head, tail = kept[: limit - limit // 2], _last(limit // 2, kept)
        marker = "; ".join(filter(None, [f"{self.length - limit} characters cut", advice]))
        return f"{head}\n[… {marker} …]\n{tail}"

    def __str__(self) -> str:
        return self.within(self._limit)


def _last(count: int, text: str) -> str:
    return text[max(0, len(text) - count) :]
