"""Finds the weaknesses of a draft, in part by running its cases in a sandbox with no agent."""

import re
import shlex
from collections.abc import Iterator

from skillkit.agent import ContainerOptions, open_container
from skillkit.agent.compaction.clipping import clip_text
from skillkit.agent.container import Container
from skillkit.evals.cases import Case
from skillkit.evals.checks import (
    DETAIL_LENGTH,
    Command,
    Evidence,
    Expectation,
    SkillUsed,
    run_command,
)
from skillkit.evals.draft.reply import Draft
from skillkit.evals.isolation import fresh_workspace
from skillkit.loader import Skills
from skillkit.loader.catalog import CONTAINER_ROOT

_USUAL_PROGRAMS = ("bash", "python3", "node", "git", "jq", "gzip", "unzip", "sqlite3")
# What a shell and Python say of a command that no agent's work could make pass.
_CANNOT_RUN = re.compile(
    r': [\w-]+: (command )?not found|syntax error near|\A\s*File "<(stdin|string)>"'
)


async def list_software(container: Container) -> list[str]:
    """Return the granted packages, and those of the usual and needed programs that exist."""
    needed = [need.name for need in container.needs if need.kind == "program"]
    names = [*_USUAL_PROGRAMS, *needed]
    probe = f'for it in {shlex.join(names)}; do command -v "$it" >/dev/null && echo "$it"; done'
    programs = (await run_command(container, probe)).text.split()
    failed = [each.need for each in container.environment.packages.left_out]
    packages = (need for need in container.options.packages if need not in failed)
    return list(dict.fromkeys([*programs, *(f"{it.kind} package {it.name}" for it in packages)]))


def read_weaknesses(draft: Draft, skill_name: str) -> Iterator[str]:
    """Yield the weaknesses that show without running anything."""
    if {request.should_trigger for request in draft.requests} != {True, False}:
        yield "triggers: there must be requests under both should and should_not"
    for case in (*draft.cases, *draft.requests):
        commands = [check.command for check in case.checks if isinstance(check, Command)]
        if re.search(rf"\${re.escape(skill_name)}(?![\w-])", case.prompt):
            yield f"{case.name}: the prompt names the skill"
        texts = (case.prompt, case.setup or "", *commands)
        if any(f"{CONTAINER_ROOT}/{skill_name}" in text for text in texts):
            yield f"{case.name}: it uses the skill's folder, which the checks and one arm lack"


async def rehearse(case: Case, options: ContainerOptions) -> list[str]:
    """Return the weaknesses that show when the case is set up and checked, with no work done."""
    checks = [check for check in case.checks if not isinstance(check, SkillUsed)]
    found, passed = [], []
    with fresh_workspace() as workspace:
        case.place_files(workspace)
        async with open_container(Skills(), workspace, options) as container:
            if case.setup and not (ran := await run_command(container, case.setup)).succeeded:
                return [f"{case.name}: the setup fails. {clip_text(str(ran), DETAIL_LENGTH)}"]
            for check in checks:
                if isinstance(check, Command):
                    ran = await run_command(container, check.command)
                    passed.append(ran.succeeded)
                    if not ran.succeeded and _cannot_run(check.command, ran.text):
                        found.append(f"a command cannot run. {clip_text(str(ran), DETAIL_LENGTH)}")
                elif isinstance(check, Expectation):
                    passed.append(False)
                else:
                    passed.append((await check.run(Evidence("", None, container, ()))).passed)
    if all(passed):
        found.append("an agent that does nothing passes every check")
    return [f"{case.name}: {weakness}" for weakness in found]


def _cannot_run(command: str, output: str) -> bool:
    # A command that extends the path is importing what the agent has yet to write.
    lacks_module = "ModuleNotFoundError" in output and "sys.path" not in command
    return lacks_module or bool(_CANNOT_RUN.search(output))
