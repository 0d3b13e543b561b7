import driver
from agents import Agent, RunConfig, Runner, function_tool, set_default_openai_api

from skillkit.integrations.openai_agents import SkillkitTools, images_as_messages


class Conversation:
    def __init__(self, skills, tool):
        def dynamic(context, agent):
            return driver.INSTRUCTIONS

        own = driver.INSTRUCTIONS if driver.WAY == "sync" else dynamic
        agent = Agent("Florist", model="scripted", instructions=own, tools=[function_tool(tool)])
        self.agent, self.history, self.options = skills.added_to(agent), [], {"max_turns": 50}
        if driver.API == "chat":
            set_default_openai_api("chat_completions")
            self.options["run_config"] = RunConfig(call_model_input_filter=images_as_messages)

    def start(self, method, prompt):
        messages = [*self.history, {"role": "user", "content": prompt}]
        return method(self.agent, messages, **self.options)

    def keep(self, result):
        self.history = result.to_input_list()
        return result.final_output

    def run_sync(self, prompt):
        return self.keep(self.start(Runner.run_sync, prompt))

    async def run(self, prompt):
        return self.keep(await self.start(Runner.run, prompt))

    async def stream(self, prompt):
        result = self.start(Runner.run_streamed, prompt)
        raw = [e.data async for e in result.stream_events() if e.type == "raw_response_event"]
        self.keep(result)
        return "".join(each.delta for each in raw if each.type == "response.output_text.delta")


driver.main(SkillkitTools, Conversation)
