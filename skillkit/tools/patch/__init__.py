"""The `apply_patch` tool: the host parses and matches, and the sandbox reads and writes."""

from skillkit.tools.patch.tool import ApplyPatchTool

__all__ = ["ApplyPatchTool"]
