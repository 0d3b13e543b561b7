"""Checks on requests, as an endpoint would make them."""

import json
import re

from skillkit.agent.compaction.summary import SUMMARY_REQUEST
from skillkit.model import items


def size(request):
    """Tokens, at four bytes each and a thousand for an image."""
    text = json.dumps([request.instructions, request.tools, request.input], ensure_ascii=False)
    text, images = re.subn(r"data:image/[^\"]*", "", text)
    return len(text.encode()) // 4 + 1000 * images


def asks_for_summary(request):
    return items.text_of(request.input[-1]).startswith(SUMMARY_REQUEST[:40])


def assert_paired(history):
    waiting = []
    for item in history:
        if item["type"] in items.CALLS:
            waiting.append(item["call_id"])
            assert isinstance(json.loads(item.get("arguments", "{}")), dict)
        elif item["type"] in items.OUTPUTS:
            waiting.remove(item["call_id"])
        elif item.get("role") == "user":
            assert not waiting
    assert not waiting
