"""Decides whether a stored run came from a YAML folder on this machine, so that its code may run again unasked."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from thinkingbox_data.errors import InputError
from thinkingbox_data.systems.trust import code_of, handed_context, runs_code
from thinkingbox_data.tasks import Home, Suite, Task
from thinkingbox_loaders.datasets.yaml_suites.reading import read_yaml_suite, tagged
from thinkingbox_loaders.files import is_downloaded
from thinkingbox_loaders.release.cache import cache_folder
from thinkingbox_loaders.runs.stored import StoredRun


def note_own_folder(suite: Suite) -> None:
    """Record that a trusted YAML suite with code was played on this machine.

    A run can claim any source, so its claim is believed only for a folder that is recorded here.
    """
    if suite.trusted and any(runs_code(suite, task) for task in suite.tasks):
        with suppress(OSError):  # its runs then need --allow-code, as any other does
            _note(suite.source).parent.mkdir(parents=True, exist_ok=True)
            _note(suite.source).touch()


def playable_suite(run: StoredRun) -> Suite:
    """A run's suite, ready to be played again.

    It is trusted, and runs in its original YAML folder, only if that folder was played on this machine and still holds
    exactly the same code.
    """
    played, source = run.suite, run.info.dataset and run.info.dataset.source
    with_code = [task for task in played.tasks if runs_code(played, task)]
    if not (with_code and source and _note(source).exists()) or is_downloaded(run.folder):
        return played
    try:
        own = read_yaml_suite(Path(source), source)
    except (InputError, OSError):
        return played
    if not {_own_code(played, task) for task in with_code} <= {_own_code(own, task) for task in own.tasks}:
        return played
    readings = own, former_reading(own) or own
    for name in {task.scenario_id for task in with_code}:
        if code_of(played.scenarios[name]) not in [code_of(reading.scenarios[name]) for reading in readings]:
            return played
    return replace(played, homes=own.homes, trusted=own.trusted)


def former_reading(suite: Suite) -> Suite | None:
    """A YAML suite as format version 2 stored it, with secrets spelled out and fewer files.

    None if it is no different.
    """
    if not any(home.formerly for home in suite.homes.values()):
        return None
    untagged = {"release_tag": ""}
    scenarios = {
        name: scenario.model_copy(update=untagged | dict(suite.homes.get(name, Home()).formerly))
        for name, scenario in suite.scenarios.items()
    }
    prompts = suite.prompts.model_copy(update=untagged)
    return tagged(replace(suite, scenarios=scenarios, prompts=prompts), prompts.agent_id)


def _own_code(suite: Suite, task: Task) -> tuple[str, ...]:
    return task.scenario_id, task.setup, task.check, handed_context(suite.scenarios[task.scenario_id], task)


def _note(source: str) -> Path:
    return cache_folder() / "own-folders" / hashlib.sha256(source.encode(errors="replace")).hexdigest()
