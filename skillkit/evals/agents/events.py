"""Reads the output of another vendor's agent, which is untrusted, into a bounded transcript."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from skillkit.agent.compaction.clipping import clip_text
from skillkit.errors import SkillkitError
from skillkit.evals.agents.program import Answered, Failed, Program, Reading
from skillkit.model import items
from skillkit.sandbox.protocol import Output

MAX_EVENT_BYTES = 16 << 20
MAX_TRANSCRIPT_CHARACTERS = 16 << 20
_OUTPUT_CHARACTERS = 40_000
_REASON_CHARACTERS = 1000


@dataclass
class EventReader:
    program: Program
    answer: str | None = None
    """This is None until the agent says that it has finished."""
    _failure: str = ""
    _stderr: bytes = b""
    _last_said: str = ""
    _line: bytearray = field(default_factory=bytearray)
    _calls: set[str] = field(default_factory=set)
    _size: int = 0

    @property
    def reason(self) -> str:
        """What the program has said about why it failed."""
        said = self._failure or self._stderr.decode(errors="replace")
        return clip_text(said.strip(), _REASON_CHARACTERS)

    def feed(self, output: Output) -> list[items.Item]:
        """Return the items of the events that `output` completes."""
        if output.stream == "stderr":
            self._stderr = (self._stderr + output.data)[-_REASON_CHARACTERS:]
            return []
        *ends, rest = output.data.split(b"\n")
        found: list[items.Item] = []
        for end in ends:
            line, self._line = self._line + end, bytearray()
            found += filter(None, map(self._take, self._readings(line)))
        self._line += rest
        if len(self._line) > MAX_EVENT_BYTES or self._size > MAX_TRANSCRIPT_CHARACTERS:
            raise SkillkitError(f"{self.program.name} printed more than a transcript can hold")
        return found

    def _readings(self, line: bytearray) -> Iterator[Reading]:
        with suppress(ValueError, RecursionError):  # A program may print warnings among events.
            if isinstance(event := json.loads(line), dict):
                yield from self.program.read(event)

    def _take(self, reading: Reading) -> items.Item | None:
        match reading:
            case Answered(text):
                self.answer, self._failure = self._last_said if text is None else text, ""
                return None
            case Failed(reason):
                self.answer, self._failure = None, reason
                return None
            case {"type": "function_call", "call_id": call_id}:
                if call_id in self._calls:
                    return None
                self._calls.add(call_id)
            case {"type": "function_call_output", "output": output}:
                reading["output"] = clip_text(output, _OUTPUT_CHARACTERS)
            case {"role": "assistant"}:
                self._last_said = items.text_of(reading)
        self._size += len(json.dumps(reading))
        return reading
