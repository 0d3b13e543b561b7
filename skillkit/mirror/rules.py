"""A mirror's exclusions and waivers: how the user writes them, adds them and takes them back."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import ValidationError

from skillkit import wire
from skillkit.bundle.scan import Waiver
from skillkit.errors import ConfigError

NO_REASON = "no reason was given"


@dataclass(frozen=True, kw_only=True)
class RuleChanges:
    """What one run adds to a mirror's rules and takes from them. A waiver is `SKILL:RULE:FILE`."""

    exclude: Sequence[str] = ()
    unexclude: Sequence[str] = ()
    waive: Sequence[str] = ()
    unwaive: Sequence[str] = ()
    reason: str | None = None

    def applied_to(self, settings: wire.MirrorSettings) -> wire.MirrorSettings:
        """Return the changed settings. A repeat changes nothing, so a job may keep its flags."""
        exclude = dict.fromkeys([*settings.exclude, *self.exclude])
        waivers = {waiver_text(each): each.model_dump() for each in settings.waivers}
        for text in self.waive:
            earlier = waivers.get(text, {}).get("reason", NO_REASON)
            waivers[text] = vars(_parse_waiver(text, self.reason or earlier))
        _require_known("exclusion", self.unexclude, list(exclude))
        _require_known("waiver", self.unwaive, list(waivers))
        rules = {
            "exclude": [each for each in exclude if each not in self.unexclude],
            "waivers": [each for text, each in waivers.items() if text not in self.unwaive],
        }
        try:
            return wire.MirrorSettings.model_validate(settings.model_dump() | rules)
        except ValidationError as error:
            raise ConfigError(
                f"a mirror can have {wire.MAX_MIRROR_RULES:,} exclusions and as many waivers, "
                f"of up to {wire.MAX_LINE_CHARS:,} characters each",
                hint="Use patterns with *.",
            ) from error


def waiver_text(waiver: wire.Waiver) -> str:
    return f"{waiver.skill}:{waiver.rule}:{waiver.file}"


def scan_waivers(settings: wire.MirrorSettings) -> list[Waiver]:
    return [Waiver(**each.model_dump()) for each in settings.waivers]


def _parse_waiver(text: str, reason: str) -> Waiver:
    skill, _, rest = text.partition(":")
    rule, _, file = rest.partition(":")
    if not (skill and rule and file):
        raise ConfigError(
            f"the waiver {text!r} is not of the form SKILL:RULE:FILE",
            hint="Write it like report:secret:tests/keys.py. SKILL and FILE may hold *.",
        )
    return Waiver(rule, file, reason, skill)


def _require_known(noun: str, named: Sequence[str], known: Sequence[str]) -> None:
    for text in named:
        if text not in known:
            raise ConfigError(
                f"the mirror has no {noun} {text!r} to take back",
                hint="List its rules with: skillkit mirror --list",
            )
