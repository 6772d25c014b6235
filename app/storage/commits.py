"""Lets whoever started some work have the last word on its commits, in whichever thread it runs."""

from collections.abc import Callable
from contextvars import ContextVar

# Called just before each commit. It may raise, and the transaction is then rolled back.
before_commit: ContextVar[Callable[[], None]] = ContextVar("before_commit", default=lambda: None)
