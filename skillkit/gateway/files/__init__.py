"""The files in a container's workspace, and those that are uploaded ahead of any container."""
