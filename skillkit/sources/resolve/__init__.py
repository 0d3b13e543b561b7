"""Dependency resolution: choosing one version of each skill that suits all who ask for it."""
