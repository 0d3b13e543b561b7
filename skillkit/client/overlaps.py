"""Asks a registry which of its skills do the same job as others."""

import logging
from collections.abc import Sequence

from skillkit import wire
from skillkit.client.registry import RegistryClient
from skillkit.client.replies import UnsupportedError, not_a_registry
from skillkit.errors import SkillkitError
from skillkit.search.overlap import MAX_DESCRIPTION_CHARS

logger = logging.getLogger(__name__)


def find_overlaps(
    client: RegistryClient, skills: Sequence[tuple[str, str, str]]
) -> list[list[str]]:
    """Return, for each namespace, name and description, the skills that do the same job.

    This is only advice, so a registry that is too old or that fails names none.
    """
    queries = [
        {"namespace": namespace, "name": name, "description": description[:MAX_DESCRIPTION_CHARS]}
        for namespace, name, description in skills
    ]
    found: list[list[str]] = []
    try:
        for start in range(0, len(queries), wire.MAX_OVERLAP_QUERIES):
            batch = queries[start : start + wire.MAX_OVERLAP_QUERIES]
            reply = client.call(wire.OverlapReply, "POST", "/v1/overlaps", json={"skills": batch})
            if len(reply.data) != len(batch):
                raise not_a_registry(client.url, "it did not answer for each skill once")
            found += reply.data
    except UnsupportedError:
        pass
    except SkillkitError as error:
        logger.warning("could not look for skills that do the same job: %s", error.message)
    return found + [[] for _ in queries[len(found) :]]
