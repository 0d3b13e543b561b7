"""`skillkit gateway`."""

import asyncio
import ipaddress
import json
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from skillkit import config, http
from skillkit.agent.container import own_packages
from skillkit.cli import output
from skillkit.cli.container_options import (
    announce_pull,
    own_mounts,
    parse_size,
    software_options,
)
from skillkit.cli.help import SectionedCommand, section
from skillkit.cli.model_options import api_option
from skillkit.cli.options import host_option
from skillkit.config.endpoints import OPENAI_URL
from skillkit.config.settings import DEFAULT_PORT
from skillkit.errors import ConfigError
from skillkit.gateway.settings import GatewaySettings
from skillkit.gateway.usage.budgets import Budgets, Period
from skillkit.sandbox import BACKENDS, Limits
from skillkit.sandbox.advice import require_unix

GATEWAY_PORT = DEFAULT_PORT + 1  # Beside the registry's.

_Option = Callable[[Callable[..., None]], Callable[..., None]]


def _count(flag: str, meaning: str) -> _Option:
    default = getattr(GatewaySettings, flag.removeprefix("--").replace("-", "_"))
    return click.option(
        flag, type=click.IntRange(1), default=default, show_default=True, metavar="N", help=meaning
    )


def _bytes(flag: str, name: str, meaning: str) -> _Option:
    def size(text: str) -> int:
        if not (value := parse_size(text)):
            raise ValueError("a gateway needs this cap. Write it like 512m or 2g.")
        return value

    default = f"{getattr(GatewaySettings, name) >> 20}m"
    return click.option(
        flag, name, type=size, default=default, show_default=True, metavar="SIZE", help=meaning
    )


def _budget(flag: str, unit: str, meaning: str) -> _Option:
    def limit(text: str) -> tuple[str, int | None]:
        user, _, amount = text.rpartition("=")
        if amount != "none" and not amount.isdecimal():
            raise ValueError(f"{text!r} is no budget. Write it like 5000, ada=9000 or ada=none.")
        return user, None if amount == "none" else int(amount)

    return click.option(flag, type=limit, multiple=True, metavar=f"[USER=]{unit}", help=meaning)


@click.command(cls=SectionedCommand)
@host_option
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=GATEWAY_PORT,
    show_default=True,
    metavar="PORT",
    help="0 picks a free port.",
)
@click.option("--registry", metavar="URL", help="Where skills and callers' tokens come from.")
@click.option("--profile", metavar="NAME", help="The upstream endpoint by name, such as ollama.")
@section(
    "Server",
    click.option(
        "--data",
        type=click.Path(file_okay=False, path_type=Path),
        help="The folder for containers and their files.  [default: in skillkit's data folder]",
    ),
    click.option(
        "--database",
        envvar="SKILLKIT_GATEWAY_DATABASE",
        show_envvar=True,
        metavar="URL",
        help="postgresql://USER@HOST/NAME, which makes this one of several replicas. It needs "
        "--sandbox kubernetes and SKILLKIT_GATEWAY_KEY.",
    ),
    click.option(
        "--drain-seconds",
        type=click.IntRange(0, 86_400),
        default=GatewaySettings.drain_seconds,
        show_default=True,
        metavar="N",
        help="How long responses get to end after SIGTERM.",
    ),
    click.option("--json", "as_json", is_flag=True, help="Print the address as JSON."),
)
@section(
    "Model",
    click.option("--base-url", metavar="URL", help="The upstream endpoint's address."),
    api_option,
    click.option(
        "--allow-model",
        "models",
        multiple=True,
        metavar="NAME",
        help="A model that callers may use.  [default: any]",
    ),
)
@section(
    "Sandbox",
    click.option(
        "--sandbox",
        metavar=f"[{'|'.join(name for name in BACKENDS if name != 'none')}]",
        help="Where commands run.",
    ),
    click.option("--image", help="The image for podman, docker or kubernetes."),
    section("Software", software_options),
    click.option(
        "--allow-domain",
        "allowed_domains",
        multiple=True,
        metavar="HOST",
        help="A host that a container's network policy may name, such as *.example.com.",
    ),
)
@section(
    "Limits",
    _count("--max-containers", "Containers of all callers together."),
    _count("--max-containers-per-caller", "Containers of one caller."),
    _count("--max-idle-minutes", "The longest expires_after of a container."),
    _count("--max-runs", "Responses in progress at once."),
    _count("--max-runs-per-caller", "Responses of one caller at once.  [default: a fair share]"),
    _count("--max-steps", "Requests to the model in one response."),
    _bytes("--max-upload", "max_upload_bytes", "The largest request."),
    _bytes("--max-memory", "max_memory", "The largest memory limit of a container."),
    click.option(
        "--max-cpus",
        type=float,
        default=GatewaySettings.max_cpus,
        show_default=True,
        metavar="N",
        help="The CPUs that one container may use.",
    ),
    _bytes("--max-disk", "max_disk", "The space for one container's files and packages."),
    _bytes("--max-file-storage", "max_file_storage", "The space for one caller's /v1/files."),
)
@section(
    "Responses",
    click.option(
        "--store-days",
        type=click.IntRange(1, 3650),
        metavar="N",
        help="Keep responses this long, for previous_response_id.  [default: none is stored]",
    ),
    _bytes(
        "--max-stored", "max_stored_bytes", "One caller's stored responses. The oldest give way."
    ),
)
@section(
    "Budgets",
    _budget("--token-budget", "N", "The tokens that each caller, or USER, may use in a period."),
    _budget("--container-budget", "SECONDS", "The same for container time. `none` lifts a budget."),
    click.option(
        "--budget-period",
        type=click.Choice(get_args(Period)),
        default=Budgets.period,
        show_default=True,
        help="When budgets reset, by the calendar in UTC.",
    ),
)
def gateway(
    host: str,
    port: int,
    data: Path | None,
    registry: str | None,
    profile: str | None,
    base_url: str | None,
    api: str | None,
    sandbox: str | None,
    image: str | None,
    with_packages: tuple[str, ...],
    mounts: tuple[Path, ...],
    token_budget: tuple[tuple[str, int | None], ...],
    container_budget: tuple[tuple[str, int | None], ...],
    budget_period: Period,
    as_json: bool,
    **caps: Any,
) -> None:
    """Serve a Responses API with containers, shell and skills, over any model.

    With SKILLKIT_GATEWAY_TOKEN set, that is the only API key, and skills are loaded with your
    own registry login. Without it, each caller's API key is their own registry token.

    \b
      skillkit gateway --profile ollama
    """
    require_unix()
    user = config.load_settings(
        registry=registry, profile=profile, base_url=base_url, api=api, sandbox=sandbox, image=image
    )
    # Set but empty is refused: a lost secret must not open the gateway to the whole registry.
    token = os.environ.get("SKILLKIT_GATEWAY_TOKEN")
    key = os.environ.get("SKILLKIT_GATEWAY_KEY")
    settings = GatewaySettings(
        data_dir=config.user_path(data or config.data_dir() / "gateway").absolute(),
        key=key and key.strip(),
        backend=user.sandbox,
        image=user.image,
        packages=own_packages(with_packages, user),
        mounts=own_mounts(mounts),
        registry=user.registry,
        endpoint=user.endpoint(),
        token=token and token.strip(),
        registry_token=user.token_for(user.registry) if token else None,
        budgets=Budgets(
            period=budget_period,
            tokens=dict(token_budget),
            container_seconds=dict(container_budget),
        ),
        **caps,
    )
    if settings.database and settings.backend != "kubernetes":
        raise ConfigError(
            "--database needs --sandbox kubernetes, so that every replica can reach each container",
            hint="Add that, or leave out --database to run one gateway with its own folder.",
        )
    # This refuses a size in which nothing could run.
    Limits(memory=settings.max_memory, cpus=settings.max_cpus)

    def announce(address: str, port: int, backend: str) -> None:
        url = f"http://[{address}]:{port}/v1" if ":" in address else f"http://{address}:{port}/v1"
        _describe(settings, backend)
        if not ipaddress.ip_address(address).is_loopback:
            output.warn(f"tokens reach {address} in plain HTTP; put a TLS proxy in front of it")
        facts = {"base_url": url, "sandbox": backend, "data": str(settings.data_dir)}
        output.result(json.dumps(facts) if as_json else f"Serving the gateway at {url}")

    from skillkit.gateway.app import serve

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    asyncio.run(serve(settings, host, port, on_ready=announce, on_pull=announce_pull))


def _describe(settings: GatewaySettings, backend: str) -> None:
    upstream, registry = (
        http.shown(http.parse_url(url)) for url in (settings.endpoint.base_url, settings.registry)
    )
    keys = "SKILLKIT_GATEWAY_TOKEN" if settings.token else "each caller's registry token"
    output.note(f"Model:    {upstream} ({settings.endpoint.api})")
    output.note(f"Skills:   {registry}")
    output.note(f"API key:  {keys}")
    output.note(f"Sandbox:  {backend}")
    output.note(f"Network:  {', '.join(settings.allowed_domains) or 'none'}")
    output.note(f"Data:     {settings.data_dir}")
    if settings.endpoint.base_url.rstrip("/") == OPENAI_URL and not settings.endpoint.api_key:
        output.warn(
            "no model is configured, so every response will fail. Set OPENAI_API_KEY, "
            "ANTHROPIC_API_KEY or GEMINI_API_KEY, or name an endpoint with --profile or --base-url"
        )
