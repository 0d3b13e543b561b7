"""Chooses the endpoint for another vendor's agent, and says how its requests get there."""

import os
from dataclasses import replace

from skillkit import http
from skillkit.config import Endpoint, Settings
from skillkit.config.endpoints import BUILT_IN, ROUTES, named_endpoint
from skillkit.errors import ConfigError
from skillkit.evals.agents.program import Program
from skillkit.model import open_model
from skillkit.model.factory import check_endpoint
from skillkit.outbound.dialer import Origin, basic_credentials
from skillkit.sandbox.egress.route import Route

# Each vendor's own server, which has only its own API, and how its models' names start.
_VENDORS = {"openai": "gpt-", "anthropic": "claude-", "gemini": "gemini-"}
_SHARED_WITH_VENDOR = {"model", "retries", "reasoning_effort"}


def endpoint_for(program: Program, settings: Settings) -> Endpoint:
    """Return the endpoint that the user named, or else the one of the program's vendor."""
    endpoint = settings.endpoint()
    if endpoint.api != program.api and not _is_named_for(program, settings):
        # The key and the headers were meant for another vendor.
        shared = settings.model_dump(include=_SHARED_WITH_VENDOR, exclude_unset=True)
        endpoint = named_endpoint(program.profile, settings.profiles, shared)
    _check_api(program, endpoint)
    _check_vendor(program, endpoint)
    check_endpoint(endpoint)
    return replace(endpoint, api=program.api)


def _is_named_for(program: Program, settings: Settings) -> bool:
    """Return whether the user chose an address for this program, or for all programs."""
    if settings.profile:
        return True
    # OPENAI_BASE_URL gives way to the vendor's own variable, such as ANTHROPIC_BASE_URL.
    own = named_endpoint(program.profile, {}, {}).base_url
    has_own = own != BUILT_IN[program.profile]["base_url"]
    gives_way = has_own and settings.base_url == os.getenv("OPENAI_BASE_URL")
    return "base_url" in settings.model_fields_set and not gives_way


def _vendor_of(endpoint: Endpoint) -> str | None:
    hosts = {http.parse_url(BUILT_IN[name]["base_url"]).host: name for name in _VENDORS}
    return hosts.get(http.parse_url(endpoint.base_url).host)


def _check_api(program: Program, endpoint: Endpoint) -> None:
    # Responses is the default, so it says nothing of a server that may well have both APIs.
    may_have_others = endpoint.api == "responses" and not _vendor_of(endpoint)
    if endpoint.api != program.api and not may_have_others:
        raise ConfigError(
            f"{program.name} needs the {program.api} API, but "
            f"{http.shown(http.parse_url(endpoint.base_url))} is set up for {endpoint.api}",
            hint=f"Give it its own profile, as in --agent {program.name}@{program.profile}, or "
            f'one in config.toml with api = "{program.api}".',
        )


def _check_vendor(program: Program, endpoint: Endpoint) -> None:
    if not (vendor := _vendor_of(endpoint)):
        return
    others = [name for name in _VENDORS if name != vendor]
    variable = BUILT_IN[vendor]["api_key_env"]
    foreign_keys = {os.getenv(BUILT_IN[name]["api_key_env"], "").strip() for name in others}
    is_foreign = endpoint.api_key in foreign_keys - {os.getenv(variable, "").strip()}
    if is_foreign or not (endpoint.api_key or endpoint.headers):
        raise ConfigError(
            f"{program.name} has no key for {vendor}",
            hint=f"Set {variable}, or name another endpoint with --base-url. The agent's own "
            "login is not used.",
        )
    if (endpoint.model or "").startswith(tuple(_VENDORS[name] for name in others)):
        raise ConfigError(
            f"{program.name} uses {vendor}, which has no model {endpoint.model}",
            hint=f"Give it its own, as in --agent {program.name}=MODEL.",
        )


async def route_to(endpoint: Endpoint, program: Program) -> Route:
    """Return the route that sends a request where, and as whom, skillkit's own client would."""
    async with open_model(endpoint) as model:
        url, headers, secrets = model.addressing()
    if url.userinfo:
        login = basic_credentials(url.userinfo.decode()).decode()
        headers = {**headers, "Authorization": login}
        secrets = [*secrets, login.removeprefix("Basic ")]
    return Route(
        path=f"/v1/{ROUTES[endpoint.api]}",
        origin=Origin.parse(url.netloc, tls=url.scheme == "https"),
        target=url.raw_path,
        headers=headers,
        passed_headers=["accept", "user-agent", *program.headers],
        secrets=secrets,
    )
