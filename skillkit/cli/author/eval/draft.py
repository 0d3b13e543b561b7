"""Runs `skillkit eval --draft`, and tells the author what to do next."""

import shlex
from collections.abc import Collection, Iterator

import click

from skillkit.cli import output
from skillkit.cli.author.eval.modes import SHARED_FLAGS, refuse_other_flags
from skillkit.cli.author.eval.report import clipped
from skillkit.cli.container_options import take_container
from skillkit.cli.model_options import announce_endpoint
from skillkit.cli.options import run_interruptibly, typed_options
from skillkit.evals.draft.drafting import DraftPlan, SavedDraft, plan_draft, write_draft
from skillkit.evals.formats import DRAFT_MARK
from skillkit.model import ScriptedModel

_FLAGS = (*SHARED_FLAGS, "path", "install_deps")
_PROMPT_WIDTH = 64


def draft_cases(context: click.Context) -> None:
    refuse_other_flags(context, "--draft", _FLAGS)
    flags = {name: context.params[name] for name in (*_FLAGS, "domains", "secrets", "grant")}
    container, consent = take_container(flags)
    plan = plan_draft(container=container, consent=consent, **flags)
    announce_endpoint(plan.endpoint)
    _print_draft(run_interruptibly(lambda: write_draft(plan, on_warning=output.warn)), plan)
    command = ["skillkit", "eval", str(plan.destination.skill), *_typed(context, SHARED_FLAGS)]
    output.result("\nNext:")
    output.result(f"1. Correct what is unfair or wrong there, then delete the {DRAFT_MARK} line.")
    output.result(f"2. Test the description: {shlex.join([*command, '--triggers'])}")
    output.result(f"3. Measure the skill: {shlex.join(command)}")


def _typed(context: click.Context, names: Collection[str]) -> Iterator[str]:
    """Yield the flags among `names` as they were given, for a command that can be pasted."""
    for option in typed_options(context):
        if option.name in names:
            given = context.params[option.name]
            for value in given if option.multiple else [given]:
                yield from option.opts[:1] if value is True else (option.opts[0], str(value))


def _print_draft(saved: SavedDraft, plan: DraftPlan) -> None:
    draft, place = saved.draft, plan.destination
    rows = [(case.name, clipped(case.prompt, _PROMPT_WIDTH)) for case in draft.cases]
    cost = f", using {output.count(saved.tokens, 'token')}" if saved.tokens else ""
    output.print_table(("Case", "Prompt"), rows)
    output.result()
    output.result(
        f"{plan.endpoint.model} wrote {output.count(len(draft.cases), 'case')} and "
        f"{output.count(len(draft.requests), 'trigger request')} to {place.cases_file}{cost}.",
        bold=True,
    )
    if draft.inputs.files:
        output.result(f"Their input files are in {place.skill / place.inputs_folder}.")
    if plan.endpoint.model == ScriptedModel.name:
        output.result("The model was scripted: these cases were not written for this skill.")
    for weakness in saved.weaknesses:
        output.warn(output.one_line(weakness))
