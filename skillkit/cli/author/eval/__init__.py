"""`skillkit eval`: its flags, its plan and its report."""
