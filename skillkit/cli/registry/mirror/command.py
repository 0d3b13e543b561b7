"""`skillkit mirror`: bring a repository's skills into the registry, and keep them in step."""

from collections.abc import Iterable, Iterator

import click

from skillkit.cli import output
from skillkit.cli.options import check_namespace, repeated
from skillkit.cli.registry.mirror import view
from skillkit.cli.registry.new_namespace import note_if_new
from skillkit.cli.registry.options import client_options
from skillkit.client import mirrors
from skillkit.client.registry import RegistryClient, connect
from skillkit.errors import BadReferenceError, NotFoundError
from skillkit.mirror.report import SyncReport
from skillkit.mirror.rules import RuleChanges
from skillkit.mirror.sync import SyncOptions, sync
from skillkit.mirror.upstream import Upstream, source_text
from skillkit.sources import Fetcher

EXIT_SKIPPED = 3

_UPLOADS_PER_LINE = 50


@click.command()
@click.argument("source", required=False, type=click.Path(readable=False))
@click.option(
    "--namespace", metavar="NAME", callback=check_namespace, help="The namespace of the mirror."
)
@click.option("--all", "every", is_flag=True, help="Sync every mirror of the namespace.")
@click.option("--list", "only_list", is_flag=True, help="List the mirrors and their rules.")
@click.option("--forget", is_flag=True, help="Stop mirroring SOURCE. Its skills stay.")
@repeated("--exclude PATTERN", "exclude", "Leave out the skills of this name or folder.")
@repeated("--unexclude PATTERN", "unexclude", "Take an exclusion back.")
@repeated("--waive SKILL:RULE:FILE", "waive", "Accept a finding of the scan.")
@repeated("--unwaive SKILL:RULE:FILE", "unwaive", "Take a waiver back.")
@click.option("--reason", metavar="TEXT", help="Why the findings of --waive are harmless.")
@repeated("--take-over NAME", "take_over", "Replace a skill of this name from elsewhere.")
@click.option("--strict", is_flag=True, help=f"Exit with {EXIT_SKIPPED} if a skill is skipped.")
@click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
@client_options
def mirror(
    source: str | None,
    namespace: str | None,
    every: bool,
    only_list: bool,
    forget: bool,
    exclude: tuple[str, ...],
    unexclude: tuple[str, ...],
    waive: tuple[str, ...],
    unwaive: tuple[str, ...],
    reason: str | None,
    take_over: tuple[str, ...],
    strict: bool,
    dry_run: bool,
    registry: str | None,
    as_json: bool,
) -> None:
    """Bring a repository's skills into a namespace. Run it again to keep them in step.

    SOURCE is a git URL, a repository's page or a clone. Only what changed is uploaded, and a skill
    that upstream renamed or removed is marked as deprecated. A skill with an error is skipped, and
    does not stop the others. The registry keeps exclusions and waivers for later runs.

    \b
      skillkit mirror https://github.com/anthropics/skills --namespace anthropic
    """
    rules = RuleChanges(
        exclude=exclude, unexclude=unexclude, waive=waive, unwaive=unwaive, reason=reason
    )
    if [source is not None, every, only_list].count(True) != 1:
        raise click.UsageError("Give one of SOURCE, --all and --list.")
    if source is None and (forget or take_over or rules != RuleChanges()):
        raise click.UsageError("To change a mirror, give its SOURCE.")
    options = SyncOptions(rules=rules, take_over=take_over, dry_run=dry_run, on_upload=_progress)
    with connect(registry) as client:
        if only_list:
            view.print_mirrors(mirrors.list_mirrors(client, namespace), as_json=as_json)
        elif namespace is None:
            # Also for --all, which fetches what other publishers name with this user's sign-in.
            raise click.UsageError("Say which namespace, with --namespace NAME.")
        elif source is None:
            reports = _sync_all(client, namespace, options)
            _finish(reports, dry_run=dry_run, strict=strict, as_json=as_json)
        elif forget:
            _forget(client, source, namespace, dry_run=dry_run, as_json=as_json)
        else:
            fetcher = Fetcher()
            upstream = Upstream.locate(source, fetcher)
            note_if_new(client, namespace)
            report = sync(client, fetcher, upstream, namespace, options)
            _finish([report], dry_run=dry_run, strict=strict, as_json=as_json)


def _sync_all(client: RegistryClient, namespace: str, options: SyncOptions) -> Iterator[SyncReport]:
    if not (known := mirrors.list_mirrors(client, namespace)):
        raise NotFoundError(
            f"{namespace} has no mirrors, or this token cannot publish there",
            hint="Make one with: skillkit mirror SOURCE --namespace NAME",
        )
    for each in known:
        try:
            upstream = Upstream.of_mirror(each)
        except BadReferenceError as error:  # Another client wrote the record.
            yield SyncReport(each, error=str(error))
        else:  # A fetcher of its own, so that each download is deleted before the next.
            yield sync(client, Fetcher(), upstream, each.namespace, options)


def _finish(reports: Iterable[SyncReport], *, dry_run: bool, strict: bool, as_json: bool) -> None:
    done = []
    for report in reports:
        done.append(report)
        view.print_report(report, with_results=not as_json)
    if as_json:
        output.print_json({"dry_run": dry_run, "mirrors": list(map(view.as_json, done))})
    if dry_run:
        output.note("Dry run: nothing was changed.")
    if any(each.has_failed for each in done):
        raise click.exceptions.Exit(1)
    if strict and any(each.with_status("skipped") for each in done):
        raise click.exceptions.Exit(EXIT_SKIPPED)


def _forget(
    client: RegistryClient, source: str, namespace: str, *, dry_run: bool, as_json: bool
) -> None:
    known = mirrors.list_mirrors(client, namespace)
    if not (found := Upstream.locate(source, Fetcher()).mirror_among(known)):
        raise NotFoundError(
            f"{namespace} has no mirror of {source}", hint="List them with: skillkit mirror --list"
        )
    if not dry_run:
        mirrors.delete_mirror(client, found)
    if as_json:
        output.print_json({"dry_run": dry_run, "forgotten": found.model_dump()})
    else:
        verb = "Would forget" if dry_run else "Forgot"
        output.result(f"{verb} the mirror of {source_text(found)}. Its skills stay in {namespace}.")


def _progress(position: int, total: int) -> None:
    if position % _UPLOADS_PER_LINE == 1 and total > _UPLOADS_PER_LINE:
        output.note(f"[{position:,}/{total:,}] Uploading")
