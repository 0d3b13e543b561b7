"""Define the tools that the model can call. See docs/tools.md."""

from skillkit.tools.approvals import ApprovalMode, ApprovalRequest, Approvals, Ask, Supervised
from skillkit.tools.images.tool import ViewImageTool
from skillkit.tools.patch.tool import ApplyPatchTool, PatchArguments
from skillkit.tools.permissions import RequestNetworkTool
from skillkit.tools.plan import PlanTool
from skillkit.tools.protocol import Arguments, Emit, FunctionTool, HandOver, Tool, ToolError
from skillkit.tools.shell.commits import GitAccess
from skillkit.tools.shell.jobs import Jobs, Result, Starter
from skillkit.tools.shell.tool import JobTool, NativeShellTool, ShellTool, shell_tools
from skillkit.tools.web_search import WebSearchTool

__all__ = [
    "ApplyPatchTool",
    "ApprovalMode",
    "ApprovalRequest",
    "Approvals",
    "Arguments",
    "Ask",
    "Emit",
    "FunctionTool",
    "GitAccess",
    "HandOver",
    "JobTool",
    "Jobs",
    "NativeShellTool",
    "PatchArguments",
    "PlanTool",
    "RequestNetworkTool",
    "Result",
    "ShellTool",
    "Starter",
    "Supervised",
    "Tool",
    "ToolError",
    "ViewImageTool",
    "WebSearchTool",
    "shell_tools",
]
