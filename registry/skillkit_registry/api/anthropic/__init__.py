"""Anthropic's Skills API."""
