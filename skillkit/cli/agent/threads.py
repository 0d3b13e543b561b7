"""Defines the `skillkit threads` commands."""

import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime

import click

from skillkit.agent.threads import Passage, Threads, ThreadSummary
from skillkit.cli import output

SHORT_ID = 8
TITLE_WIDTH = 60
COLOURS = {"user": "cyan", "assistant": "green", "call": "yellow", "network": "magenta"}

limit_option = click.option(
    "-n",
    "--limit",
    type=click.IntRange(min=0, max=10**9),
    default=20,
    metavar="N",
    help="Show at most N threads, or all for 0.  [default: 20]",
)


@click.group(invoke_without_command=True)
@limit_option
@output.json_option
@click.pass_context
def threads(context: click.Context, limit: int, as_json: bool) -> None:
    """List, search, show or delete saved conversations. With no command, list them.

    A THREAD is an ID, the start of one, or `last`. To go on with one, give it to the --resume
    option of `run` or `chat`.
    """
    # An option counts whether it comes before the command's name or after it.
    given = {"limit": limit, "as_json": as_json}
    context.default_map = dict.fromkeys(threads.commands, given)
    if not context.invoked_subcommand:
        context.invoke(list_threads, **given)


@threads.command("list")
@limit_option
@output.json_option
def list_threads(limit: int, as_json: bool) -> None:
    """List threads, the most recently used first."""
    with Threads() as saved:
        found = saved.recent(limit + 1 if limit else None)
    shown = found[: limit or None]
    if as_json:
        output.print_json({"threads": list(map(_as_json, shown)), "has_more": found != shown})
    elif shown:
        rows = [
            (*_identify(each), f"{each.usage.total_tokens:,}", each.details.workspace, _title(each))
            for each in shown
        ]
        output.print_table(("ID", "UPDATED", "TOKENS", "WORKSPACE", "TITLE"), rows)
        _mention_more(len(found) - len(shown))
    else:
        output.note("No threads yet. `skillkit run` and `skillkit chat` make them.")


@threads.command()
@click.argument("words", nargs=-1, required=True)
@limit_option
@output.json_option
def search(words: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Find the threads that have all the WORDS in their messages, commands or output."""
    with Threads() as saved:
        found = saved.search(" ".join(words), limit + 1 if limit else None)
    shown = found[: limit or None]
    if as_json:
        matches = [_as_json(each) | {"match": match} for each, match in shown]
        output.print_json({"threads": matches, "has_more": found != shown})
    elif shown:
        rows = [(*_identify(each), _title(each), match) for each, match in shown]
        output.print_table(("ID", "UPDATED", "TITLE", "MATCH"), rows)
        _mention_more(len(found) - len(shown))
    else:
        output.note("No thread has all of those words.")


@threads.command()
@click.argument("thread")
@click.option(
    "--context",
    "with_context",
    is_flag=True,
    help="Also show what skillkit told the model, and what each compaction kept.",
)
@output.json_option
def show(thread: str, with_context: bool, as_json: bool) -> None:
    """Print a thread's whole transcript, with the network requests that its commands made."""
    with Threads() as saved:
        summary = saved.summary(thread)
        passages = saved.transcript(summary.id)
    if as_json:
        transcript = [vars(each) | {"time": _iso(each.time)} for each in passages]
        output.print_json(_as_json(summary) | {"transcript": transcript})
    else:
        _print_heading(summary)
        _print_transcript(passages, with_context)


@threads.command()
@click.argument("names", nargs=-1, required=True, metavar="THREAD...")
@output.json_option
def delete(names: tuple[str, ...], as_json: bool) -> None:
    """Delete threads and the tables loaded for them. Their workspaces stay."""
    with Threads() as saved:
        deleted = saved.delete(*names)
    if as_json:
        output.print_json({"deleted": deleted})
    else:
        for thread_id in deleted:
            output.result(f"Deleted {thread_id}")


def _print_heading(summary: ThreadSummary) -> None:
    usage, cached = summary.usage, summary.usage.cached_share
    facts = [
        ("Thread", summary.id),
        ("Started", _local(summary.created)),
        ("Workspace", summary.details.workspace),
        ("Model", summary.details.model),
        *(("Skill", f"{pin.get('name')} {pin.get('digest')}") for pin in summary.details.skills),
        ("Tokens", f"{usage.input_tokens:,} in, {cached:.0%} cached; {usage.output_tokens:,} out"),
    ]
    for label, value in facts:
        output.result(f"{label:<11}{output.one_line(value)}")


def _print_transcript(passages: Sequence[Passage], with_context: bool) -> None:
    # Calls are numbered because those of one reply finish in any order.
    numbers: dict[str | None, int] = {}
    calls = 0
    for passage in passages:
        label: str = passage.kind
        text = passage.text
        if passage.kind == "call":
            numbers[passage.data.get("call_id")] = calls = calls + 1
        if passage.kind in ("call", "output"):
            label += f" {numbers.get(passage.data.get('call_id'), '')}"
        elif passage.kind == "compaction" and not with_context:
            text = "From here on, the model saw a shortened form of the above."
        elif not text or (passage.kind == "context" and not with_context):
            continue
        output.result(f"\n{label}  {_local(passage.time)}", fg=COLOURS.get(passage.kind), bold=True)
        # Indented, so that nothing in it can pass for a label.
        output.result(textwrap.indent(output.printable(text).rstrip(), "  "))


def _mention_more(more: int) -> None:
    if more:
        output.note("There are more. See them all with --limit 0.")


def _identify(summary: ThreadSummary) -> tuple[str, str]:
    return summary.id[:SHORT_ID], _local(summary.updated)


def _title(summary: ThreadSummary) -> str:
    title = summary.title or "(no message)"
    return title if len(title) <= TITLE_WIDTH else f"{title[: TITLE_WIDTH - 1]}…"


def _as_json(summary: ThreadSummary) -> dict[str, object]:
    return {
        "id": summary.id,
        "title": summary.title,
        "created": _iso(summary.created),
        "updated": _iso(summary.updated),
        **asdict(summary.details),
        "usage": asdict(summary.usage),
    }


def _local(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M}"


def _iso(time: datetime) -> str:
    return time.isoformat(timespec="milliseconds")
