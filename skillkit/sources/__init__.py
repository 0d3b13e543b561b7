"""The one way to get a skill: parse a reference, fetch it into the cache, and pin what came.

To add a kind of source, implement `Ref` and `Source` in a module, and list it in `kinds.KINDS`.
"""

from skillkit.sources.cache import Cache
from skillkit.sources.fetcher import Fetcher
from skillkit.sources.kinds import parse_ref, path_ref
from skillkit.sources.protocol import FetchedSkill, Pin, Ref
from skillkit.sources.resolve.resolver import resolve

__all__ = ["Cache", "FetchedSkill", "Fetcher", "Pin", "Ref", "parse_ref", "path_ref", "resolve"]
