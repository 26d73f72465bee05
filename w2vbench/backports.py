"""What Python 3.10 added to `zip` and `itertools`. Later versions get their own."""

from __future__ import annotations

import builtins
import itertools
import sys
from collections.abc import Iterable, Iterator
from typing import Any

__all__ = ["pairwise", "zip"]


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
