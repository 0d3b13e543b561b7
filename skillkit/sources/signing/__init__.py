"""Making the signatures of skills, and checking them against the allowed signers."""
