"""Saves conversations in the local database, to be resumed, read and searched."""

from skillkit.agent.threads.store import ThreadError, Threads, ThreadSummary
from skillkit.agent.threads.thread import Thread, ThreadDetails
from skillkit.agent.threads.transcript import Passage

__all__ = ["Passage", "Thread", "ThreadDetails", "ThreadError", "ThreadSummary", "Threads"]
