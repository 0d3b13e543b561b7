"""Runs `skillkit eval --draft`, and tells the author what to do next."""

import shlex

import click

from skillkit.cli import output
from skillkit.cli.author.eval.modes import refuse_other_flags
from skillkit.cli.container_options import take_container
from skillkit.cli.model_options import announce_endpoint
from skillkit.cli.options import run_interruptibly
from skillkit.evals.draft.drafting import DraftPlan, SavedDraft, plan_draft, write_draft
from skillkit.evals.formats import DRAFT_MARK
from skillkit.model import ScriptedModel

_FLAGS = (
    *("path", "cases_file", "registry", "offline"),
    *("profile", "model", "base_url", "api", "reasoning_effort", "context_window"),
    *("sandbox", "image", "install_deps", "with_packages", "mounts"),
)


def draft_cases(context: click.Context) -> None:
    refuse_other_flags(context, "--draft", _FLAGS)
    flags = {name: context.params[name] for name in (*_FLAGS, "domains", "secrets", "grant")}
    container, consent = take_container(flags)
    plan = plan_draft(container=container, consent=consent, **flags)
    announce_endpoint(plan.endpoint)
    saved = run_interruptibly(lambda: write_draft(plan))
    _print_draft(saved, plan)
    command = ["skillkit", "eval", str(plan.destination.skill)]
    command += ["--cases", str(flags["cases_file"])] * bool(flags["cases_file"])
    for line in (
        "",
        "Next:",
        f"  1. Correct what is unfair or wrong in that file, then delete its {DRAFT_MARK} line.",
        f"  2. Test the description:  {shlex.join(command)} --triggers",
        f"  3. Measure the skill:     {shlex.join(command)}",
    ):
        output.result(line)


def _print_draft(saved: SavedDraft, plan: DraftPlan) -> None:
    draft, place = saved.draft, plan.destination
    rows = [(case.name, _start_of(case.prompt)) for case in draft.cases]
    output.print_table(("Case", "Prompt"), rows)
    output.result()
    output.result(
        f"{plan.endpoint.model} wrote {output.count(len(draft.cases), 'case')} and "
        f"{output.count(len(draft.requests), 'trigger request')} to {place.cases_file}, "
        f"using {output.count(saved.tokens, 'token')}.",
        bold=True,
    )
    if draft.inputs.files:
        output.result(f"Their input files are in {place.skill / place.inputs_folder}.")
    if plan.endpoint.model == ScriptedModel.name:
        output.result("The model was scripted: these cases were not written for this skill.")
    for weakness in saved.weaknesses:
        output.warn(output.one_line(weakness))


def _start_of(prompt: str, width: int = 64) -> str:
    line = output.one_line(prompt)
    return line if len(line) <= width else f"{line[: width - 1]}…"
