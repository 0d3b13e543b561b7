"""Shows one turn of a chat."""

from rich.text import Text

from skillkit.agent import events
from skillkit.cli.agent.activity import ActivityView, reasoning_of
from skillkit.cli.agent.chat.markdown import BlockSplitter, render
from skillkit.cli.agent.chat.screen import Screen
from skillkit.model import items
from skillkit.sandbox import Changes

_ANSWER = "none"
_COMMENTARY = "dim"
_REASONING = "dim italic"


class TurnView:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._activity = ActivityView(screen.note)
        self._blocks = BlockSplitter()
        self._style = _ANSWER
        self._streamed: set[str] = set()
        screen.draft = self._draft

    def show(self, event: events.Event) -> None:
        match event:
            case events.TextDelta(text, phase):
                self._add(text, _COMMENTARY if phase == "commentary" else _ANSWER)
            case events.ReasoningDelta(text):
                self._add(text, _REASONING)
            case events.Retrying():
                self._blocks.flush()
                self._streamed.clear()
            case events.ModelReplied():
                self._replied(event)
            case events.UserMessageAdded(text=text):
                self._screen.note()
                self._screen.echo(text)
                self._screen.note()
        self._activity.show(event)
        self._screen.status = _status_after(event) or self._screen.status

    def end(self, files: Changes) -> None:
        self._flush()
        self._activity.sum_up(files)

    def _replied(self, event: events.ModelReplied) -> None:
        # Some endpoints send no deltas, and only the finished items.
        if not self._streamed:
            self._add("\n\n".join(map(reasoning_of, event.items)), _REASONING)
        if self._streamed <= {_REASONING}:
            self._add("\n\n".join(map(items.text_of, event.items)), _ANSWER)
        self._flush()
        self._screen.note()
        self._streamed.clear()

    def _add(self, text: str, style: str) -> None:
        if style != self._style:
            self._flush()
        self._style = style
        self._streamed.add(style)
        self._print(self._blocks.add(text))

    def _flush(self) -> None:
        self._print(self._blocks.flush())

    def _print(self, source: str) -> None:
        if source.strip():
            self._screen.note()
            self._screen.print([*render(source, self._screen.console, self._style), Text()])

    def _draft(self) -> list[Text]:
        console = self._screen.console
        source = self._blocks.preview(console.height, console.width)
        return render(source, console, self._style) if source else []


def _status_after(event: events.Event) -> str | None:
    match event:
        case events.TextDelta():
            return "Writing"
        case events.CommandStarted() | events.JobResumed() | events.CommandOutput():
            return "Running"
        case events.McpCallStarted():
            return "Calling a tool"
        case events.CompactionStarted():
            return "Compacting"
        case events.NetworkRequest():
            return None
        case _:
            return "Thinking"
