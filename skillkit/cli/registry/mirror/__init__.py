"""`skillkit mirror`: its options and its report."""
