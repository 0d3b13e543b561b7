"""`skillkit version`, and its advice on the next version."""
