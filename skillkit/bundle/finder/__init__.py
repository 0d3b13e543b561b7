"""Finds the skills in a source, by the same rules for a folder, a git commit and a zip."""
