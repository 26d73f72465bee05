"""The stand-ins are tested on every version, not only on the one that uses them."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import pytest

from w2vbench import backports


@pytest.fixture(params=["zip", "_zip"])
def zipped(request):
    return getattr(backports, request.param)


@pytest.fixture(params=["pairwise", "_pairwise"])
def pairwise(request):
    return getattr(backports, request.param)


def test_zip_stops_at_the_shortest_unless_it_is_strict(zipped):
    assert list(zipped("abc", range(2))) == [("a", 0), ("b", 1)]
    assert list(zipped("ab", [None, 1], strict=True)) == [("a", None), ("b", 1)]
    assert list(zipped(strict=True)) == list(zipped([], [], strict=True)) == []


@pytest.mark.parametrize("lengths", [(1, 2), (2, 1), (1, 1, 2), (2, 2, 1)])
def test_strict_zip_yields_what_it_can_and_then_raises(zipped, lengths):
    rows = zipped(*map(range, lengths), strict=True)
    assert next(rows) == (0,) * len(lengths)
    with pytest.raises(ValueError, match="zip"):
        next(rows)


def test_strict_zip_cuts_one_iterator_into_rows(zipped):
    items = iter(range(4))
    assert list(zipped(items, items, strict=True)) == [(0, 1), (2, 3)]


def test_pairwise(pairwise):
    assert list(pairwise([])) == list(pairwise([1])) == []
    assert list(pairwise(iter("abc"))) == [("a", "b"), ("b", "c")]
    assert list(islice(pairwise(count()), 2)) == [(0, 1), (1, 2)]


def test_a_cached_property_holds_no_lock_that_a_fork_could_inherit():
    both_inside = threading.Barrier(2, timeout=20)

    class Slow:
        @backports.cached_property
        def place(self):
            return both_inside.wait()

    slow = [Slow(), Slow()]
    with ThreadPoolExecutor(2) as pool:
        places = list(pool.map(lambda it: it.place, slow))
    assert sorted(places) == [0, 1]
    assert [it.place for it in slow] == places
