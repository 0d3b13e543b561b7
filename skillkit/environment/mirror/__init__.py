"""Serve a read-only mirror of the user's package indexes in a sandbox. See docs/network.md."""
