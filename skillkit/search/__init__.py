"""Ranks skills for a search, by the same rules in a registry, an agent and an MCP server."""
