"""The agent loop. It yields typed events and never prints. See docs/agent.md."""

from skillkit.agent import events
from skillkit.agent.container import Container, ContainerOptions, open_container
from skillkit.agent.factory import agent_in, open_agent
from skillkit.agent.history import History
from skillkit.agent.loop import Agent
from skillkit.agent.options import AgentOptions, RunLimits

__all__ = [
    "Agent",
    "AgentOptions",
    "Container",
    "ContainerOptions",
    "History",
    "RunLimits",
    "agent_in",
    "events",
    "open_agent",
    "open_container",
]
