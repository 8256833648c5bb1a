"""Python's cycle collector, called less often."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000


@contextmanager
def collected_seldom() -> Iterator[None]:
    """At its default of 700, it scans the SDKs' many classes over and over, which takes a good part of a run's CPU."""
    before = gc.get_threshold()
    gc.set_threshold(before[0] and max(before[0], _ALLOCATIONS_BETWEEN_COLLECTIONS), *before[1:])
    try:
        yield
    finally:
        gc.set_threshold(*before)
