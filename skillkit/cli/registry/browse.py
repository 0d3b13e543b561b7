"""`skillkit list` and `skillkit show`."""

import click

from skillkit import wire
from skillkit.bundle.sign import signing_key
from skillkit.cli import output
from skillkit.cli.options import namespace_filter
from skillkit.cli.registry.options import client_options
from skillkit.cli.registry.wording import format_time, states, summary
from skillkit.client.lifecycle import evaluations_of
from skillkit.client.registry import connect
from skillkit.errors import IntegrityError

SHORT_DIGEST = len("sha256:") + 12


@click.command("list")
@namespace_filter
@client_options
def list_skills(namespace: str | None, registry: str | None, as_json: bool) -> None:
    """List the registry's skills, by name."""
    with connect(registry) as client:
        skills = sorted(client.skills(namespace), key=lambda skill: (skill.namespace, skill.name))
    if as_json:
        output.print_json({"skills": [skill.model_dump() for skill in skills]})
    elif skills:
        print_skills(skills)
    else:
        within, option = (
            (f" in {namespace}", f" --namespace {namespace}") if namespace else ("", "")
        )
        output.note(f"{client.url} has no skills{within} that you may read.")
        output.note("See your roles with: skillkit namespace list")
        output.note(f"Add a skill with: skillkit publish PATH{option}")


@click.command()
@click.argument("ref")
@client_options
def show(ref: str, registry: str | None, as_json: bool) -> None:
    """Show a skill and its versions.

    REF is an ID, a name or namespace/name, optionally with @3, @1.2.0, @^1.2 or @latest.
    """
    with connect(registry) as client:
        [chosen] = client.locate([ref])
        skill = client.skill(chosen.skill_id)
        versions = list(client.versions(skill.id))[::-1]
        signatures = [_verify_signature(chosen, each) for each in client.signatures(chosen).data]
        results = evaluations_of(client, chosen)
    if as_json:
        output.print_json(
            {
                "skill": skill.model_dump(),
                "version": chosen.model_dump(),
                "versions": [version.model_dump() for version in versions],
                "signatures": signatures,
                "evaluations": [each.model_dump(mode="json") for each in results],
            }
        )
        return
    output.result(f"{skill.namespace}/{skill.name}", bold=True)
    output.result(output.one_line(chosen.description))
    if skill.deprecation:
        output.result(f"It is {skill.deprecation}", fg="yellow")
    output.result()
    output.result(f"ID       {skill.id}")
    label = f" ({chosen.shown_label})" if chosen.label else ""
    output.result(f"Version  {chosen.version}{label}")
    output.result(f"Content  {output.count(chosen.file_count, 'file')}, {chosen.size:,} bytes")
    output.result(f"Digest   {chosen.digest}")
    _print_claims(chosen)
    for each in signatures:
        signer = each["fingerprint"] or "INVALID: it does not match this name and digest"
        output.result(f"Signed   {signer} (added by {output.one_line(str(each['added_by']))})")
    for result in sorted(results, key=lambda each: each.precedence, reverse=True):
        _print_result(result)
    if state := states(chosen):
        output.result(f"State    {', '.join(state)}", fg="yellow")
    output.result()
    output.print_table(
        ["VERSION", "LABEL", "PUBLISHED (UTC)", "DIGEST", ""],
        (_version_row(skill, version) for version in versions),
    )


def print_skills(skills: list[wire.Skill]) -> None:
    output.print_table(["NAME", "ID", "DEFAULT", "LATEST", "DESCRIPTION"], map(_skill_row, skills))


def _print_claims(version: wire.Version) -> None:
    """Print the CI job, origin and notes. Every line is indented, so none can pose as a field."""
    if job := version.ci_job:
        output.result(f"CI job   {job.place} (as signed by {job.issuer})")
        for title, value in job.facts.items():
            if title not in ("Issuer", "Subject", "Repository"):
                output.result(f"{'':9}{title.lower()} {value}")
    origin = version.origin or wire.Origin()
    if origin.place:
        output.result(f"Origin   {origin.place} (as stated by the publisher)")
    if origin.license:
        output.result(f"Licence  {origin.license}")
    for number, line in enumerate((version.notes or "").splitlines()):
        output.result(f"{'' if number else 'Notes':9}{line}".rstrip())


def _print_result(result: wire.Evaluation) -> None:
    graded = ", model-graded" if result.model_graded else ""
    agent = f"{result.agent} {result.agent_version or ''}".strip()
    output.result(f"Eval     {result.model} in {agent}")
    output.result(f"         {result.finding}", fg="red" if result.is_regression else None)
    if result.pooled:
        output.result(f"         {result.pooled} passed over this run and those that it repeats")
    output.result(
        f"         {output.count(result.cases, 'case')}{graded}, "
        f"as reported by the publisher ({output.one_line(result.reported_by)})"
    )
    if result.unchecked_cases:
        output.result("         Its model-written cases have not been checked.", fg="yellow")
    if result.flaw:
        output.result(f"         {result.flaw.capitalize()}.", fg="yellow")


def _verify_signature(version: wire.Version, signature: wire.Signature) -> dict[str, object]:
    """Verify a signature. Its key is read from it, not taken on the registry's word."""
    try:
        key = signing_key(
            signature.signature, f"{version.namespace}/{version.name}", version.digest
        )
    except IntegrityError:
        return signature.model_dump() | {"valid": False, "fingerprint": None, "key": None}
    return signature.model_dump() | {"valid": True, "fingerprint": key.fingerprint, "key": str(key)}


def _skill_row(skill: wire.Skill) -> list[str]:
    text = summary(skill.description)
    if mark := skill.deprecation:
        text = f"({mark.model_copy(update={'reason': summary(mark.reason)})}) {text}"
    if skill.default_state not in ("served", None):
        text = f"({skill.default_state}) {text}"
    name = f"{skill.namespace}/{skill.name}"
    return [name, skill.id, skill.default_version, skill.latest_version, text]


def _version_row(skill: wire.Skill, version: wire.Version) -> list[str]:
    pointers = {"default": skill.default_version, "latest": skill.latest_version}
    held = [name for name, number in pointers.items() if number == version.version]
    return [
        version.version,
        version.shown_label or "-",
        format_time(version.created_at),
        version.digest[:SHORT_DIGEST],
        ", ".join([*held, *states(version)]),
    ]
