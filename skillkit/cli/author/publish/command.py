"""`skillkit publish`: upload skills to the registry."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from skillkit import wire
from skillkit.cli import output
from skillkit.cli.author.publish import preflight, report
from skillkit.cli.author.publish.report import Failure
from skillkit.cli.options import project_namespace_option, registry_option, repeated
from skillkit.cli.registry.new_namespace import note_if_new
from skillkit.client.registry import RegistryClient
from skillkit.errors import ConflictError, ForbiddenError, SkillkitError
from skillkit.files import read_text
from skillkit.release.checks import Upload
from skillkit.release.connections import Connections, connect_to_publish
from skillkit.release.overlaps import with_overlaps
from skillkit.release.planning import PublishStep, plan, with_namespace_rules
from skillkit.release.provenance import Provenance
from skillkit.release.requirements import check_requirements
from skillkit.release.reverts import revert_notices
from skillkit.release.uploading import Outcome, carry_out
from skillkit.sources.signing.ssh_keygen import choose_key, sign_all
from skillkit.wire.gate import FOR_ONE_CASE


@click.command()
@click.argument(
    "sources", metavar="SOURCE...", nargs=-1, required=True, type=click.Path(readable=False)
)
@project_namespace_option
@click.option("--skip-invalid", is_flag=True, help="Publish the others if a skill has an error.")
@repeated("--exclude PATTERN", "exclude", "Leave out the skills of this name or folder.")
@click.option("--notes", metavar="TEXT", help="Release notes, in place of those that are found.")
@click.option(
    "--notes-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Read the release notes from this file.",
)
@click.option("--include-ignored", is_flag=True, help="Upload what git ignores without a warning.")
@click.option("--no-default", is_flag=True, help="Leave each skill's default version as it is.")
@click.option("--sign", is_flag=True, help="Sign each skill, changed or not, with your SSH key.")
@click.option("--key", metavar="FILE", help="Sign with this key.  [default: git's user.signingkey]")
@click.option("--eval", "with_eval", is_flag=True, help="Attach each skill's `skillkit eval` runs.")
@click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
@registry_option
@output.json_option
def publish(
    sources: tuple[str, ...],
    namespace: str | None,
    skip_invalid: bool,
    exclude: tuple[str, ...],
    notes: str | None,
    notes_file: Path | None,
    include_ignored: bool,
    no_default: bool,
    sign: bool,
    key: str | None,
    with_eval: bool,
    dry_run: bool,
    registry: str | None,
    as_json: bool,
) -> None:
    """Upload the skills that changed, if none has an error, a secret or hidden text.

    SOURCE is a folder, a zip or a git URL, with skills anywhere inside. A new version becomes
    the default unless it is a prerelease, and so does earlier content that has returned. Each
    records its commit, and has notes from the skill's changelog or else from git's log.

    With no token, a CI job publishes by its own identity. See `skillkit trust`.

    \b
      skillkit publish skills/ --namespace team
    """
    notes = _given_notes(notes, notes_file)
    # An empty --key, as from an unset variable, must not lead to an unsigned release.
    key = choose_key(key) if sign or key is not None else None
    with ExitStack() as stack:
        found = preflight.find_all(stack, sources, namespace, exclude)
        uploads, skipped = preflight.check_all(*found, skip_invalid=skip_invalid, as_json=as_json)
        namespaces, provenance = [each.namespace for each in uploads], Provenance()
        connections = stack.enter_context(connect_to_publish(registry, namespaces))
        steps = connections.steps(uploads, partial(plan, keep_default=no_default))
        results = _saved_results(connections, steps, keep_default=no_default) if with_eval else {}
        steps = _with_requirements(connections, steps)
        steps = connections.steps(steps, partial(provenance.describe_for, notes=notes))
        for step in steps:
            report.warn_of_default(step, keep_default=no_default)
            if step.adds_version and (notice := step.upload.lfs_notice()):
                output.warn(f"{notice}\n  Publish from a clone, after: git lfs pull")
        steps = connections.steps(steps, with_overlaps)
        report.warn_of_overlaps(steps)
        for name in dict.fromkeys(step.namespace for step in steps if step.action == "new-skill"):
            note_if_new(connections.clients[name], name)
        if not include_ignored:
            preflight.disclose_ignored(steps, provenance, ask=not dry_run)
        if dry_run:
            foresee = partial(with_namespace_rules, results=results, keep_default=no_default)
            steps = [
                replace(step, refusal=step.refusal and _fewest_trials(step.refusal, step.upload))
                for step in connections.steps(steps, foresee)
            ]
            succeeded = report.preview(steps, skipped, keep_default=no_default, as_json=as_json)
        else:
            signatures = _sign(steps, key) if key else {}
            succeeded = _publish_all(
                connections,
                steps,
                skipped,
                signatures,
                results,
                no_default=no_default,
                as_json=as_json,
            )
    if not succeeded:
        raise click.exceptions.Exit(1)


def _given_notes(text: str | None, file: Path | None) -> str | None:
    if file and text is not None:
        raise click.UsageError("Give --notes or --notes-file, not both.")
    notes = read_text(file) if file else text
    if notes and len(notes) > wire.MAX_NOTES_CHARS:
        raise click.UsageError(f"The notes are longer than {wire.MAX_NOTES_CHARS:,} characters.")
    return notes


def _saved_results(
    connections: Connections, steps: Sequence[PublishStep], *, keep_default: bool
) -> dict[Upload, list[wire.NewEvaluation]]:
    from skillkit.cli.author.publish.evaluations import saved_results  # Slow to import.

    def gate_hints(missing: Sequence[Upload]) -> dict[Upload, str]:
        foresee = partial(with_namespace_rules, results={}, keep_default=keep_default)
        foreseen = connections.steps([step for step in steps if step.upload in missing], foresee)
        return {
            step.upload: _fewest_trials(step.refusal, step.upload).hint or ""
            for step in foreseen
            if step.refusal and step.action == "needs-eval"
        }

    return saved_results([step.upload for step in steps], gate_hints)


def _fewest_trials(refusal: ConflictError, upload: Upload) -> ConflictError:
    """Return a refusal that asks for no more trials than the skill's cases need."""
    if not (refusal.hint and FOR_ONE_CASE in refusal.hint and Path(upload.path).is_dir()):
        return refusal
    from skillkit.cli.author.publish.evaluations import spread_over_cases  # Slow to import.

    return ConflictError(refusal.message, hint=spread_over_cases(refusal.hint, Path(upload.path)))


def _with_requirements(connections: Connections, steps: Sequence[PublishStep]) -> list[PublishStep]:
    """Warn of each doubtful requirement, and refuse the skills that have a wrong one."""
    refusals = {}
    for problem in check_requirements(connections, steps):
        if problem.is_mistake and problem.upload not in refusals:
            refusals[problem.upload] = ConflictError(problem.message, hint=problem.hint)
        else:
            output.warn(f"{problem.message}\n  {problem.hint}")
    return [
        step.refused("missing-requirement", why) if (why := refusals.get(step.upload)) else step
        for step in steps
    ]


def _sign(steps: Sequence[PublishStep], key: str) -> dict[Upload, str]:
    """Sign every skill before any upload, so that a key that fails leaves no version unsigned."""
    uploads = [step.upload for step in steps if not step.refusal]
    skills = [(f"{each.namespace}/{each.name}", each.digest) for each in uploads]
    signatures = sign_all(key, skills, interactive=sys.stdin.isatty())
    return dict(zip(uploads, signatures, strict=True))


def _publish_all(
    connections: Connections,
    steps: Sequence[PublishStep],
    skipped: Sequence[Failure],
    signatures: Mapping[Upload, str],
    results: Mapping[Upload, Sequence[wire.NewEvaluation]],
    *,
    no_default: bool,
    as_json: bool,
) -> bool:
    done: dict[Upload, Outcome] = {}
    missing: dict[Upload, str | None] = dict.fromkeys(step.upload for step in steps)
    all_signed = True
    try:
        for position, step in enumerate(steps, 1):
            upload, found = step.upload, results.get(step.upload, ())
            client = connections.clients[step.namespace]
            if step.uploads:
                output.note(f"[{position}/{len(steps)}] Uploading {upload.full_name}")
            try:
                outcome = carry_out(client, step, keep_default=no_default, evaluations=found)
            except (SkillkitError, OSError) as error:
                missing[upload] = str(error)
                if not isinstance(error, ConflictError):  # A conflict concerns this skill alone.
                    raise
                output.error(f"{upload.path}: {_fewest_trials(error, upload)}")
                continue
            del missing[upload]
            done[upload] = outcome
            if signature := signatures.get(upload):
                done[upload] = outcome = _add_signature(client, outcome, signature)
                all_signed &= outcome.signed_by is not None
            if not as_json and report.is_worth_a_line(step, len(steps)):
                output.result(report.summary(outcome))
    finally:
        # What was published stays published, so the user must hear of it even after a failure.
        report.print_totals(steps, done, missing, skipped, as_json=as_json)
    for namespace, client in connections.clients.items():
        restored = [
            done[each] for each in done if each.namespace == namespace and done[each].restored
        ]
        for notice in revert_notices(client, restored):
            output.warn(notice)
    return all_signed and not missing


def _add_signature(client: RegistryClient, outcome: Outcome, signature: str) -> Outcome:
    try:
        stored = client.add_signature(outcome.version, signature)
    except ForbiddenError as error:  # It concerns this skill alone.
        output.error(f"{outcome.version.pin} does not have your signature: {error}")
        return outcome
    except SkillkitError:
        output.warn(f"{outcome.version.pin} is published without your signature. Publish again.")
        raise
    return replace(outcome, signed_by=stored.fingerprint)
