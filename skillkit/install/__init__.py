"""Changing a project's skills, and putting them in the folders where agents look."""
