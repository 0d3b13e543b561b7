"""Defines `skillkit demo`, which goes the whole way from an author's folder to a running agent."""

import asyncio
import json
import os
import secrets
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from itertools import count
from pathlib import Path

import click

from skillkit.agent import ContainerOptions, open_agent
from skillkit.cli import output
from skillkit.cli.agent.turn import TranscriptView, take_turn
from skillkit.cli.container_options import announce_pull, sandbox_options
from skillkit.cli.model_options import announce_endpoint, endpoint_options
from skillkit.config import Endpoint, Settings, load_settings
from skillkit.errors import SkillkitError
from skillkit.loader import Skills, load
from skillkit.model import Model, ScriptedModel, open_model
from skillkit.model.demo_script import follow_skill
from skillkit.model.factory import HOW_TO_CHOOSE_A_MODEL, check_endpoint
from skillkit.sandbox.advice import require_unix

FLAGSHIP = "sales-report"
QUESTION = "Which products' sales fell this quarter? The data is in sales.csv. Make me a report."
# -P keeps a folder named skillkit in the current one from being imported instead.
COMMAND = (sys.executable, "-P", "-m", "skillkit")


@click.command()
@click.option(
    "--workspace",
    type=click.Path(path_type=Path, file_okay=False),
    default="skillkit-demo",
    show_default=True,
    help="Each run gets a new folder in here.",
)
@endpoint_options
@sandbox_options
def demo(workspace: Path, **flags: str | None) -> None:
    """Publish the example skills and run one, end to end.

    It uses a registry of its own, and changes neither your settings nor your login.
    """
    require_unix()
    settings = load_settings(**flags)
    # An endpoint that was asked for is never replaced by the script.
    chosen = settings.model_name or flags["profile"] or flags["base_url"] or flags["api"]
    endpoint = settings.endpoint() if chosen else None
    if endpoint:
        check_endpoint(endpoint)
        announce_endpoint(endpoint)
    examples = _examples()
    with tempfile.TemporaryDirectory() as home:
        token = secrets.token_urlsafe(32)
        env = os.environ | {
            "SKILLKIT_HOME": home,
            "SKILLKIT_ADMIN_TOKEN": token,
            "SKILLKIT_TOKEN": token,
        }
        _heading("1. Start a registry")
        with _registry(env) as url:
            env["SKILLKIT_REGISTRY"] = url
            _heading("2. Validate and publish the example skills")
            output.note(_skillkit("validate", "--strict", str(examples), env=env).rstrip())
            published = json.loads(_skillkit("publish", "--json", str(examples), env=env))
            ids = {entry["name"]: entry["id"] for entry in published["published"]}
            for name, skill_id in ids.items():
                output.note(f"{skill_id}  {name}")
            _heading(f"3. Load {FLAGSHIP} by its ID")
            skills = load(ids[FLAGSHIP], registry=url, token=token)
    output.note(f"Verified {skills[0].digest}")
    output.note("The model gets its name, description and path, and must read the rest itself.")

    _heading("4. Run the agent in the sandbox")
    folder = _new_folder(workspace)
    shutil.copyfile(skills[0].folder / "assets" / "sample-sales.csv", folder / "sales.csv")
    asyncio.run(_ask(endpoint, settings, skills, folder))

    report = folder / "report.html"
    if not report.is_file():
        raise SkillkitError(
            f"the agent made no report in {folder}",
            hint="Its commands are shown above. A small model may not manage to follow a skill.",
        )
    output.result(f"\nThe report is at {report}", bold=True)
    if not endpoint:
        output.note(f"The model's turns were scripted. {HOW_TO_CHOOSE_A_MODEL}")


async def _ask(
    endpoint: Endpoint | None, settings: Settings, skills: Skills, workspace: Path
) -> None:
    async with AsyncExitStack() as stack:
        model: Model
        if endpoint:
            model = await stack.enter_async_context(open_model(endpoint))
            output.note(f"Model: {model.name}")
        else:
            model = ScriptedModel(follow_skill)
            output.note(
                "No model is configured, so the model's turns are scripted: a script reads the "
                "SKILL.md and runs its steps. The sandbox, the commands and their output are real.",
                fg="yellow",
            )
        options = ContainerOptions(
            backend=settings.sandbox, image=settings.image, on_pull=announce_pull
        )
        agent = await stack.enter_async_context(
            open_agent(model, skills=skills, workspace=workspace, container=options)
        )
        output.note(f"> {QUESTION}\n", bold=True)
        await take_turn(agent.run(QUESTION), workspace=workspace, view=TranscriptView())


@contextmanager
def _registry(env: dict[str, str]) -> Iterator[str]:
    output.note("$ skillkit serve --port 0", fg="cyan")
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            [*COMMAND, "serve", "--port", "0"],
            env=env,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
        ) as server,
    ):
        try:
            ready = server.stdout.readline().strip() if server.stdout else ""
            if not ready:
                log.seek(0)
                raise SkillkitError("the registry did not start", hint=log.read().strip())
            output.note(ready)
            yield ready.split()[-1]
        finally:
            server.terminate()


def _skillkit(*args: str, env: dict[str, str]) -> str:
    output.note(f"$ skillkit {shlex.join(args)}", fg="cyan")
    done = subprocess.run([*COMMAND, *args], env=env, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SkillkitError(f"skillkit {args[0]} failed", hint=(done.stdout + done.stderr).strip())
    return done.stdout


def _examples() -> Path:
    """Return the folder of example skills, which has one name in a checkout and one in a wheel."""
    site = Path(__file__).parents[2]
    in_checkout = site / "example-skills"
    return in_checkout if in_checkout.is_dir() else site / "skillkit_examples"


def _new_folder(parent: Path) -> Path:
    folders = (parent.absolute() / f"run-{number}" for number in count(1))
    folder = next(folder for folder in folders if not folder.exists())
    folder.mkdir(parents=True)
    return folder


def _heading(text: str) -> None:
    output.note(f"\n{text}", bold=True)
