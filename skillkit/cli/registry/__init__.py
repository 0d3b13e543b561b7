"""The commands that host, browse and manage a registry."""
