"""Rebuilds the database that a trial left, from its task's start state and its recorded effects."""

import asyncio
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb

from thinkingbox_data.backends import Backends, python_domain
from thinkingbox_data.errors import InputError
from thinkingbox_data.sandbox.environment import EnvironmentFailure, replay_calls
from thinkingbox_data.sandbox.files import POSITION, Workspace
from thinkingbox_data.sandbox.store import canonical
from thinkingbox_data.sandbox.world import World
from thinkingbox_data.systems.engines import kind_of
from thinkingbox_data.tasks import Suite, Task
from thinkingbox_data.trials import Trial


def write_end_state(suite: Suite, trial: Trial, path: Path, allow_code: bool = False) -> None:
    task = suite.task(trial.task_ref)
    scenario = suite.scenarios[task.scenario_id]
    if not (domain := python_domain(scenario)):
        with Backends(suite.with_tasks([task]), allow_code=allow_code) as backends, ThreadPoolExecutor(1) as thread:
            # in a thread, since a notebook already runs an event loop
            return thread.submit(asyncio.run, _replay(backends, task, trial, path)).result()
    world = World(scenario, domain)
    state = {name: rows.fork() for name, rows in world.start_state(task).items()}
    for effect in trial.effects:
        key, _ = canonical(world.domain.tables[effect.table], effect.after or effect.before or {})
        if effect.after is None:
            state[effect.table].remove(key)
        else:
            state[effect.table].put(key, json.dumps(effect.after))
    with Workspace() as workspace:
        shutil.move(workspace.template(world.domain.tables, state), path)
    return None


async def _replay(backends: Backends, task: Task, trial: Trial, path: Path) -> None:
    """Rebuild the database by making the trial's calls again.

    The effects alone are not enough, since a team's server may have changed the schema.
    """
    try:
        with Workspace() as workspace:
            async with backends.backend(task).open(task, workspace) as environment:
                await replay_calls(environment, trial.calls, trial.effects)
                environment.keep(path)
    except EnvironmentFailure as failure:
        raise InputError(f"This database cannot be rebuilt; --keep-db keeps one as it is played. {failure}") from None
    if not path.exists():
        raise InputError(f"The backend of {task.scenario_id} keeps no database, so there is none to rebuild.")


def is_trial_database(path: Path) -> bool:
    """Whether a file is a DuckDB database that we wrote for a trial, with nothing of the user's added.

    Each of our tables has a column for the order of its rows, so a table or view without one is the user's work.
    """
    if kind_of(path) != "duckdb":
        return False
    try:
        with _reading(path) as database:
            query = f"SELECT bool_or(column_name = '{POSITION}') FROM information_schema.columns GROUP BY table_name"
            return set(database.execute(query).fetchall()) == {(True,)}
    except duckdb.Error:
        return False


def _reading(path: Path) -> duckdb.DuckDBPyConnection:
    try:
        return duckdb.connect(path, read_only=True)
    except duckdb.ConnectionException:  # this process has it open for writing, as a notebook may
        return duckdb.connect(path)
