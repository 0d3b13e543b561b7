"""The repairs that `skillkit validate --fix` makes."""
