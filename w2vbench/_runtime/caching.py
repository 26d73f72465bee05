"""Provides a `cached_property` that is safe to use after a fork."""

import contextlib
import functools
import sys
from typing import TYPE_CHECKING

__all__ = ["cached_property"]

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property
else:

    class cached_property(functools.cached_property):
        """The standard property without its lock, as in Python 3.12.

        If another thread held the lock during a fork, the child would wait for it for ever.
        """

        def __init__(self, function):
            super().__init__(function)
            self.lock = contextlib.nullcontext()
