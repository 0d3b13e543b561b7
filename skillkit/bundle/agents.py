"""The agents that skills can be installed for. The registry's pages list them too."""

from typing import NamedTuple

_SHARED = ".agents/skills"


class Target(NamedTuple):
    title: str
    folder: str = _SHARED
    """Where the agent looks in a project."""
    user_folder: str | None = None
    """Where it looks in the home folder, if that differs."""
    variable: str | None = None
    """The environment variable that moves the agent's home."""
    moved_folder: str = "skills"
    """Where it looks in the folder that the variable names."""


TARGETS = {
    "agents": Target("Shared folder"),
    "claude": Target("Claude Code", ".claude/skills", variable="CLAUDE_CONFIG_DIR"),
    "codex": Target("Codex", variable="CODEX_HOME"),
    "copilot": Target("GitHub Copilot", variable="COPILOT_HOME"),
    "cursor": Target("Cursor"),
    "gemini": Target("Gemini CLI", variable="GEMINI_CLI_HOME", moved_folder=".gemini/skills"),
    "opencode": Target("OpenCode", variable="OPENCODE_CONFIG_DIR"),
    "amp": Target("Amp", user_folder=".config/agents/skills"),
    "cline": Target("Cline"),
    "droid": Target("Droid", ".factory/skills"),
    "junie": Target("Junie", ".junie/skills"),
    "kiro": Target("Kiro", ".kiro/skills"),
    "qwen": Target("Qwen Code", ".qwen/skills"),
    "roo": Target("Roo Code", ".roo/skills"),
    "windsurf": Target("Windsurf", ".windsurf/skills", ".codeium/windsurf/skills"),
}
DEFAULT_TARGETS = ("agents", "claude")
