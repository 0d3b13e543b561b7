"""Scans skills before they are put where an agent will read them."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from skillkit.bundle import Bundle, Finding
from skillkit.bundle.scan import SCAN_RULES, scan
from skillkit.errors import BundleError
from skillkit.sources import Pin
from skillkit.text import listing

_ERRORS = {name for name, rule in SCAN_RULES.items() if rule.severity == "error"}
# Few skills declare their hosts, and the agents that they are installed for do not ask them to.
_FOR_NEW_SKILLS = SCAN_RULES.keys() - {"undeclared-host", "bad-waiver", "unused-waiver"}


class Screen:
    """Scans each skill once, however often the lock is worked out anew."""

    def __init__(self) -> None:
        self._findings: dict[str, Sequence[Finding]] = {}

    def refusal(self, pin: Pin, bundle: Bundle) -> BundleError | None:
        """Scan a skill that is new to the project, and return why it is unsafe, if it is."""
        # A registry takes a secret only with a waiver, which a mirror keeps outside the skill.
        errors = [
            each
            for each in self._scan(pin, bundle, _FOR_NEW_SKILLS)
            if each.severity == "error" and not (pin.ref.published and each.rule == "secret")
        ]
        if not errors:
            return None
        return BundleError(
            f"{pin.name} is unsafe to install: {_describe(errors)}",
            hint="Read its files. If you trust them, add --allow-unsafe.",
        )

    def warnings(self, new: dict[Pin, Bundle], old: dict[Pin, Bundle]) -> list[str]:
        """Describe the errors in any of these skills, and sum up the warnings in the new ones."""
        texts, doubtful = [], defaultdict[str, dict[str, None]](dict)
        for pin, bundle in (new | old).items():
            findings = self._scan(pin, bundle, _FOR_NEW_SKILLS if pin in new else _ERRORS)
            if errors := [each for each in findings if each.severity == "error"]:
                texts.append(f"{pin.name} fails the scan: {_describe(errors)}")
            for each in findings if pin in new else ():
                if each.severity != "error":
                    doubtful[each.rule][pin.name] = None
        return texts + [
            f"`skillkit scan` finds {rule} in {listing([*names])}"
            for rule, names in sorted(doubtful.items())
        ]

    def _scan(self, pin: Pin, bundle: Bundle, rules: Collection[str]) -> Sequence[Finding]:
        if pin.digest not in self._findings:
            report = scan(bundle, trust_author=False, rules=rules)
            self._findings[pin.digest] = report.findings
        return self._findings[pin.digest]


def _describe(errors: Sequence[Finding]) -> str:
    return listing([f"{each.place}: {each.rule}: {each.message}" for each in errors], most=2)
