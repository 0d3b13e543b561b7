"""Defines the `skillkit mcp` command."""

import sys

import click

from skillkit.cli import output
from skillkit.cli.options import namespace_filter, registry_option
from skillkit.config import load_settings


@click.command()
@namespace_filter
@registry_option
def mcp(namespace: str | None, registry: str | None) -> None:
    """Offer a registry's skills to an MCP client, over standard input and output.

    The client starts this command, and can search and read what your token may read. To set
    one up:

    \b
      claude mcp add skills -- skillkit mcp
      codex mcp add skills -- skillkit mcp
    """
    url = load_settings(registry=registry).registry
    if sys.stdin.isatty():
        output.note(f"Offering {url} to an MCP client on standard input. Ctrl-D ends it.")

    from skillkit.mcp_server import Library, build_server  # The SDK is too slow for --help.

    build_server(Library(registry, namespace)).run("stdio")
