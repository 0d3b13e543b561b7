"""Builds the light install from the source and the version bounds of the full one."""

import tomllib
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.requirements import Requirement


class BoundsHook(MetadataHookInterface):
    """Copies the bounds of the listed dependencies. An sdist has them in its PKG-INFO instead."""

    def update(self, metadata: dict[str, Any]) -> None:
        text = (Path(self.root).parents[1] / "pyproject.toml").read_text("utf-8")
        full = tomllib.loads(text)["project"]
        declared = {Requirement(line).name: line for line in full["dependencies"]}
        metadata["requires-python"] = full["requires-python"]
        metadata["dependencies"] = [declared[name] for name in self.config["dependencies"]]
        extras = full["optional-dependencies"]
        metadata["optional-dependencies"] = {name: extras[name] for name in self.config["extras"]}


class SourceHook(BuildHookInterface):
    """Adds the package, which is around this folder in a checkout and inside it in an sdist."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        here = Path(self.root)
        package = here / "skillkit" if (here / "PKG-INFO").exists() else here.parent
        for path in package.iterdir():
            if path != here and path.name != "__pycache__" and not path.name.startswith("."):
                build_data["force_include"][str(path)] = f"skillkit/{path.name}"
