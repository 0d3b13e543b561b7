"""Tells an admin that an upload will create a namespace, whose name may be a typing mistake."""

from contextlib import suppress

from skillkit.cli import output
from skillkit.client.accounts import Accounts
from skillkit.client.registry import RegistryClient
from skillkit.errors import NotFoundError, SkillkitError


def note_if_new(client: RegistryClient, namespace: str) -> None:
    with suppress(SkillkitError):  # The upload itself reports what is wrong.
        try:
            Accounts(client).namespace(namespace)
        except NotFoundError:
            if client.identity().admin:
                output.note(
                    f"There is no namespace {namespace} yet, so the first upload creates it, "
                    "private and without review."
                )
