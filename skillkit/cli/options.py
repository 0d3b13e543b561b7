"""Options that several commands share."""

import click

registry_option = click.option(
    "--registry",
    metavar="URL",
    help="The registry to use. [default: SKILLKIT_REGISTRY, or the last login]",
)
offline_option = click.option(
    "--offline", is_flag=True, help="Load skills from the cache, without asking the registry."
)
