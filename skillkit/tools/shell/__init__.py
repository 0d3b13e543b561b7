"""Run the model's commands in the sandbox, as jobs that it can come back to."""
