"""Reads every file of a skill, without running any, for what makes it unsafe to ship."""

from skillkit.bundle.scan.rules import SCAN_RULES
from skillkit.bundle.scan.scanner import scan, scan_files
from skillkit.bundle.scan.waivers import ScanReport, Waived, Waiver

__all__ = ["SCAN_RULES", "ScanReport", "Waived", "Waiver", "scan", "scan_files"]
