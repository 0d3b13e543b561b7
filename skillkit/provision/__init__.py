"""From a skill's declared packages to a read-only folder of them. See docs/dependencies.md."""

from skillkit.provision.environment import Environment, environment_for
from skillkit.provision.install import provision
from skillkit.provision.requirements import package_name, read_requirements
from skillkit.provision.target import PythonTarget, probe_python

__all__ = [
    "Environment",
    "PythonTarget",
    "environment_for",
    "package_name",
    "probe_python",
    "provision",
    "read_requirements",
]
