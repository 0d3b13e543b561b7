"""Defines the `skillkit completion` command."""

import click
from click.shell_completion import BashComplete, FishComplete, ShellComplete, ZshComplete


class _Fish(FishComplete):
    """click's own script cuts a description at a comma, and misses `~/` and `--flag=value`."""

    source_template = """\
function %(complete_func)s
    set -l typed (commandline -ct)
    set -l flag (string match -r -- '^--[^=]+=' "$typed")
    env %(complete_var)s=fish_complete COMP_WORDS=(commandline -cp) COMP_CWORD="$typed" \\
        %(prog_name)s 2>/dev/null | while read -l -d , kind value
        if test "$kind" = plain
            printf '%%s\\n' "$flag$value"
        else if test -n "$kind"
            # For a command that it does not know, fish offers paths.
            complete --do-complete "%(complete_func)s_path $typed"
        end
    end
end

complete --no-files --command %(prog_name)s --arguments "(%(complete_func)s)"
"""


_SHELLS: dict[str, type[ShellComplete]] = {
    "bash": BashComplete,
    "zsh": ZshComplete,
    "fish": _Fish,
}


@click.command()
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script for tab completion.

    \b
    bash: skillkit completion bash >> ~/.bashrc
    zsh:  skillkit completion zsh >> ~/.zshrc
    fish: skillkit completion fish > ~/.config/fish/completions/skillkit.fish
    """
    root = context.find_root().command
    script = _SHELLS[shell](root, {}, "skillkit", "_SKILLKIT_COMPLETE").source()
    click.echo(script.encode())  # As text, it would get CRLF on Windows, which no shell reads.
