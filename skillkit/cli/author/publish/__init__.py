"""`skillkit publish`: its checks, its uploads and its report."""
