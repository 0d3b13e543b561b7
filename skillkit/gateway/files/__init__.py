"""Files: those in a container's workspace, and those uploaded ahead of any container."""
