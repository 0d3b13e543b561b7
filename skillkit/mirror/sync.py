"""One run of a mirror, which makes the registry agree with one commit of a repository.

A run keeps no state of its own: it compares the commit with what the registry has. So any machine
can make the next run, and that run finishes whatever an interrupted one left.
"""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from skillkit import wire
from skillkit.bundle.scan.rules import SCAN_RULES
from skillkit.client import lifecycle, mirrors
from skillkit.client.registry import RegistryClient
from skillkit.errors import (
    AuthenticationError,
    BundleError,
    ForbiddenError,
    IntegrityError,
    NotFoundError,
    RateLimitError,
    RegistryError,
    SkillkitError,
)
from skillkit.mirror.departures import departures
from skillkit.mirror.report import Entry, Status, SyncReport
from skillkit.mirror.rules import RuleChanges, scan_waivers
from skillkit.mirror.upstream import Upstream, followed_branch
from skillkit.release import checks
from skillkit.release.candidates import candidates_of, excluded_from
from skillkit.release.checks import Checked
from skillkit.release.namespaces import NamespaceChooser
from skillkit.release.planning import PublishStep, plan, with_namespace_rules
from skillkit.release.provenance import Provenance
from skillkit.release.requirements import check_requirements
from skillkit.release.reverts import revert_notices
from skillkit.release.uploading import Outcome, carry_out
from skillkit.sources import Fetcher
from skillkit.sources.protocol import OpenedSource

_IN_STEP = ("added", "updated", "returned", "unchanged")


@dataclass(frozen=True, kw_only=True)
class SyncOptions:
    rules: RuleChanges = field(default_factory=RuleChanges)
    take_over: Sequence[str] = ()
    """Patterns for the names of the skills from elsewhere that this run may make its own."""
    dry_run: bool = False
    on_upload: Callable[[int, int], None] | None = None
    """Is told the number of each upload before it starts, and the number of them all."""


def sync(
    client: RegistryClient,
    fetcher: Fetcher,
    upstream: Upstream,
    namespace: str,
    options: SyncOptions,
) -> SyncReport:
    """Bring upstream's skills into a namespace. What stops the run is the report's `error`."""
    known = upstream.mirror_among(mirrors.list_mirrors(client, namespace))
    settings = known or wire.MirrorSettings(
        namespace=namespace, repository=upstream.repository, folder=upstream.folder
    )
    settings = options.rules.applied_to(settings.model_copy(update={"rev": upstream.rev}))
    report = SyncReport(settings, notices=list(upstream.notices))
    if known and (branch := followed_branch(known)) and branch != upstream.rev:
        read = upstream.rev or "the default branch"
        report.notices.append(f"the mirror followed {branch}, but this command names {read}")
    try:
        with fetcher.open(upstream.ref, exclude=settings.exclude) as opened:
            report.commit = opened.commit
            report.notices += opened.content.notices
            report.entries += [
                Entry(status="excluded", name=each.name, folder=each.folder)
                for each in excluded_from(opened.content)
            ]
            if not (opened.content.folders or report.entries):
                raise NotFoundError(
                    f"{upstream.ref} has no SKILL.md, so nothing was changed",
                    hint="Check the address, its revision and its folder.",
                )
            mirror = known if options.dry_run else mirrors.save_mirror(client, settings)
            _Run(client, opened, mirror, options, report).complete()
    except SkillkitError as error:
        report.error = str(error)
    return report


class _Run:
    """Fills in the report as it goes. `mirror` is None only in the dry run of a new mirror."""

    def __init__(
        self,
        client: RegistryClient,
        opened: OpenedSource,
        mirror: wire.Mirror | None,
        options: SyncOptions,
        report: SyncReport,
    ) -> None:
        self._client, self._opened, self._mirror = client, opened, mirror
        self._options, self._report = options, report
        self._namespace = report.settings.namespace
        versions = mirrors.mirrored_versions(client, mirror) if mirror else []
        self._marked = {v.name for v in versions if v.deprecation and v.deprecation.by_mirror}
        self._owned = {each.name: each for each in versions}
        self._outcomes: list[Outcome] = []

    def complete(self) -> None:
        present = self._read_all()
        unreadable = {f for each in present if not each.name for f in each.candidate.folders}
        self._upload_all([ready for each in present if (ready := self._sift(each, unreadable))])
        self._mark_departures(present)
        if self._mirror and not (self._options.dry_run or self._report.has_failed):
            mirrors.record_sync(self._client, self._mirror, self._opened.commit)
        self._report.notices += revert_notices(self._client, self._outcomes)

    def _read_all(self) -> list[Checked]:
        """Read upstream's skills. Of two with one name, the one that is mirrored keeps it."""
        repository = self._report.settings.repository  # A clone stands for its remote.
        found = [
            checks.read(replace(each, repository=repository), repair=True)
            for each in candidates_of(self._opened, NamespaceChooser(self._namespace))
        ]
        found.sort(key=self._is_mirrored, reverse=True)
        present = checks.in_source_order(list(checks.one_of_each_name(found)))
        if any(each.is_name_taken for each in present):
            self._report.notices.append(
                "a namespace holds one skill of each name. Choose it with --exclude FOLDER, "
                "or mirror SOURCE#FOLDER into another namespace."
            )
        return present

    def _is_mirrored(self, checked: Checked) -> bool:
        last = self._owned.get(checked.name or "")
        return bool(last and last.origin and last.origin.folder in checked.candidate.folders)

    def _sift(self, checked: Checked, unreadable: Container[str]) -> Checked | None:
        """Return a skill if it is to be uploaded, and otherwise report it."""
        upload = checked.as_upload()
        last = self._owned.get(upload.name) if upload else None
        if upload and last and last.digest == upload.digest and last.name not in self._marked:
            self._add("unchanged", checked, version=last)
            return None
        if last and last.origin and last.origin.folder in unreadable:
            # Otherwise one broken commit would hand the name to a different skill.
            reason = f"its name is that of {last.origin.folder}, which cannot be read"
            self._add("skipped", checked, reason=reason)
            return None
        if not checked.fault:
            waivers = scan_waivers(self._report.settings)
            checked = checks.inspect(checked, waivers=waivers, trust_author=False)
        if not checked.fault:
            return checked
        waivable = [each for each in checked.errors if each.rule in SCAN_RULES]
        waive = dict.fromkeys(f"{checked.name}:{each.rule}:{each.file}" for each in waivable)
        flags = [word for text in waive for word in ("--waive", text)]
        self._add("skipped", checked, reason=checked.fault, flags=flags)
        return None

    def _upload_all(self, skills: Sequence[Checked]) -> None:
        ready = {upload: each for each in skills if (upload := each.as_upload())}
        steps = []
        for step in plan(self._client, list(ready), keep_default=True):
            name = step.upload.name
            if step.default and name not in self._owned and not self._may_take(name):
                origin = step.default.origin
                where = origin.place if origin and origin.repository else "elsewhere"
                reason = f"{step.upload.full_name} exists already, and came from {where}"
                self._add("skipped", ready[step.upload], reason=reason, flags=["--take-over", name])
            else:
                steps.append(_following_upstream(step))
        self._report.notices += [each.message for each in check_requirements(self._client, steps)]
        self._report.notices += filter(None, (step.upload.lfs_notice() for step in steps))
        if self._options.dry_run:
            steps = with_namespace_rules(self._client, steps, {}, keep_default=False, mirrored=True)
        else:
            steps = Provenance().describe_for(self._client, steps)
        for position, step in enumerate(steps, 1):
            if self._options.on_upload and not self._options.dry_run:
                self._options.on_upload(position, len(steps))
            self._upload(step, ready[step.upload])

    def _upload(self, step: PublishStep, checked: Checked) -> None:
        name, version = step.upload.name, None
        try:
            if step.refusal or not self._options.dry_run:
                take_over = self._may_take(name)
                outcome = carry_out(self._client, step, mirror=self._mirror, take_over=take_over)
                self._outcomes.append(outcome)
                version = outcome.version
        except (AuthenticationError, ForbiddenError, RateLimitError):
            raise  # The other skills would fare no better.
        except (RegistryError, BundleError, IntegrityError) as error:
            self._add("failed", checked, reason=str(error))
            return
        if name in self._marked:
            self._add("returned", checked, version=version)
        else:
            self._add("updated" if step.default else "added", checked, version=version)

    def _mark_departures(self, present: Sequence[Checked]) -> None:
        in_step = {each.name for each in self._report.entries if each.status in _IN_STEP}
        # A skill that a person has deprecated keeps that mark, so it needs no other.
        unmarked = {name: each for name, each in self._owned.items() if not each.deprecation}
        newcomers = {each.name for each in present if each.name and self._is_newcomer(each.name)}
        for entry in departures(self._client, self._opened.content, present, unmarked, newcomers):
            if entry.successor and entry.successor not in in_step:
                reason = f"it was renamed to {entry.successor}, which is not mirrored"
                entry = replace(entry, status="skipped", reason=reason)
            if entry.name and entry.status != "skipped" and not self._options.dry_run:
                successor = entry.successor and f"{self._namespace}/{entry.successor}"
                reason = f"{entry.status} upstream, as of commit {self._opened.commit:.12}"
                mark = wire.Deprecation(reason=reason, successor=successor, by_mirror=True)
                lifecycle.deprecate(self._client, unmarked[entry.name].skill_id, mark)
            self._report.entries.append(entry)

    def _is_newcomer(self, name: str) -> bool:
        """Return whether the last finished run lacked a skill. An interrupted one may add it."""
        if not self._mirror or name not in self._owned or name in self._marked:
            return True
        version, finished = self._owned[name], self._mirror
        is_later = version.created_at >= (finished.synced_at or 0)
        commit = version.origin.commit if version.origin else None
        return version.version == "1" and is_later and commit != finished.commit

    def _may_take(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self._options.take_over)

    def _add(
        self,
        status: Status,
        checked: Checked,
        *,
        version: wire.Version | None = None,
        reason: str | None = None,
        flags: Sequence[str] = (),
    ) -> None:
        self._report.entries.append(
            Entry(
                status=status,
                name=checked.name,
                folder=checked.candidate.folder,
                version=version,
                repairs=checked.repairs,
                reason=reason,
                flags=tuple(flags),
            )
        )


def _following_upstream(step: PublishStep) -> PublishStep:
    """Return a step as a mirror takes it: it sends an edit under a used label, and a revert."""
    if step.action == "label-conflict":
        return replace(step, action="new-version", existing=None, refusal=None)
    return replace(step, action="restore") if step.action == "unchanged" else step
