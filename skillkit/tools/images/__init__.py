"""Show images to the model, in the formats and sizes that endpoints take."""
