"""Chooses an agent by its name, and the endpoint that it is to use."""

import re
from collections.abc import Mapping
from typing import Any

from skillkit.agent import ContainerOptions
from skillkit.agent.container import configure_container
from skillkit.config import Settings
from skillkit.errors import ConfigError, SandboxError
from skillkit.evals.agents.builtin import BuiltInAgent
from skillkit.evals.agents.claude import CLAUDE
from skillkit.evals.agents.codex import CODEX
from skillkit.evals.agents.endpoints import endpoint_for
from skillkit.evals.agents.external import ExternalAgent
from skillkit.evals.agents.installation import find_installation
from skillkit.evals.agents.protocol import TrialAgent
from skillkit.model.factory import check_endpoint

PROGRAMS = {program.name: program for program in (CODEX, CLAUDE)}
AGENTS = (BuiltInAgent.name, *PROGRAMS)
_UNFIT_SANDBOXES = {
    "none": "it could read your files and keys",
    "kubernetes": "a pod cannot mount a program of this machine",
}
_CHOICE = re.compile(r"(?P<name>[^@=]+)(?:@(?P<profile>[^=]+))?(?:=(?P<model>.+))?")


def choose_agent(
    choice: str, container: ContainerOptions, overrides: Mapping[str, Any]
) -> TrialAgent:
    """Return the agent that `choice` names as NAME[@PROFILE][=MODEL].

    `overrides` are the settings that all agents share, such as `base_url`.
    """
    parts = _CHOICE.fullmatch(choice.strip())
    if not parts or parts["name"].lower() not in (BuiltInAgent.name, *PROGRAMS):
        raise ConfigError(
            f"there is no agent {choice!r}",
            hint=f"Choose from {', '.join(AGENTS)}, written as NAME[@PROFILE][=MODEL].",
        )
    settings = _settings(parts["profile"], parts["model"], container, overrides)
    if not (program := PROGRAMS.get(parts["name"].lower())):
        check_endpoint(endpoint := settings.endpoint())
        return BuiltInAgent(endpoint)
    if reason := _UNFIT_SANDBOXES.get(settings.sandbox):
        raise SandboxError(
            f"{program.name} cannot run with --sandbox {settings.sandbox}: {reason}",
            hint="Use --sandbox bubblewrap, podman or docker.",
        )
    return ExternalAgent(program, find_installation(program), endpoint_for(program, settings))


def _settings(
    profile: str | None, model: str | None, container: ContainerOptions, shared: Mapping[str, Any]
) -> Settings:
    own = dict(shared)
    if profile:  # The shared address and key are another endpoint's.
        own |= dict.fromkeys(("base_url", "api", "api_key", "model")) | {"profile": profile}
    _, settings = configure_container(container, own | {"model": model or own.get("model")})
    if settings.model_name or not shared.get("model"):
        return settings
    return settings.model_copy(update={"model": shared["model"]})
