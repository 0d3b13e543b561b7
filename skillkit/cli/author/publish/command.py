"""`skillkit publish`: upload skills to the registry."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import click

from skillkit import wire
from skillkit.bundle.files.disk import open_named
from skillkit.cli import output
from skillkit.cli.author.publish import report
from skillkit.cli.author.publish.preflight import check_all
from skillkit.cli.author.publish.report import Outcome
from skillkit.cli.options import namespace_option, registry_option
from skillkit.client.lifecycle import attach_evaluation
from skillkit.client.planning import PublishStep, Upload, eval_refusals, plan, with_review_needs
from skillkit.client.registry import RegistryClient, connect
from skillkit.errors import BundleError, ConflictError, SkillkitError
from skillkit.sources.signing.ssh_keygen import choose_key, sign_all


@click.command()
@click.argument(
    "paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@namespace_option
@click.option("--no-default", is_flag=True, help="Leave each skill's default version as it is.")
@click.option("--sign", is_flag=True, help="Sign each skill, changed or not, with your SSH key.")
@click.option("--key", metavar="FILE", help="Sign with this key.  [default: git's user.signingkey]")
@click.option("--eval", "with_eval", is_flag=True, help="Attach each skill's last `skillkit eval`.")
@click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
@registry_option
@output.json_option
def publish(
    paths: tuple[Path, ...],
    namespace: str,
    no_default: bool,
    sign: bool,
    key: str | None,
    with_eval: bool,
    dry_run: bool,
    registry: str | None,
    as_json: bool,
) -> None:
    """Upload skills to the registry, if none has an error, a secret or hidden text.

    PATH is a skill's folder, a zip, or a folder with skills anywhere inside. A new version
    becomes the default unless it is a prerelease. Unchanged skills are not uploaded.
    """
    # An empty --key, as from an unset variable, must not lead to an unsigned release.
    key = choose_key(key) if sign or key is not None else None
    uploads = check_all(paths, namespace, as_json=as_json)
    results = {}
    if with_eval:
        from skillkit.cli.author.publish.evaluations import saved_results  # Slow to import.

        results = saved_results(uploads)
    with connect(registry) as client:
        steps = plan(client, uploads)
        for step in steps:
            if step.takes_default(keep_default=no_default):
                report.warn_of_downgrade(step)
        if dry_run:
            steps = with_review_needs(client, steps)
            refusals = eval_refusals(client, steps, results, keep_default=no_default)
            succeeded = report.preview(steps, refusals, keep_default=no_default, as_json=as_json)
        else:
            signatures = _sign(steps, key) if key else {}
            succeeded = _publish_all(
                client, steps, signatures, results, keep_default=no_default, as_json=as_json
            )
    if not succeeded:
        raise click.exceptions.Exit(1)


def _sign(steps: Sequence[PublishStep], key: str) -> dict[Upload, str]:
    """Sign every skill before any upload, so that a key that fails leaves no version unsigned."""
    uploads = [step.upload for step in steps if step.action != "label-conflict"]
    skills = [(f"{each.namespace}/{each.name}", each.digest) for each in uploads]
    signatures = sign_all(key, skills, interactive=sys.stdin.isatty())
    return dict(zip(uploads, signatures, strict=True))


def _publish_all(
    client: RegistryClient,
    steps: Sequence[PublishStep],
    signatures: Mapping[Upload, str],
    results: Mapping[Upload, wire.NewEvaluation],
    *,
    keep_default: bool,
    as_json: bool,
) -> bool:
    done: dict[Upload, Outcome] = {}
    missing: dict[Upload, str | None] = dict.fromkeys(step.upload for step in steps)
    try:
        for position, step in enumerate(steps, 1):
            upload, progress = step.upload, f"{position}/{len(steps)}"
            try:
                outcome = _publish_one(client, step, results.get(upload), keep_default, progress)
            except (SkillkitError, OSError) as error:
                missing[upload] = str(error)
                if not isinstance(error, ConflictError):  # A conflict concerns this skill alone.
                    raise
                output.error(f"{upload.path}: {error}")
                continue
            del missing[upload]
            done[upload] = outcome
            if signature := signatures.get(upload):
                done[upload] = outcome = _add_signature(client, outcome, signature)
            if not as_json:
                output.result(report.summary(outcome))
    finally:
        # What was published stays published, so the user must hear of it even after a failure.
        report.print_totals(list(done.values()), missing, as_json=as_json)
    return not missing


def _publish_one(
    client: RegistryClient,
    step: PublishStep,
    result: wire.NewEvaluation | None,
    keep_default: bool,
    progress: str,
) -> Outcome:
    upload = step.upload
    if step.action == "label-conflict":
        raise report.label_conflict(upload)
    if step.existing and step.default:
        if result:
            attach_evaluation(client, step.existing, result)
        return Outcome(step.existing, step.default.version, created=False, evaluation=result)
    output.note(f"[{progress}] Uploading {upload.full_name}")
    with open_named(upload.path) as bundle:
        if bundle.digest != upload.digest:
            raise BundleError("it changed after it was checked", hint="Publish again.")
        reply = client.publish(
            bundle,
            name=upload.name,
            namespace=upload.namespace,
            default=False if keep_default else None,
            evaluation=result,
        )
    if reply.version.review == "pending":
        output.note(f"Another publisher must run: skillkit review approve {reply.version.pin}")
    return Outcome(reply.version, reply.skill.default_version, reply.created, evaluation=result)


def _add_signature(client: RegistryClient, outcome: Outcome, signature: str) -> Outcome:
    try:
        stored = client.add_signature(outcome.version, signature)
    except SkillkitError:
        output.warn(f"{outcome.version.pin} is published without your signature. Publish again.")
        raise
    return replace(outcome, signed_by=stored.fingerprint)
