"""Git in the sandbox: which repository it sees, and how a commit reaches the real one."""
