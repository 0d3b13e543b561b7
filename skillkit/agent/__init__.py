"""The agent loop. It yields typed events and never prints. See docs/agent.md."""

from skillkit.agent import events as events
from skillkit.agent.container import Container as Container
from skillkit.agent.container import ContainerOptions as ContainerOptions
from skillkit.agent.container import open_container as open_container
from skillkit.agent.factory import agent_in as agent_in
from skillkit.agent.factory import open_agent as open_agent
from skillkit.agent.history import History as History
from skillkit.agent.loop import Agent as Agent
from skillkit.agent.options import AgentOptions as AgentOptions
from skillkit.agent.options import RunLimits as RunLimits
