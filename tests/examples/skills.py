import os
import re
import subprocess
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "example-skills"


def follow_steps(name, workspace):
    """Run the commands under a skill's "Steps" as written, and return the last one's output."""
    skill = EXAMPLES / name
    steps = (skill / "SKILL.md").read_text().split("\n## Steps\n")[1].split("\n## ")[0]
    env = os.environ | {"SKILL": str(skill), "PYTHONDONTWRITEBYTECODE": "1"}
    outputs = [
        subprocess.check_output(["sh", "-ec", command], cwd=workspace, env=env, text=True)
        for command in re.findall(r"```sh\n(.*?)```", steps, re.DOTALL)
    ]
    return outputs[-1]
