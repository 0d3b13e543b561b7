"""The commands that run an agent and keep its threads, and how they show a turn."""
