"""The agent loop. It yields typed events and never prints."""

from skillkit.agent import events
from skillkit.agent.container import ContainerOptions
from skillkit.agent.loop import Agent
from skillkit.agent.session import open_agent

__all__ = ["Agent", "ContainerOptions", "events", "open_agent"]
