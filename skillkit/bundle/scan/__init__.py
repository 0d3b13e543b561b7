"""Reads every file of a skill, without running any, for what makes it unsafe to ship."""

from skillkit.bundle.scan.report import ScanReport, Waived
from skillkit.bundle.scan.rules import SCAN_RULES
from skillkit.bundle.scan.scanner import scan, scan_path

__all__ = ["SCAN_RULES", "ScanReport", "Waived", "scan", "scan_path"]
