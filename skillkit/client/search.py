"""Searching a registry."""

from collections.abc import Iterator

from skillkit import wire
from skillkit.client.registry import RegistryClient


def search_skills(
    client: RegistryClient, query: str, *, namespace: str | None = None
) -> Iterator[wire.Skill]:
    """The skills that have every word of `query`, best first. Pages are fetched as needed."""
    filters = {"namespace": namespace} if namespace else {}
    return client.pages(wire.Page[wire.Skill], "/v1/search", q=query, **filters)
