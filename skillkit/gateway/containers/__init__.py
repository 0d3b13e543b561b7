"""Containers: what is asked of one, where it is kept, and its sandbox."""
