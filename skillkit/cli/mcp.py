"""Defines the `skillkit mcp` command."""

import asyncio
import sys
from typing import Any

import click

from skillkit.agent.container import ContainerOptions, configure_container
from skillkit.cli import output
from skillkit.cli.container_options import container_options, take_container
from skillkit.cli.help import SectionedCommand, section
from skillkit.cli.options import (
    namespace_filter,
    offline_option,
    registry_option,
    repeated,
    typed_options,
)
from skillkit.config import load_settings


@click.command(cls=SectionedCommand)
@repeated("--skill REF", "refs", "A skill to run: its ID, name, folder, zip or git URL.")
@click.option("--discover", is_flag=True, help="Run the project's skills, and your own.")
@click.option(
    "--any-skill",
    is_flag=True,
    help="Run any skill of the registry, with only the access already granted to it.",
)
@namespace_filter
@registry_option
@section("Skills", offline_option)
@container_options
def mcp(
    refs: tuple[str, ...],
    discover: bool,
    any_skill: bool,
    namespace: str | None,
    registry: str | None,
    **flags: Any,
) -> None:
    """Offer skills to an MCP client, over standard input and output.

    The client starts this command, and can search and read the registry's skills that your token
    may read. With --skill, --discover or --any-skill, it gets a sandbox to run skills in instead.

    \b
      claude mcp add skills -- skillkit mcp
      codex mcp add skills -- skillkit mcp --skill team/report
    """
    sandboxed = bool(refs or discover or any_skill)
    if not sandboxed:
        _refuse_given(flags)
    elif namespace and not any_skill:
        raise click.UsageError("--namespace limits the registry's skills, so add --any-skill.")
    elif any_skill and flags["offline"]:
        raise click.UsageError("--any-skill asks the registry, so leave out --offline.")
    offered = "a sandbox" if sandboxed else load_settings(registry=registry).registry
    if sys.stdin.isatty():
        output.note(f"Offering {offered} to an MCP client on standard input. Ctrl-D ends it.")

    from skillkit.mcp_server import Library, build_server  # The SDK is too slow for --help.

    library = Library(registry, namespace)
    if not sandboxed:
        build_server(library).run("stdio")
        return

    from skillkit.mcp_server.plan import Planner
    from skillkit.mcp_server.sandbox_server import serve

    workspace = flags.pop("workspace")

    def configure() -> ContainerOptions:
        overrides = flags | {"registry": registry}
        return configure_container(take_container(overrides)[0], overrides)[0]

    planner = Planner(
        configure=configure,
        refs=refs,
        discover=discover,
        workspace=workspace,
        registry=registry,
        grant=flags["grant"],
    )
    asyncio.run(serve(planner, library if any_skill else None, output.warn))


def _refuse_given(flags: dict[str, Any]) -> None:
    for option in typed_options(click.get_current_context()):
        if option.name in flags:
            raise click.UsageError(
                f"{option.opts[0]} is for the sandbox, so add --skill, --discover or --any-skill."
            )
