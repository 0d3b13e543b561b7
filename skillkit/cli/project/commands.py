"""`skillkit add`, `remove`, `install` and `update`."""

from collections.abc import Callable, Sequence

import click

from skillkit.bundle.agents import TARGETS
from skillkit.cli import output
from skillkit.cli.options import combined
from skillkit.cli.project.report import require_consent, show_diffs, show_outcome
from skillkit.install.changes import Change
from skillkit.install.installation import InstallOptions, InstallResult
from skillkit.install.operations import Installer, installer
from skillkit.project import Project, any_project, require_project
from skillkit.project.targets import ALIASES, target_name

user_option = click.option(
    "--user", is_flag=True, help="Your own skills, for every project, in your home folder."
)
install_options = combined(
    user_option,
    click.option("--offline", is_flag=True, help="Use only the cache and local files."),
    click.option("--force", is_flag=True, help="Replace local edits and others' folders."),
    click.option("--yes", "-y", is_flag=True, help="Accept requests for more access."),
    click.option("--allow-unsafe", is_flag=True, help="Install even what `skillkit scan` rejects."),
    click.option("--dry-run", is_flag=True, help="Show how the lock would change; write nothing."),
    output.json_option,
)


@click.command()
@click.argument("refs", metavar="SKILL...", nargs=-1, required=True)
@click.option(
    "--target",
    "targets",
    multiple=True,
    metavar="AGENT",
    type=click.Choice([*TARGETS, *ALIASES], case_sensitive=False),
    help=f"Install for this agent, from now on: {', '.join(TARGETS)}. "
    "[default for a new project: agents and claude]",
)
@click.option(
    "--registry",
    metavar="URL",
    help="The registry for these skills. [default: the project's, or else your own]",
)
@install_options
def add(
    refs: Sequence[str], targets: Sequence[str], registry: str | None, user: bool, **flags: bool
) -> None:
    """Add skills to skills.toml, lock them and install them.

    \b
    A SKILL is one of:
      acme/report@^1.2                        a published skill
      acme/starter  'acme/*'                  a collection or a namespace, to follow
      https://host/team/repo.git@v1#report    a folder in a git repository
      https://host/#report                    a skill in a website's index
      ./skills/report  ./report.zip           a folder or a zip

    A folder, repository or index that holds several skills adds them all. New skills are scanned.

    \b
      skillkit add 'https://github.com/anthropics/skills#skills/xlsx'
    """
    names = list(map(target_name, targets))
    run(
        any_project(user=user),
        lambda each: each.add(refs, registry=registry, targets=names),
        **flags,
    )


@click.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@install_options
def remove(names: Sequence[str], user: bool, **flags: bool) -> None:
    """Take skills or collections out of the project, with those that only they required."""
    run(require_project(user=user), lambda each: each.remove(names), **flags)


@click.command()
@click.argument("refs", metavar="", nargs=-1)
@click.option("--frozen", is_flag=True, help="Install exactly what is locked, or fail.")
@install_options
def install(refs: Sequence[str], frozen: bool, user: bool, **flags: bool) -> None:
    """Install the skills in skills.lock.

    Entries of skills.toml that are new or changed are locked first, unless --frozen is given.
    So are the skills that a policy requires.
    """
    if refs:
        raise click.UsageError(f"To add a skill, run: skillkit add {output.printable(refs[0])}")
    project = any_project(user=user)
    if not project.manifest_file.exists() and not project.policy.required:
        project = require_project(user=user)
    run(project, lambda each: each.install(frozen=frozen), **flags)


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--stat", is_flag=True, help="Leave out the changed lines.")
@install_options
def update(names: Sequence[str], user: bool, **flags: bool) -> None:
    """Move skills to the newest versions that skills.toml allows, and show what changed.

    With no NAME, all are updated. A skill that asks for more access needs consent.
    """
    run(require_project(user=user), lambda each: each.update(names), **flags)


def run(
    project: Project,
    operation: Callable[[Installer], InstallResult],
    *,
    offline: bool,
    force: bool,
    yes: bool,
    allow_unsafe: bool,
    dry_run: bool,
    as_json: bool,
    stat: bool = True,
) -> None:
    def review(changes: Sequence[Change]) -> None:
        if not as_json:
            show_diffs(changes, stat=stat)
        if not (yes or dry_run):
            require_consent(changes)

    options = InstallOptions(
        review=review, offline=offline, force=force, dry_run=dry_run, allow_unsafe=allow_unsafe
    )
    with installer(project, options) as opened:
        outcome = operation(opened)
    show_outcome(outcome, as_json=as_json)
    if outcome.failures:
        raise click.exceptions.Exit(1)
