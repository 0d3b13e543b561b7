"""`skillkit diff`, and how any command shows a diff."""
