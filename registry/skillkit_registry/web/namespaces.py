"""The pages for namespaces and their rules."""

from typing import NamedTuple

from fastapi import Response
from pydantic import ValidationError
from sqlalchemy import Connection

from skillkit import wire
from skillkit.errors import RegistryError
from skillkit.wire.gate import MAX_MIN_TRIALS
from skillkit_registry.access import Caller
from skillkit_registry.store import accounts, members, namespaces, scopes, trust
from skillkit_registry.web.context import PageContext, Text, ThisContext
from skillkit_registry.web.formatting import namespace_url
from skillkit_registry.web.guard import page_router
from skillkit_registry.web.listing import ROWS_PER_PAGE, search_and_page

router = page_router("/ui/namespaces")


class Rule(NamedTuple):
    title: str
    help: str


RULES = {
    "public": Rule("Public", "Anyone who can reach the registry can read its skills."),
    "require_review": Rule("Require review", "A second person approves each new version."),
    "require_eval": Rule(
        "Require an eval", "A version needs a result from a real model to become the default."
    ),
    "report_use": Rule(
        "Report use", "Agents say which of its skills they use, and when. Never a prompt."
    ),
}


def namespace_names(connection: Connection, caller: Caller) -> list[str]:
    return [namespace.id for namespace in namespaces.list_namespaces(connection, caller)]


def browsable_namespaces(connection: Connection, caller: Caller, chosen: str | None) -> list[str]:
    """Return the namespaces that a list may be narrowed to, of which `chosen` must be one."""
    if chosen:
        namespaces.get_namespace(connection, caller, chosen)
    if not (names := namespace_names(connection, caller)):
        caller.require_user()  # Nothing is public, so signing in is all there is to do.
    return names


@router.get("")
def namespace_list(context: ThisContext) -> Response:
    context.caller.require_user()
    with context.registry.database.read() as connection:
        found = namespaces.list_namespaces(connection, context.caller)
    return context.page("namespaces", namespaces=found, rules=RULES)


@router.post("")
def create_namespace(context: ThisContext, name: Text) -> Response:
    with context.write(scopes.namespace(name)) as connection:
        created = namespaces.create_namespace(connection, context.caller, name, **_ticked(context))
    text = f"Created the {'public' if created.public else 'private'} namespace {created.id}."
    return context.done(text, namespace_url(created.id))


@router.get("/{name}")
def namespace_page(context: ThisContext, name: str, q: str = "") -> Response:
    caller = context.caller
    with context.registry.database.read() as connection:
        namespace = namespaces.get_namespace(connection, caller, name)
        is_member = caller.can("reader", name)
        listed = members.list_members(connection, caller, name) if is_member else []
        rules = trust.list_rules(connection, caller, name) if caller.can("admin", name) else []
    return context.page(
        "namespace",
        namespace=namespace,
        page=search_and_page(context, listed, str),
        searchable=bool(q) or len(listed) > ROWS_PER_PAGE,
        q=q,
        trust_rules=rules,
        rules=RULES,
    )


@router.post("/{name}")
def update_namespace(context: ThisContext, name: str) -> Response:
    edits = context.form.edits(**_ticked(context))
    with context.write(scopes.namespace(name)) as connection:
        before = namespaces.get_namespace(connection, context.caller, name)
        namespaces.update_namespace(connection, context.caller, name, **edits)
    changes = accounts.changed(before, **edits)
    text = f"Saved the settings of {name}: {_describe(changes)}." if changes else "Nothing changed."
    present = before.model_dump(include=RULES.keys() - edits.keys())
    if theirs := {rule: on for rule, on in present.items() if context.form.differs(rule, on)}:
        text += f" Since you opened the page, someone else has set these: {_describe(theirs)}."
    return context.done(text, namespace_url(name), tone="warn" if theirs or not changes else "good")


@router.post("/{name}/eval-gate")
def set_eval_gate(context: ThisContext, name: str) -> Response:
    with context.write(scopes.namespace(name)) as connection:
        before = namespaces.get_with_role(connection, context.caller, name, "admin").gate_summary
        context.form.require_current("gate", before, f"someone else has changed the gate of {name}")
        gate = _typed_gate(context)
        namespaces.update_namespace(connection, context.caller, name, **gate.model_dump())
    text = f"Saved the eval gate of {name}." if gate.gate_summary else f"{name} has no eval gate."
    return context.done(text, namespace_url(name))


def _typed_gate(context: PageContext) -> wire.EvalGate:
    text = context.form.text
    try:
        return wire.EvalGate(
            eval_min_trials=int(text("trials") or 0),
            eval_min_pass=float(text("percent") or 0) / 100,
            eval_no_regression=text("no_regression") == "on",
            eval_agents=_names(text("agents")),
            eval_models=_names(text("models")),
        )
    except ValueError as error:
        faults = error.errors() if isinstance(error, ValidationError) else []
        what = str(faults[0]["loc"][0]).removeprefix("eval_") if faults else "numbers"
        raise RegistryError(
            f"the gate's {what.replace('_', ' ')} cannot be that",
            hint=f"Give up to {MAX_MIN_TRIALS} trials, up to 100 percent, and up to 8 agents and "
            "8 models. An agent's name is in lower case, such as codex.",
        ) from error


def _names(typed: str) -> list[str]:
    return [name for each in typed.split(",") if (name := each.strip()) not in ("", "any")]


def _ticked(context: PageContext) -> dict[str, bool]:
    return {rule: context.form.text(rule) == "on" for rule in RULES}


def _describe(settings: dict[str, bool]) -> str:
    return ", ".join(
        f"“{RULES[rule].title}” {'on' if on else 'off'}" for rule, on in settings.items()
    )
