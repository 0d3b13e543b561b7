"""Reads every file of a skill, without running any, for what makes it unsafe to ship."""

from skillkit.bundle.scan.rules import SCAN_RULES
from skillkit.errors import ConfigError

try:
    from skillkit.bundle.scan.scanner import scan, scan_path
    from skillkit.bundle.scan.waivers import ScanReport, Waived
except ModuleNotFoundError as error:
    raise ConfigError(
        f"this needs the full install of skillkit: the module {error.name} is missing",
        hint="Run `pip install .` in its checkout, or install its git URL without #subdirectory.",
    ) from None

__all__ = ["SCAN_RULES", "ScanReport", "Waived", "scan", "scan_path"]
