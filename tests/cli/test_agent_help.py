"""What `run --help` and `chat --help` must say."""

import pytest

from skillkit.cli.agent.chat import chat
from skillkit.cli.agent.run import run
from skillkit.cli.main import COMMANDS

pytestmark = pytest.mark.parametrize("command", [run, chat], ids=["run", "chat"])


def test_each_flag_that_repeats_says_so(command):
    saying = {each.name for each in command.params if "repeated" in str(getattr(each, "help", ""))}
    assert saying == {each.name for each in command.params if each.multiple}


def test_the_default_approval_mode_is_given(command):
    (option,) = (each for each in command.params if each.name == "approval")
    assert "[default: never in run, on-request in chat]" in option.help


def test_the_summary_is_the_first_line_of_the_help(command):
    assert COMMANDS[command.name][1] == command.help.splitlines()[0]
