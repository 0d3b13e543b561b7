"""`skillkit promote`, `yank` and `quarantine`."""

import click

from skillkit import wire
from skillkit.cli import output
from skillkit.cli.options import combined
from skillkit.cli.registry.options import client_options
from skillkit.cli.registry.wording import pin_with_label, states
from skillkit.client import lifecycle
from skillkit.client.registry import RegistryClient, connect
from skillkit.release.evaluations import finding_path

_mark_options = combined(
    click.argument("ref"),
    click.option(
        "--reason",
        metavar="TEXT",
        help="What is wrong, for its users to see. Needed unless --undo.",
    ),
    click.option("--undo", is_flag=True, help="Put the version back in use."),
    client_options,
)


@click.command()
@click.argument("ref")
@client_options
def promote(ref: str, registry: str | None, as_json: bool) -> None:
    """Make a version the default, or roll back to it.

    REF is a skill with a version, such as report@3, report@1.2.0 or report@latest.
    """
    if "@" not in ref:
        raise click.UsageError(f"say which version, as in {ref}@3 or {ref}@latest.")
    with connect(registry) as client:
        [version] = client.locate([ref])
        before = client.skill(version.skill_id).default_version
        [earlier] = client.locate([f"{version.skill_id}@{before}"])
        with finding_path(version):
            lifecycle.promote(client, version)
        done = "Already the default:" if before == version.version else "Promoted"
        report(client, done, version, as_json=as_json)
    if before != version.version and not states(earlier):  # Only one in use can be promoted.
        output.note(f"To go back: skillkit promote {earlier.pin}")


@click.command()
@_mark_options
def yank(ref: str, reason: str | None, undo: bool, registry: str | None, as_json: bool) -> None:
    """Hide a version from ranges and @latest. Exact pins still load, with a warning.

    REF is one version, such as report@3 or report@1.2.0. If it is the default, the default
    goes back to the one before it, but never to one that was rolled back.
    """
    _check_reason(reason, undo=undo)
    with connect(registry) as client:
        found = lifecycle.exact(client, ref)
        before = client.skill(found.skill_id).default_version
        version = lifecycle.mark(client, found, "yank", reason)
        done = "Restored" if undo else "Yanked"
        skill = report(client, done, version, default_before=before, as_json=as_json)
    _warn_of_replaced_reason(found.yanked, version.yanked)
    if not undo and version.served and skill.default_version == version.version:
        output.warn(
            "no earlier version can be the default, so it still loads by its bare name "
            "until you choose another:\n"
            f"  skillkit promote {skill.namespace}/{skill.name}@VERSION"
        )


@click.command()
@_mark_options
def quarantine(
    ref: str, reason: str | None, undo: bool, registry: str | None, as_json: bool
) -> None:
    """Block a version outright, exact pins included, or release it with --undo.

    REF is one version, such as report@3 or report@1.2.0. It takes an admin of the namespace.
    """
    _check_reason(reason, undo=undo)
    with connect(registry) as client:
        found = lifecycle.exact(client, ref)
        version = lifecycle.mark(client, found, "quarantine", reason)
        skill = report(client, "Released" if undo else "Quarantined", version, as_json=as_json)
    _warn_of_replaced_reason(found.quarantined, version.quarantined)
    if not undo:
        output.note(f"See who has it: skillkit usage {version.pin}")
    if not undo and skill.default_version == version.version:
        name = f"{skill.namespace}/{skill.name}"
        output.warn(
            f"it is the default, so {name} will not load until you choose another:\n"
            f"  skillkit promote {name}@VERSION"
        )


def report(
    client: RegistryClient,
    done: str,
    version: wire.Version,
    *,
    default_before: str | None = None,
    as_json: bool,
) -> wire.Skill:
    """Print what was done to `version` and where that leaves its skill. Return the skill."""
    skill = client.skill(version.skill_id)
    if as_json:
        output.print_json({"skill": skill.model_dump(), "version": version.model_dump()})
    elif version.review == "approved":
        default = f"The default is @{skill.default_version}"
        if default_before not in (None, skill.default_version):
            default += f" (moved from @{default_before})"
        output.result(f"{done} {pin_with_label(version)}. {default}.")
    else:
        output.result(f"{done} {pin_with_label(version)}.")
    return skill


def _warn_of_replaced_reason(old: str | None, new: str | None) -> None:
    if old and new and old != new:
        output.warn(f"your reason replaces the one that it had: {old}")


def _check_reason(reason: str | None, *, undo: bool) -> None:
    if undo == (reason is not None):
        raise click.UsageError("give either --reason TEXT or --undo.")
