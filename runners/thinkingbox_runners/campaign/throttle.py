"""How many trials may be open: as many as keep a server of ours full, and fewer while an endpoint pushes back."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from thinkingbox_runners.models.local.load import Load, ReadLoad
from thinkingbox_runners.runtime import cancel_all

DEFAULT_CONCURRENCY = 16
MOST_AUTOMATIC = 1024
READING_SECONDS = 0.5

_CALM_SECONDS = 2.0  # one burst of refusals counts once
_FULL = 0.75  # of the cache, for all the open trials
_NEARLY_OUT = 0.85  # of the cache, for the running requests
_SMALL_BATCH = 12  # requests, which a GPU answers as quickly as one
_TOKENS_OF_A_TRIAL = 8192  # at its end, beyond the prefix that all share
_MOST_AT_FIRST = 256
_SHORT_QUEUE = 0.1  # of the running requests; it refills the batch at once
_FURTHEST_GUESS = 4.0  # times the trials that a reading was taken with
_NEWEST_READING = 0.1  # its weight in the average


class Throttle:
    """Holds the limit on open trials, which is halved when an endpoint pushes back and then rises towards a ceiling.

    If no `ceiling` is given, it is `DEFAULT_CONCURRENCY`, or is worked out from the load of the servers that we
    started.
    """

    def __init__(self, ceiling: int | None, clock: Callable[[], float] = time.monotonic) -> None:
        self.limit = self._ceiling = ceiling or DEFAULT_CONCURRENCY
        self._is_automatic = ceiling is None
        self._clock = clock
        self._calm_from = clock()
        self._servers: dict[int, _Room] = {}

    def stay_put(self) -> None:
        """Stop the ceiling from following the servers' load."""
        self._is_automatic = False

    def push_back(self) -> None:
        if self._clock() >= self._calm_from:
            self.limit = max(1, self.limit // 2)
            self._calm_from = self._clock() + _CALM_SECONDS

    def trial_succeeded(self) -> None:
        # A trial takes more of the cache the longer it goes on, so what an added one costs shows only much later.
        # Raising the ceiling by at most one for each finished trial keeps it from running ahead of the readings.
        if self._servers:
            room = min(server.trials for server in self._servers.values())
            self._ceiling = max(1, min(round(room), self._ceiling + 1, MOST_AUTOMATIC))
        self.limit = min(self._ceiling, self.limit + 1)

    @asynccontextmanager
    async def following(self, servers: Sequence[ReadLoad], open_trials: Callable[[], int]) -> AsyncIterator[None]:
        """Keep reading the servers' load during the block, if the ceiling is automatic."""

        async def follow() -> None:
            while True:
                await asyncio.sleep(READING_SECONDS)
                for number, read in enumerate(servers):
                    if load := await read():
                        self.take_reading(number, load, open_trials())

        if not self._is_automatic or not servers:
            yield
            return
        self.start_for([load for read in servers if (load := await read())])
        follower = asyncio.create_task(follow())
        try:
            yield
        finally:
            await cancel_all([follower])

    def start_for(self, loads: Sequence[Load]) -> None:
        """Set the starting limit from the size of the servers' smallest cache."""
        if sizes := [load.cache_tokens for load in loads if load.cache_tokens]:
            self.limit = self._ceiling = max(2, min(min(sizes) // _TOKENS_OF_A_TRIAL, _MOST_AT_FIRST))

    def take_reading(self, server: int, load: Load, open_trials: int) -> None:
        if open_trials:
            self._servers.setdefault(server, _Room(self._ceiling)).update(load, open_trials)


@dataclass
class _Room:
    """How many trials one server has room for."""

    trials: float
    shared: float = _FULL / 2  # the shared prefix's part of the cache, taken as the least use ever seen

    def update(self, load: Load, open_trials: int) -> None:
        served = max(open_trials - load.waiting, 1)
        limits = [_FURTHEST_GUESS * served]
        if load.running and load.cache_used:
            if not load.waiting:
                self.shared = min(self.shared, load.cache_used)
            limits.append(served * _NEARLY_OUT / load.cache_used)  # the running requests must fit
            # The conversations that are between two requests should fit too, or the server must read them again.
            # Reading them again is the smaller loss only where the batch would otherwise be small.
            if (for_each := (load.cache_used - self.shared) / load.running) > 0:
                limits.append(max((_FULL - self.shared) / for_each, served * _SMALL_BATCH / load.running))
        if load.waiting > _SHORT_QUEUE * load.running:  # the batch is full, however empty the cache
            limits.append(served + _SHORT_QUEUE * load.running)
        self.trials += _NEWEST_READING * (min(limits) - self.trials)
