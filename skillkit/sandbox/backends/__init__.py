"""Start a container with bubblewrap, podman or docker, or run commands without one."""
