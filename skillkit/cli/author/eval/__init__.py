"""The `skillkit eval` command and its report."""
