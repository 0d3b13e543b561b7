"""The `skillkit` command: finds a subcommand, and turns errors into messages."""

import gc
import os
import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

import click

from skillkit.about import __version__
from skillkit.errors import SkillkitError, needing_full_install

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# Section -> command -> (module:attribute, summary). The summaries stand here so that `--help`
# imports no command.
SECTIONS = {
    "Get started": {
        "demo": ("demo:demo", "Publish the example skills and run one, end to end."),
        "doctor": ("doctor:doctor", "Check the sandbox, the registry and the model."),
        "completion": ("completion:completion", "Print the script for tab completion."),
    },
    "Write skills": {
        "new": ("author.new:new", "Start a skill, with a script and an eval case."),
        "validate": ("author.validate:validate", "Check skills and report every problem."),
        "scan": ("author.scan:scan", "Look for secrets, hidden text and risky scripts."),
        "needs": ("author.needs:needs", "List the packages and programs that skills need."),
        "diff": ("author.diff.command:diff", "Compare two skills or versions."),
        "version": ("author.version.command:version", "Show or change a skill's version."),
        "pack": ("author.pack:pack", "Make a reproducible zip of a skill."),
        "eval": ("author.eval.command:evaluate", "Measure whether a skill helps."),
        "publish": ("author.publish.command:publish", "Upload skills to the registry."),
        "pre-commit": (
            "author.pre_commit:pre_commit",
            "Check the skills that changed files belong to.",
        ),
    },
    "Use skills in any agent": {
        "add": ("project.commands:add", "Install skills for Claude Code, Codex and others."),
        "remove": ("project.commands:remove", "Take skills out of the project."),
        "install": ("project.commands:install", "Install the project's locked skills."),
        "update": ("project.commands:update", "Move to newer versions, and show what changed."),
        "outdated": ("project.outdated:outdated", "List the skills that have newer versions."),
        "verify": ("project.verify:verify", "Check the installed files against the lock."),
        "installed": ("project.installed:installed", "List what is installed, by anyone."),
        "adopt": ("project.adopt:adopt", "Take over skills installed by hand or by npx skills."),
        "report-use": ("report_use:report_use", "Report a skill's use, as another agent's hook."),
        "stage": ("stage:stage", "Unpack skills for a container and print their catalog."),
        "mcp": ("mcp:mcp", "Offer skills to an MCP client."),
    },
    "Run skillkit's agent": {
        "run": ("agent.run:run", "Give a task to an agent that has skills and a sandbox."),
        "chat": ("agent.chat:chat", "Talk with an agent that has skills and a sandbox."),
        "exec": ("exec:execute", "Run a command in the container that an agent would get."),
        "threads": ("agent.threads:threads", "List, search, show or delete saved conversations."),
        "grants": ("grants:grants", "List or revoke the access granted to skills."),
        "gateway": ("gateway:gateway", "Serve a Responses API with containers, shell and skills."),
        "mcp-login": ("mcp_login:mcp_login", "Sign in to an MCP server that needs OAuth."),
        "mcp-logout": ("mcp_login:mcp_logout", "Sign out of an MCP server."),
    },
    "Host or use a registry": {
        "serve": ("registry.serve:serve", "Run a registry, and log you in to it."),
        "login": ("registry.login:login", "Log in to a registry."),
        "logout": ("registry.login:logout", "Log out of a registry."),
        "whoami": ("registry.login:whoami", "Show your user, groups, roles and token."),
        "git-credential": (
            "registry.git_credential:git_credential",
            "Let git use your token for a registry.",
        ),
        "list": ("registry.browse:list_skills", "List the registry's skills."),
        "show": ("registry.browse:show", "Show a skill and its versions."),
        "search": ("registry.search:search", "Find skills in the registry."),
        "mirror": (
            "registry.mirror.command:mirror",
            "Bring a repository's skills in, and keep them in step.",
        ),
        "promote": (
            "registry.lifecycle:promote",
            "Make a version the default, or roll back to it.",
        ),
        "yank": ("registry.lifecycle:yank", "Hide a version from ranges; exact pins still work."),
        "quarantine": ("registry.lifecycle:quarantine", "Block a version outright, or release it."),
        "deprecate": (
            "registry.deprecate:deprecate",
            "Mark a skill as deprecated, and name its successor.",
        ),
        "collection": ("registry.collection:collection", "Keep named lists of skills."),
        "review": ("registry.review:review", "List, approve or reject versions that wait."),
        "usage": ("registry.usage:usage", "Show who fetched a skill, and which go unused."),
        "audit": ("registry.audit:audit", "Show who changed what."),
        "webhook": ("registry.webhook:webhook", "Tell other systems of publishing and review."),
        "token": ("registry.token:token", "Create, list or revoke tokens."),
        "trust": ("registry.trust:trust", "Let CI jobs publish or install with no stored secret."),
        "user": ("registry.user:user", "Show, add, list or disable users."),
        "namespace": (
            "registry.namespace:namespace",
            "Create namespaces, and set their members and rules.",
        ),
        "admin": (
            "registry.admin:admin",
            "Back up, restore, check or clean the registry's storage.",
        ),
    },
}
COMMANDS = {name: entry for section in SECTIONS.values() for name, entry in section.items()}
# `--help` gives these a line each, and only names the rest.
MAIN_COMMANDS = {"demo", "doctor", "completion", "new", "validate", "eval", "publish"}
MAIN_COMMANDS |= {"add", "mcp", "run", "serve", "login"}
# What other tools call a command. Spelling alone would suggest nothing, or the wrong one.
SYNONYMS = {"init": "new", "create": "new", "check": "validate", "lint": "validate", "test": "eval"}
SYNONYMS |= {"push": "publish", "upload": "publish", "ls": "list", "info": "show", "find": "search"}
SYNONYMS |= {"rm": "remove", "uninstall": "remove", "upgrade": "update"}
HELP_ALL = "skillkit.help_all"  # The key in a context's `meta` that asks for the whole help.


def _show_all_help(ctx: click.Context, _option: click.Parameter, wanted: bool) -> None:
    if wanted and not ctx.resilient_parsing:
        ctx.meta[HELP_ALL] = True
        click.echo(ctx.get_help(), color=ctx.color)
        ctx.exit()


help_all_option = click.option(
    "--help-all",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    hidden=True,  # A help that leaves something out names it in its own words.
    callback=_show_all_help,
)


def _complete_help(command: click.Command) -> None:
    """Give a command and its subcommands `--help-all`, and summaries that click will not cut."""
    if not any("--help-all" in option.opts for option in command.params):
        help_all_option(command)
    for each in command.commands.values() if isinstance(command, click.Group) else ():
        each.short_help = each.short_help or (each.help or "").partition("\n\n")[0]
        _complete_help(each)


def write_rows(formatter: click.HelpFormatter, rows: dict[str, str], *, width: int = 0) -> None:
    """Write two columns. Unlike click's `write_dl`, never break a name at its hyphen."""
    from textwrap import wrap

    width = max(width, *map(len, rows)) + formatter.current_indent + 2
    for term, text in rows.items():
        margin = " " * formatter.current_indent + term
        room = max(formatter.width - width, 10)
        for line in wrap(text, room, break_on_hyphens=False, break_long_words=False):
            formatter.write(f"{margin:{width}}{line}\n")
            margin = ""


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, _, attribute = COMMANDS[cmd_name][0].partition(":")
        try:
            command: click.Command = getattr(_import_quickly(f"skillkit.cli.{module}"), attribute)
        except (ModuleNotFoundError, SkillkitError):
            if ctx.resilient_parsing:  # Tab completion has nowhere to show an error.
                return click.Command(cmd_name)
            raise
        _complete_help(command)
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args[:1] == ["help"] and not ctx.resilient_parsing:
            args = [*args[1:3], "--help"]
            if len(args) > 2 and not self._is_group(ctx, args[0]):
                del args[1]  # `help exec rm` must not run rm.
        return super().parse_args(ctx, args)

    def _is_group(self, ctx: click.Context, name: str) -> bool:
        try:
            return isinstance(self.get_command(ctx, name), click.Group)
        except (ModuleNotFoundError, SkillkitError):
            return False  # `invoke` reports it.

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand as unknown:  # click looks only among the imported commands.
            if meant := SYNONYMS.get(name := unknown.command_name):
                message = f"No such command {name!r}. Did you mean {meant!r}?"
                raise click.NoSuchCommand(name, message, ctx=ctx) from None
            raise click.NoSuchCommand(name, possibilities=COMMANDS, ctx=ctx) from None

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        described = COMMANDS if ctx.meta.get(HELP_ALL) else MAIN_COMMANDS
        for title, commands in SECTIONS.items():
            rows = {name: summary for name, (_, summary) in commands.items() if name in described}
            if others := [name for name in commands if name not in described]:
                rows["..."] = ", ".join(others)
            with formatter.section(title):
                write_rows(formatter, rows, width=max(map(len, described)))

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        commands = [
            CompletionItem(name, help=summary)
            for name, (_, summary) in COMMANDS.items()
            if name.startswith(incomplete)
        ]
        # Not `super()`: a group would import each command for its summary.
        return commands + click.Command.shell_complete(self, ctx, incomplete)

    def invoke(self, ctx: click.Context) -> Any:
        for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
            if getattr(sys, name) is None:  # Whoever started us closed it.
                setattr(sys, name, open(os.devnull, mode))  # noqa: PTH123, SIM115
        code = 1
        try:
            with needing_full_install():
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has gone.
        except KeyboardInterrupt:
            message, code = "interrupted", 130
        except SkillkitError as failure:
            message = str(failure)
        except OSError as failure:
            message = _describe(failure)
        from skillkit.cli.output import error

        error(message)
        raise click.exceptions.Exit(code)


def _import_quickly(name: str) -> ModuleType:
    # httpx would load rich and pygments for a command line of its own.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    # pydantic would search every installed package for plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # Importing makes many objects and no garbage, so collecting would only waste time.
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.freeze()
        gc.enable()


def _describe(failure: OSError) -> str:
    if isinstance(failure, FileNotFoundError) and not failure.filename:
        try:
            os.getcwd()  # noqa: PTH109 - pathlib would slow --help down.
        except FileNotFoundError:
            return "the current folder has been deleted\n  Change to another one."
    place = f"{failure.filename}: " if failure.filename else ""
    return f"{place}{failure.strerror or failure}"


@click.group(
    cls=LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"]},
    options_metavar="[--version] [--help-all]",
)
@help_all_option
@click.version_option(__version__, prog_name="skillkit")
def main() -> None:
    """Validate, publish, load and run Agent Skills.

    Each command has its own --help, and --help-all here describes them all.
    """
