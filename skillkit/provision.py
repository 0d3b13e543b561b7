"""From a skill's declared packages to a read-only folder of them. See docs/dependencies.md."""

from skillkit.environment.needs.requirements import package_name, read_requirements
from skillkit.environment.packages import Environment, environment_for
from skillkit.environment.target import PythonTarget, probe_python
from skillkit.environment.wheels import provision

__all__ = [
    "Environment",
    "PythonTarget",
    "environment_for",
    "package_name",
    "probe_python",
    "provision",
    "read_requirements",
]
