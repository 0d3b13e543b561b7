"""What a user of the light install does, run by that install's own interpreter."""

import asyncio
import sys
from pathlib import Path

import skillkit
from skillkit.agent import ContainerOptions, events, open_agent
from skillkit.config import Endpoint
from skillkit.model import open_model
from skillkit.sandbox import SandboxSpec, open_sandbox
from skillkit.sandbox.egress import NetworkPolicy, Proxy, Secret
from skillkit.sandbox.egress.attach import attach
from skillkit.tools import Jobs

repository, signer, domain, model_url = sys.argv[1:]


async def use_sandbox(skills, workspace):
    spec = SandboxSpec(workspace=workspace, mounts=skills.mounts())
    async with open_sandbox(spec, backend="bubblewrap") as sandbox, Jobs(sandbox) as jobs:
        policy = NetworkPolicy([], [Secret("TOKEN", domain, "the-real-value")])
        await attach(sandbox, Proxy(policy, report=print))
        print(await jobs.run("cat /skills/local/word.txt"))
        print(await jobs.run(f'curl -fsS -H "Authorization: Bearer $TOKEN" https://{domain}/'))


async def use_agent(skills, workspace):
    container = ContainerOptions(backend="bubblewrap")
    async with (
        open_model(Endpoint(model="scripted", base_url=model_url)) as model,
        open_agent(model, skills=skills, workspace=workspace, container=container) as agent,
    ):
        async for event in agent.run("Read the word."):
            if isinstance(event, events.TurnEnded):
                print(event.answer)


skillkit.load("signed@^1", signers=[signer]).stage("signed-only")
skills = skillkit.load("./local", "signed@^1", repository)
skills.stage("staged")
workspace = Path("work").absolute()
workspace.mkdir()
asyncio.run(use_sandbox(skills, workspace))
asyncio.run(use_agent(skills, workspace))
