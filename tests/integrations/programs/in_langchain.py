import driver
from langchain.agents import create_agent
from langchain.messages import AIMessageChunk
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

from skillkit.integrations.langchain import SkillkitMiddleware

THREAD = {"configurable": {"thread_id": "1"}}


class Conversation:
    def __init__(self, skills, tool):
        self.agent = create_agent(
            ChatOpenAI(model="scripted", use_responses_api=driver.API == "responses"),
            tools=[tool],
            system_prompt=driver.INSTRUCTIONS,
            middleware=[skills],
            checkpointer=InMemorySaver(),
        )

    def run_sync(self, prompt):
        return self.agent.invoke({"messages": prompt}, THREAD)["messages"][-1].text

    async def run(self, prompt):
        return (await self.agent.ainvoke({"messages": prompt}, THREAD))["messages"][-1].text

    async def stream(self, prompt):
        stream = self.agent.astream({"messages": prompt}, THREAD, stream_mode="messages")
        return "".join([each.text async for each, _ in stream if isinstance(each, AIMessageChunk)])


driver.main(SkillkitMiddleware, Conversation)
