"""The agents in which a trial can run: skillkit's own loop, and other vendors' programs."""
