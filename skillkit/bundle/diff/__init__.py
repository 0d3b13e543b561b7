"""The differences between two skills, and the version that they call for."""
