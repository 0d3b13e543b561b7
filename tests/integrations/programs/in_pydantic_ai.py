import driver
from pydantic_ai import Agent, UserError

from skillkit.integrations.pydantic_ai import SkillkitCapability


class Conversation:
    def __init__(self, skills, tool):
        model = f"openai-{driver.API}:scripted"
        self.agent = Agent(
            model, instructions=driver.INSTRUCTIONS, tools=[tool], capabilities=[skills]
        )
        self.history = []

    def keep(self, result):
        self.history = result.all_messages()
        return result

    def run_sync(self, prompt):
        return self.keep(self.agent.run_sync(prompt, message_history=self.history)).output

    async def run(self, prompt):
        return self.keep(await self.agent.run(prompt, message_history=self.history)).output

    async def stream(self, prompt):
        async with self.agent.run_stream(prompt, message_history=self.history) as result:
            text = "".join([delta async for delta in result.stream_text(delta=True)])
        self.keep(result)
        return text


driver.main(SkillkitCapability, Conversation, conflict=UserError)
