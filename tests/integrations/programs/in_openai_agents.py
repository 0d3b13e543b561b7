import driver
from agents import Agent, AgentHooks, Runner, function_tool, set_default_openai_api

from skillkit.integrations.openai_agents import SkillkitTools


def is_user(item):
    return item.get("role") == "user"


class Hooks(AgentHooks):
    def __init__(self):
        self.events = set()

    async def on_llm_start(self, *_):
        self.events.add("model")

    async def on_tool_end(self, *_):
        self.events.add("tool")


class Conversation:
    def __init__(self, skills, tool):
        def dynamic(context, agent):
            return driver.INSTRUCTIONS

        own = driver.INSTRUCTIONS if driver.WAY == "sync" else dynamic
        self.hooks, tools = Hooks(), [function_tool(tool)]
        agent = Agent("Florist", model="scripted", instructions=own, tools=tools, hooks=self.hooks)
        self.agent, self.history = skills.added_to(agent), []
        if driver.API == "chat":
            set_default_openai_api("chat_completions")

    def start(self, method, prompt):
        messages = [*self.history, {"role": "user", "content": prompt}]
        return method(self.agent, messages, max_turns=50)

    def keep(self, result):
        self.history = result.to_input_list()
        assert self.hooks.events == {"model", "tool"}
        assert all(item["content"] in driver.PROMPTS for item in self.history if is_user(item))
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
