"""Mirrors: repositories whose skills are brought into a registry and kept in step."""
