"""`skillkit audit`."""

from itertools import islice

import click

from skillkit.cli import output
from skillkit.cli.options import namespace_filter
from skillkit.cli.registry.options import client_options
from skillkit.cli.registry.wording import format_time
from skillkit.client.lifecycle import audit_log
from skillkit.client.registry import connect


@click.command()
@namespace_filter
@click.option(
    "--limit",
    metavar="N",
    type=click.IntRange(0, 1_000_000_000),
    default=50,
    show_default=True,
    help="The most entries to show; 0 shows all.",
)
@client_options
def audit(namespace: str | None, limit: int, registry: str | None, as_json: bool) -> None:
    """Show who changed what, newest first, in the namespaces that you are an admin of."""
    with connect(registry) as client:
        entries = list(islice(audit_log(client, namespace), limit or None))
    if as_json:
        output.print_json({"entries": [entry.model_dump() for entry in entries]})
    elif entries:
        output.print_table(
            ["TIME (UTC)", "USER", "ACTION", "NAMESPACE", "SUBJECT", "DETAIL"],
            (
                [
                    format_time(e.created_at),
                    e.actor,
                    e.action,
                    e.namespace or "-",
                    e.subject,
                    e.detail,
                ]
                for e in entries
            ),
        )
    else:
        output.note("No entries. You see those of the namespaces that you are an admin of.")
