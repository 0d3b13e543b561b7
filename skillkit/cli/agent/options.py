"""Defines the flags that `run` and `chat` share, and plans a session from them."""

import math
from collections.abc import Mapping
from typing import Any, get_args

import click

from skillkit.agent import RunLimits
from skillkit.agent.session import SessionPlan, plan_session
from skillkit.cli.container_options import container_options, take_container, take_limits
from skillkit.cli.help import section
from skillkit.cli.model_options import model_options
from skillkit.cli.options import combined, number, offline_option, registry_option, repeated
from skillkit.tools.approvals import ApprovalMode


def _check_seconds(
    _context: click.Context, _option: click.Parameter, seconds: float | None
) -> float | None:
    if seconds is not None and not math.isfinite(seconds):
        raise click.BadParameter("give a number of seconds, or leave it out for no limit.")
    return seconds


skill_options = combined(
    repeated("--skill REF", "refs", "A skill's ID, name, folder, zip or git URL."),
    section(
        "Skills",
        click.option(
            "--no-discover",
            is_flag=True,
            help="Leave out the project's and your own skill folders.",
        ),
    ),
)
agent_options = combined(
    skill_options,
    section("Skills", registry_option, offline_option),
    click.option("--resume", metavar="ID", help="Continue a thread; `last` is the newest."),
    model_options,
    section("Model", number("--compact-at TOKENS", "Compact at this size of prompt.")),
    section(
        "Tools",
        click.option(
            "--native-shell/--no-native-shell",
            default=None,
            help="Use the endpoint's own shell tool in place of a function.",
        ),
        click.option(
            "--web-search/--no-web-search",
            default=None,
            help="Offer the endpoint's own web search.",
        ),
        click.option(
            "--approval",
            type=click.Choice(get_args(ApprovalMode)),
            help="When you are asked first.  [default: never in run, on-request in chat]",
        ),
    ),
    container_options,
    section(
        "Limits",
        number("--max-steps N", "End a turn after this many replies.", RunLimits.steps),
        number("--max-tokens N", "End a turn once it has used this many."),
        click.option(
            "--max-time",
            type=click.FloatRange(min=0, min_open=True),
            metavar="SECONDS",
            callback=_check_seconds,
            help="End a turn after this long.",
        ),
    ),
)


def plan_from(given: Mapping[str, Any], **choices: Any) -> SessionPlan:
    """Plan a session from the values of `agent_options`, and other `choices` of `plan_session`."""
    flags = dict(given)
    container, consent = take_container(flags)
    limits = take_limits(flags)
    refs, choices["discover"] = flags.pop("refs"), not flags.pop("no_discover")
    return plan_session(
        *refs, container=container, limits=limits, consent=consent, **flags, **choices
    )
