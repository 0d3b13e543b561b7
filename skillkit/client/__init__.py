"""Where skills come from: the registry's client, the sources, and the cache that they fill."""
