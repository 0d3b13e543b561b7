"""Finds the version that a skill's page is about: the default one, `@` or `?version=`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Response

from skillkit import wire
from skillkit.bundle import Bundle
from skillkit.wire.usage import Way
from skillkit_registry.archives import open_bundle
from skillkit_registry.resolve import locate
from skillkit_registry.store import catalog
from skillkit_registry.web.context import PageContext, ThisContext

SKILL_PATH = "/ui/skills/{namespace}/{name}"


@dataclass(frozen=True)
class VersionContext:
    """The context of a page about one version of a skill."""

    context: PageContext
    skill: wire.Skill
    version: wire.Version

    @contextmanager
    def open(self, version: wire.Version | None = None, way: Way = "view") -> Iterator[Bundle]:
        """Open the files of this version or of another, and record that the caller had them."""
        registry, caller = self.context.registry, self.context.caller
        with open_bundle(registry, caller, version := version or self.version) as bundle:
            yield bundle
        registry.usage.note(caller, version, way)

    def page(self, template: str, **values: Any) -> Response:
        return self.context.page(template, skill=self.skill, version=self.version, **values)


def find_version(
    context: ThisContext, namespace: str, name: str, version: str = "default"
) -> VersionContext:
    reference = f"{namespace}/{name}" if "@" in name else f"{namespace}/{name}@{version}"
    with context.registry.database.read() as connection:
        found = locate(connection, context.caller, reference)
        skill = catalog.get_skill(connection, context.caller, found.skill_id)
    return VersionContext(context, skill, found)


ThisVersion = Annotated[VersionContext, Depends(find_version)]
