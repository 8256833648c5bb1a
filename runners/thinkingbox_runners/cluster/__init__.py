"""Spreads a campaign's trials over a Ray cluster. The schedule, the budget and the journal stay with the driver."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from thinkingbox_data.errors import import_extra
from thinkingbox_runners.harness import Stage
from thinkingbox_runners.player import Cast, Player


@asynccontextmanager
async def open_cluster_player(
    address: str, stage: Stage, cast: Cast, folder: Path, on_pushback: Callable[[], None], say: Callable[[str], None]
) -> AsyncIterator[Player]:
    """Server logs and kept databases come back to `folder`."""
    ray = import_extra("ray", "ray")

    from thinkingbox_runners.cluster.connection import connected
    from thinkingbox_runners.cluster.environment import model_environment
    from thinkingbox_runners.cluster.own_code import OwnCode
    from thinkingbox_runners.cluster.placement import Needs
    from thinkingbox_runners.cluster.pool import Pool
    from thinkingbox_runners.cluster.remote import Assignment, Home

    environment, needs, own_code = model_environment(cast.roles), Needs.of(cast.roles), OwnCode.pack(stage.suite, cast)
    with connected(address):
        assignment = Assignment(
            ray.put(stage.suite), stage.rules, replace(cast, agent=None, approve=None), ray.put(own_code), environment
        )
        async with Pool(assignment, needs, Home(folder, on_pushback, say), stage.suite) as pool:
            yield pool
