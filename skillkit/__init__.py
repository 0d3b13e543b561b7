"""Validate, publish, load and run Agent Skills."""

__version__ = "0.1.0"
