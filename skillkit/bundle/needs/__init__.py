"""Find the packages and programs that a skill needs, without running any of its code."""
