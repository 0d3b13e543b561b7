"""A skill as a set of files: reading, validating, packing, naming and versioning it."""

from skillkit.lazy import import_on_use

__getattr__, __dir__, __all__ = import_on_use(__name__)
