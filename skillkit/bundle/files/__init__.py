"""A skill's files: reading them from folders and zips, and writing them back."""
