"""`skillkit search`."""

from itertools import islice

import click

from skillkit.cli import output
from skillkit.cli.options import namespace_filter
from skillkit.cli.registry.browse import print_skills
from skillkit.cli.registry.options import client_options
from skillkit.client.registry import connect


@click.command()
@click.argument("words", nargs=-1, required=True)
@namespace_filter
@click.option(
    "--limit",
    metavar="N",
    type=click.IntRange(1, 100_000),
    default=20,
    show_default=True,
    help="The most skills to show.",
)
@client_options
def search(
    words: tuple[str, ...], namespace: str | None, limit: int, registry: str | None, as_json: bool
) -> None:
    """Find the registry's skills for a task or by name, best first.

    It looks for any of WORDS in each skill's name, description and instructions.

    \b
      skillkit search chart our sales
    """
    query = " ".join(words)
    with connect(registry) as client:
        found = list(islice(client.search(query, namespace), limit + 1))
    skills, has_more = found[:limit], len(found) > limit
    if as_json:
        output.print_json({"skills": [each.model_dump() for each in skills], "has_more": has_more})
    elif not skills:
        output.note(f"No skill matches {query!r}. Try other words, or see them all: skillkit list")
    else:
        print_skills(skills)
        if has_more:
            output.note("More skills match, less well. To see them, raise --limit.")
