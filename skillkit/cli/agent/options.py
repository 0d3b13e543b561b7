"""The flags that `run` and `chat` share."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import click

from skillkit.agent import AgentOptions, RunLimits
from skillkit.cli.container_options import ContainerFlags, container_options
from skillkit.cli.model_options import model_options
from skillkit.cli.options import combined, offline_option, registry_option
from skillkit.config import Settings, config_dir, load_settings, user_path
from skillkit.errors import ConfigError
from skillkit.tools.approvals import ApprovalMode

_POSITIVE = click.IntRange(min=1)


def _check_seconds(
    _context: click.Context, _option: click.Parameter, seconds: float | None
) -> float | None:
    if seconds is not None and not math.isfinite(seconds):
        raise click.BadParameter("give a number of seconds, or leave it out for no limit.")
    return seconds


skill_options = combined(
    click.option(
        "--skill",
        "refs",
        multiple=True,
        metavar="REF",
        help="A skill's ID, name, folder, zip or git URL. Can be repeated.",
    ),
    click.option(
        "--no-discover", is_flag=True, help="Leave out the project's and your own skill folders."
    ),
)
agent_options = combined(
    skill_options,
    click.option("--resume", metavar="ID", help="Continue a thread; `last` is the newest."),
    model_options,
    click.option(
        "--compact-at", type=_POSITIVE, metavar="TOKENS", help="Compact at this size of prompt."
    ),
    click.option(
        "--native-shell/--no-native-shell",
        default=None,
        help="Use the endpoint's own shell tool in place of a function.",
    ),
    click.option(
        "--web-search/--no-web-search", default=None, help="Offer the endpoint's own web search."
    ),
    click.option(
        "--approval",
        type=click.Choice(get_args(ApprovalMode)),
        help="When you are asked first.  [default: never in run, on-request in chat]",
    ),
    container_options,
    click.option(
        "--max-steps",
        type=_POSITIVE,
        default=RunLimits.steps,
        show_default=True,
        metavar="N",
        help="End a turn after this many replies.",
    ),
    click.option(
        "--max-tokens", type=_POSITIVE, metavar="N", help="End a turn once it has used this many."
    ),
    click.option(
        "--max-time",
        type=click.FloatRange(min=0, min_open=True),
        metavar="SECONDS",
        callback=_check_seconds,
        help="End a turn after this long.",
    ),
    registry_option,
    offline_option,
)


@dataclass(frozen=True, kw_only=True)
class AgentFlags(ContainerFlags):
    refs: tuple[str, ...]
    no_discover: bool
    resume: str | None
    profile: str | None
    model: str | None
    base_url: str | None
    api: str | None
    reasoning_effort: str | None
    context_window: int | None
    compact_at: int | None
    native_shell: bool | None
    web_search: bool | None
    approval: ApprovalMode | None
    max_steps: int
    max_tokens: int | None
    max_time: float | None
    registry: str | None
    offline: bool

    def settings(self) -> Settings:
        return load_settings(
            profile=self.profile,
            model=self.model,
            base_url=self.base_url,
            api=self.api,
            reasoning_effort=self.reasoning_effort,
            context_window=self.context_window,
            native_shell=self.native_shell,
            web_search=self.web_search,
            approval=self.approval,
            registry=self.registry,
        )

    def agent_options(self, settings: Settings) -> AgentOptions:
        endpoint = settings.endpoint()
        file = settings.instructions_file
        return AgentOptions(
            limits=RunLimits(steps=self.max_steps, tokens=self.max_tokens, seconds=self.max_time),
            approval=self.approval or "never",
            instructions=_read_instructions(user_path(file)) if file else None,
            developer_instructions=settings.developer_instructions,
            project_doc_fallbacks=settings.project_doc_fallbacks,
            context_window=endpoint.context_window,
            compact_at=self.compact_at,
            server_compaction=endpoint.server_compaction,
            native_shell=endpoint.native_shell,
            web_search=settings.web_search,
            mcp_servers=settings.mcp_servers,
        )


def _read_instructions(path: Path) -> str:
    try:
        return (config_dir() / path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path} is not UTF-8 text", hint="Save it as UTF-8.") from error
