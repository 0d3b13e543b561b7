"""Find the package indexes that the user's own pip, uv and npm are set to. See docs/network.md.

A project's settings are never read, since its files must not choose where the host connects.
"""
