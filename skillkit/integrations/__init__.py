"""Skills and their sandbox, for an agent whose loop is not skillkit's. See docs/loading.md."""
