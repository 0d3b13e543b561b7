"""The command line. Each module holds one group of commands and is imported only when called."""
