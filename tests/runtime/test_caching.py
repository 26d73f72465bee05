import threading
from concurrent.futures import ThreadPoolExecutor

from w2vbench._runtime.caching import cached_property


def test_a_cached_property_holds_no_lock_that_a_fork_could_inherit():
    both_inside = threading.Barrier(2, timeout=20)

    class Slow:
        @cached_property
        def place(self):
            return both_inside.wait()

    slow = [Slow(), Slow()]
    with ThreadPoolExecutor(2) as pool:
        places = list(pool.map(lambda it: it.place, slow))
    assert sorted(places) == [0, 1]
    assert [it.place for it in slow] == places
