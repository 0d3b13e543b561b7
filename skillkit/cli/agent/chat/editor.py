"""Reads the user's next message, with history, completion and a status bar."""

import re
from collections.abc import Iterable
from itertools import islice

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.enums import DEFAULT_BUFFER
from prompt_toolkit.filters import has_focus
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.styles import Style

from skillkit.cli import output
from skillkit.cli.agent.chat.commands import COMMANDS, PERMISSIONS, describe_folder
from skillkit.cli.agent.chat.conversation import Conversation
from skillkit.cli.agent.chat.screen import PROMPT
from skillkit.model.items import encodable

MOST_COMPLETIONS = 100

_MENTION = re.compile(r"(?<!\S)\$[^\s$]*\Z")
_STYLE = Style.from_dict(
    {
        "prompt": "ansicyan bold",
        "placeholder": "ansibrightblack",
        "bottom-toolbar": "noreverse ansibrightblack",
    }
)


class Editor:
    def __init__(self, chat: Conversation) -> None:
        self._chat = chat
        self._session: PromptSession[str] = PromptSession(
            [("class:prompt", PROMPT)],
            history=chat.history,
            completer=_Completer(chat),
            key_bindings=_keys(),
            style=_STYLE,
            multiline=True,
            prompt_continuation=" " * len(PROMPT),
            placeholder=[("class:placeholder", "Ask anything. / for commands, $ for skills.")],
            reserve_space_for_menu=5,
        )

    async def read(self, begun: str = "") -> str | None:
        """Return the next line, which starts as `begun`, or `None` when the user leaves."""
        warned = False
        while True:
            status = "Ctrl-C again to leave" if warned else _status(self._chat)
            try:
                line = await self._session.prompt_async(
                    default=begun, bottom_toolbar=status, handle_sigint=False
                )
            except EOFError:
                return None
            except KeyboardInterrupt:
                if warned and not self._session.default_buffer.text:
                    return None
                warned, begun = not self._session.default_buffer.text, ""
            else:
                return encodable(line)


def _status(chat: Conversation) -> str:
    session = chat.session
    tokens, window = chat.context_used()
    parts = (
        session.agent.model.name,
        f"{session.plan.container.mode}, approval {session.plan.agent.approval}",
        f"context {tokens / window:.0%}" if window else "",
        output.count(len(chat.images), "image") if chat.images else "",
        describe_folder(session.plan.workspace),
    )
    return output.printable(output.one_line(" · ".join(filter(None, parts))))


def _keys() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter", filter=has_focus(DEFAULT_BUFFER))
    def _send(event: KeyPressEvent) -> None:
        if event.current_buffer.text.strip():
            event.current_buffer.validate_and_handle()

    @keys.add("escape", "enter")
    @keys.add("c-j")
    def _new_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    return keys


class _Completer(Completer):
    def __init__(self, chat: Conversation) -> None:
        self._chat = chat

    def get_completions(
        self, document: Document, complete_event: CompleteEvent
    ) -> Iterable[Completion]:
        typed = document.text_before_cursor
        command, space, argument = typed.partition(" ")
        if typed.startswith("/") and not space:
            return _starting_with(typed, ((name, it.summary) for name, it in COMMANDS.items()))
        if command == "/permissions":
            return _starting_with(argument.rpartition(" ")[2], PERMISSIONS.items())
        if command in ("/cd", "/image"):
            paths = PathCompleter(
                only_directories=command == "/cd",
                get_paths=lambda: [str(self._chat.session.plan.workspace)],
                expanduser=True,
            )
            return paths.get_completions(Document(argument), complete_event)
        if mention := _MENTION.search(typed[-100:]):
            skills = self._chat.session.plan.skills
            return _starting_with(mention[0], ((f"${it.name}", it.description) for it in skills))
        return ()


def _starting_with(typed: str, choices: Iterable[tuple[str, str]]) -> Iterable[Completion]:
    matching = (choice for choice in choices if choice[0].startswith(typed))
    for word, meaning in islice(matching, MOST_COMPLETIONS):
        yield Completion(word, -len(typed), display_meta=output.printable(output.one_line(meaning)))
