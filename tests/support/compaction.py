"""Builds conversations and compacts them with a scripted model."""

import skillkit
from skillkit.agent.compaction import Compactor
from skillkit.model import Reply, Request, ScriptedModel, Usage, items
from skillkit.model.items import user_message
from tests.support.endpoint import call, say, shell
from tests.support.skills import make_skill

ROOT = "/skills"
CONTEXT = [items.developer_message("The sandbox has no network.")]
TASK = user_message("Count the herons.")
SEALED = {"type": "compaction", "id": "cmp_1", "encrypted_content": "opaque"}
IMAGE = "data:image/png;base64," + "A" * 1_000_000


def some_skills(tmp_path):
    bodies = {"pdf": "Fold twice.\n", "pdf-forms": "Sign last.\n", "atlas": "North is up. " * 600}
    return skillkit.load(*(make_skill(tmp_path, name, body=body) for name, body in bodies.items()))


class Summarising(ScriptedModel):
    def __init__(self, script=lambda _: [say("Seven so far.")], compacted=None):
        self.requests, self.compactions, self._compacted = [], [], compacted
        super().__init__(lambda request: self.requests.append(request) or script(request))

    async def compact(self, request):
        self.compactions.append(request)
        if isinstance(self._compacted, Exception):
            raise self._compacted
        return self._compacted and Reply(self._compacted, Usage(input_tokens=9))


def compactor(model=None, skills=None, *, window=4000, context=CONTEXT, **options):
    skills = skillkit.load() if skills is None else skills
    return Compactor(
        model or Summarising(),
        context=lambda: list(context),
        skills=skills,
        root=ROOT,
        window=window,
        **options,
    )


def request(*history):
    tools = [{"type": "function", "name": "shell"}]
    return Request(instructions="Work.", tools=tools, input=(*CONTEXT, *history), cache_key="k")


def step(made, output="ok"):
    return [made, items.function_output(made["call_id"], output)]


def work(count, output="x" * 400):
    return [item for number in range(count) for item in step(shell(f"echo {number}"), output)]


def plan(text):
    return call("update_plan", plan=[{"step": text, "status": "pending"}])


async def compacted(subject, *history, cause="threshold"):
    return list((await subject.compact(request(*history), cause)).items)


async def again(subject, kept):
    return await compacted(subject, *kept[len(CONTEXT) :], *work(25))
