"""What the model can call."""

from skillkit.tools.protocol import Arguments, Emit, FunctionTool, Tool, ToolError
from skillkit.tools.shell import ShellTool

__all__ = ["Arguments", "Emit", "FunctionTool", "ShellTool", "Tool", "ToolError"]
