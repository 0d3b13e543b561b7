"""Decide which of the user's files a container sees, and which of them stay read-only."""
