"""Tasks that are small enough for a model of 135 million parameters."""

from dataclasses import dataclass

from tests.support.skills import make_skill, skill_md


@dataclass(frozen=True, kw_only=True)
class Errand:
    """Find one value with a skill. Only its SKILL.md names the script that prints the value."""

    skill: str
    subject: str
    script: str

    @property
    def prompt(self):
        return f"Use the {self.skill} skill to find the {self.subject}."

    @property
    def read_command(self):
        return f"cat /skills/{self.skill}/SKILL.md"

    @property
    def run_command(self):
        return f"sh /skills/{self.skill}/scripts/{self.script}"

    @property
    def skill_md(self):
        return skill_md(
            self.skill,
            description=f"Finds the {self.subject}.",
            body=f"Run `{self.run_command}` and report what it prints.\n",
        )

    def write_skill(self, parent, *, prints):
        files = {"SKILL.md": self.skill_md, f"scripts/{self.script}": f"#!/bin/sh\necho {prints}\n"}
        return make_skill(parent, self.skill, files=files)


VAULT = Errand(skill="vault", subject="door code", script="reveal.sh")
