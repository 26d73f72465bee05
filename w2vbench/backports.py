"""What later Pythons changed in `zip`, `itertools` and `functools`. They get their own."""

from __future__ import annotations

import builtins
import contextlib
import functools
import itertools
import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

__all__ = ["cached_property", "pairwise", "zip"]


def _zip(*iterables: Iterable[Any], strict: bool = False) -> Iterator[tuple[Any, ...]]:
    return _zip_equal(iterables) if strict else builtins.zip(*iterables)


def _zip_equal(iterables: Iterable[Iterable[Any]]) -> Iterator[tuple[Any, ...]]:
    missing = object()
    for items in itertools.zip_longest(*iterables, fillvalue=missing):
        if any(item is missing for item in items):
            raise ValueError("the arguments of zip() differ in length")
        yield items


def _pairwise(items: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
    firsts, seconds = itertools.tee(items)
    return builtins.zip(firsts, itertools.islice(seconds, 1, None))


if sys.version_info >= (3, 10):
    from builtins import zip  # noqa: UP029
    from itertools import pairwise
else:
    pairwise, zip = _pairwise, _zip


if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property
else:

    class cached_property(functools.cached_property):
        """Without the lock, which a forked child could find held for ever."""

        def __init__(self, function):
            super().__init__(function)
            self.lock = contextlib.nullcontext()
