"""What the skill in a folder needs, as `skillkit.bundle.needs` finds it: cached, and declared."""

from skillkit.bundle.needs.model import Need, Needs
from skillkit.bundle.needs.specs import parse_requirement
from skillkit.environment.needs.cache import cached_needs, find_needs

__all__ = ["Need", "Needs", "cached_needs", "find_needs", "parse_requirement"]
