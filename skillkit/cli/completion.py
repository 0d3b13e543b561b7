"""`skillkit completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ShellComplete, ZshComplete

_SHELLS: dict[str, type[ShellComplete]] = {
    "bash": BashComplete,
    "zsh": ZshComplete,
    "fish": FishComplete,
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
    click.echo(_SHELLS[shell](root, {}, "skillkit", "_SKILLKIT_COMPLETE").source())
