"""Give a model files and tables to work on without reading them whole. See docs/agent.md."""

from skillkit.inputs.limits import InputError
from skillkit.inputs.staging import Inputs, stage_inputs

__all__ = ["InputError", "Inputs", "stage_inputs"]
