"""Find the packages and programs that a skill needs, without running any of its code."""

from skillkit.environment.needs.cache import cached_needs, find_needs
from skillkit.environment.needs.model import Need, Needs
from skillkit.environment.needs.specs import parse_requirement

__all__ = ["Need", "Needs", "cached_needs", "find_needs", "parse_requirement"]
