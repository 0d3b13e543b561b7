"""`skillkit review`: the versions that wait for a second person."""

import click

from skillkit.cli import output
from skillkit.cli.options import namespace_filter
from skillkit.cli.registry.lifecycle import report
from skillkit.cli.registry.options import client_options
from skillkit.cli.registry.wording import format_time
from skillkit.client import lifecycle
from skillkit.client.registry import connect


@click.group()
def review() -> None:
    """List, approve or reject versions that wait for review.

    To see what one changes: skillkit diff team/report team/report@4
    """


@review.command("list")
@namespace_filter
@client_options
def list_pending(namespace: str | None, registry: str | None, as_json: bool) -> None:
    """List the versions that wait in your namespaces, oldest first."""
    with connect(registry) as client:
        pending = list(lifecycle.review_queue(client, namespace))
    if as_json:
        output.print_json({"versions": [version.model_dump() for version in pending]})
    elif pending:
        output.print_table(
            ["VERSION", "LABEL", "PUBLISHER", "PUBLISHED (UTC)"],
            ([v.pin, v.label or "-", v.publisher, format_time(v.created_at)] for v in pending),
        )
    else:
        output.note("Nothing is waiting for review.")


@review.command()
@click.argument("ref")
@client_options
def approve(ref: str, registry: str | None, as_json: bool) -> None:
    """Approve someone else's version, such as team/report@4, so that it is served."""
    with connect(registry) as client:
        version = lifecycle.approve(client, lifecycle.exact(client, ref))
        report(client, "Approved", version, as_json=as_json)


@review.command()
@click.argument("ref")
@click.option("--reason", metavar="TEXT", default="", help="Why, for the audit log.")
@client_options
def reject(ref: str, reason: str, registry: str | None, as_json: bool) -> None:
    """Reject a version, such as team/report@4, or withdraw your own."""
    with connect(registry) as client:
        version = lifecycle.reject(client, lifecycle.exact(client, ref), reason)
        report(client, "Rejected", version, as_json=as_json)
