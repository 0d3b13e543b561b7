"""Finds the part of a conversation that an endpoint refuses, so that the rest can go on.

Nothing says beforehand whether an endpoint can read an image, or reasoning that another one
wrote, and each words its refusal differently. So the request is tried without the suspects.
"""

import json
from collections.abc import Iterator, Sequence

from skillkit.model import items
from skillkit.model.failures import Fault
from skillkit.model.items import Item
from skillkit.model.portable import to_portable

REFUSED_IMAGE = (
    "[The model's endpoint refused this image, so you cannot see it. Say so, or find another way.]"
)
IMAGES_TRIED_SINGLY = 8

_BAD_REQUEST = (400, 413, 415, 422)
_ALL_REASONING = "all reasoning"
_ABOUT_IMAGES = r"image|multi-?modal|\bvision"
_ABOUT_REASONING = r"encrypted|reasoning|thinking|signature|item with id"

OmittedKeys = frozenset[str]
"""The addresses of images, the identities of reasoning and compactions, and the IDs of items."""


def without(omitted: OmittedKeys, item: Item) -> Item | None:
    """Return `item` as it is sent while `omitted` is left out."""
    if not omitted:
        return item
    if item["type"] == "reasoning" and not omitted.isdisjoint([_ALL_REASONING, _identity(item)]):
        return None
    if item["type"] == "compaction" and _identity(item) in omitted:
        return to_portable(item)
    if _is_tied_to_reasoning(item) and not omitted.isdisjoint([_ALL_REASONING, str(item["id"])]):
        item = {key: value for key, value in item.items() if key != "id"}
    if omitted.isdisjoint(_images(item)):
        return item
    note = {"type": "input_text", "text": REFUSED_IMAGE}
    parts = [note if part.get("image_url") in omitted else part for part in items.parts_of(item)]
    return item | {"content" if item["type"] == "message" else "output": parts}


class OmissionSearch:
    """The search for what to leave out of one request, beyond what is `known` already."""

    def __init__(self, conversation: Sequence[Item], known: OmittedKeys) -> None:
        self._conversation = conversation
        self._known = known
        self._has_met_transient_fault = False
        self._images: OmittedKeys = frozenset()
        self._image_choices = self._choose_images()

    @property
    def omitted(self) -> OmittedKeys:
        return self._known | self._images if self._images else self._known

    def widen(self, fault: Fault, *, is_transient: bool) -> str | None:
        """Leave out what `fault` may be about, and return what that is, if anything is left."""
        if fault.is_overflow or not fault.may_be_about_request:
            return None
        # Some servers refuse with a 500, which shows only when it comes again.
        if is_transient and not self._has_met_transient_fault:
            self._has_met_transient_fault = True
            return None
        is_bad_request = fault.status in _BAD_REQUEST
        if fault.mentions(_ABOUT_IMAGES) and (images := self._omit_images()):
            return images
        if (is_bad_request or fault.mentions(_ABOUT_REASONING)) and self._omit_reasoning():
            return "the earlier reasoning"
        # A compaction is the model's only memory, so it goes only on good evidence.
        if fault.mentions("encrypted|compaction") and self._omit(self._identities("compaction")):
            return "the compacted part"
        return self._omit_images() if is_bad_request else None

    def _omit_reasoning(self) -> bool:
        found = self._identities("reasoning")
        if found <= self._known or _ALL_REASONING in self._known:
            return False
        # If some is left out already, the endpoint refuses even what it has written since.
        return self._omit({_ALL_REASONING} if found & self._known else found)

    def _omit(self, found: set[str]) -> bool:
        if found <= self._known:
            return False
        # Given an item's ID, OpenAI demands the reasoning that came with it.
        ids = {str(item["id"]) for item in self._conversation if _is_tied_to_reasoning(item)}
        self._known |= found | ids
        return True

    def _identities(self, kind: str) -> set[str]:
        return {_identity(item) for item in self._conversation if item["type"] == kind}

    def _omit_images(self) -> str | None:
        if not (choice := next(self._image_choices, None)):
            return None
        self._images = choice
        return "an image" if len(choice) == 1 else "the images"

    def _choose_images(self) -> Iterator[OmittedKeys]:
        """Yield each of the newest images alone, and then all of them."""
        sent = (url for item in reversed(self._conversation) for url in _images(item))
        urls = [url for url in dict.fromkeys(sent) if url not in self._known]
        yield from (frozenset([url]) for url in urls[:IMAGES_TRIED_SINGLY])
        if len(urls) > 1:
            yield frozenset(urls)


def _is_tied_to_reasoning(item: Item) -> bool:
    return "id" in item and item["type"] in ("message", *items.CALLS)


def _identity(item: Item) -> str:
    return json.dumps(item, sort_keys=True)


def _images(item: Item) -> list[str]:
    urls = (part.get("image_url") for part in items.parts_of(item) if isinstance(part, dict))
    return [url for url in urls if isinstance(url, str)]
