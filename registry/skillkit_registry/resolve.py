"""Finds the version that a reference means."""

import re
from dataclasses import replace

from sqlalchemy import Connection

from skillkit import wire
from skillkit.bundle import Default, Label, Latest, Number, Range, Reference, parse_reference
from skillkit_registry.store import catalog


def resolve(connection: Connection, text: str) -> wire.Version:
    reference = parse_reference(text)
    skill = _skill(connection, reference)
    match reference.selector:
        case Default():
            return catalog.get_version(connection, skill, int(skill.default_version))
        case Latest():
            return catalog.get_version(connection, skill, int(skill.latest_version))
        case Number(number):
            return catalog.get_version(connection, skill, number)
        case Label(label):
            return catalog.get_labelled(connection, skill, label)
        case Range() as wanted:
            if best := wanted.best(catalog.list_labels(connection, skill)):
                return catalog.get_labelled(connection, skill, best)
            raise catalog.no_such_version(skill, str(wanted))


def numbered(connection: Connection, skill: wire.Skill, text: str) -> wire.Version:
    """A version as OpenAI's API names it: by number, or as `latest`."""
    number = skill.latest_version if text == "latest" else text
    if not re.fullmatch(r"[0-9]{1,10}", number):
        raise catalog.no_such_version(skill, text)
    return catalog.get_version(connection, skill, int(number))


def _skill(connection: Connection, reference: Reference) -> wire.Skill:
    if reference.name and (
        skill := catalog.find_skill(connection, reference.namespace, reference.name)
    ):
        return skill
    if reference.skill_id:
        return catalog.get_skill(connection, reference.skill_id)
    raise catalog.no_such_skill(str(replace(reference, selector=Default())))
