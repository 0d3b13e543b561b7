"""Shortens a conversation before it outgrows the model's context window."""

from skillkit.agent.compaction.compactor import CompactionResult, Compactor
from skillkit.agent.compaction.notes import is_note
from skillkit.agent.compaction.retained import is_half_compacted, skills_used

__all__ = ["CompactionResult", "Compactor", "is_half_compacted", "is_note", "skills_used"]
