"""What the model can call. See docs/tools.md."""

from skillkit.tools.jobs import Jobs, Result
from skillkit.tools.protocol import Arguments, Emit, FunctionTool, Tool, ToolError
from skillkit.tools.shell import JobTool, ShellTool, shell_tools

__all__ = [
    "Arguments",
    "Emit",
    "FunctionTool",
    "JobTool",
    "Jobs",
    "Result",
    "ShellTool",
    "Tool",
    "ToolError",
    "shell_tools",
]
