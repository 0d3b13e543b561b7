"""Search by meaning. Only `index` and `model` can be imported without the `embeddings` extra."""
