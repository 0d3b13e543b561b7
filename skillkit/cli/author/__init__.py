"""The commands for those who write skills."""
