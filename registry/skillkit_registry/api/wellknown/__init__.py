"""The Agent Skills discovery index."""
