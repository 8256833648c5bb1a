"""`tb.run` and `tb.arun`."""

import errno
import os
from collections.abc import Iterable, Mapping
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any

import duckdb

from thinkingbox_data.errors import InputError
from thinkingbox_data.tasks import Json, Suite, Task
from thinkingbox_data.trials import Role
from thinkingbox_loaders.release.pins import OFFICIAL_DIGEST
from thinkingbox_loaders.run_folder import RunFolder
from thinkingbox_loaders.runs import SUITE_FOLDER, Run
from thinkingbox_loaders.suites import load_suite, suite_of
from thinkingbox_runners.blocking import run_blocking
from thinkingbox_runners.campaign import Campaign
from thinkingbox_runners.garbage import collected_seldom
from thinkingbox_runners.harness import Stage
from thinkingbox_runners.options import RunOptions
from thinkingbox_runners.player import Cast, Player, open_local_player
from thinkingbox_runners.progress import say
from thinkingbox_runners.resume import default_folder, resumed
from thinkingbox_runners.run_info import describe_run
from thinkingbox_runners.selection import select

Tasks = Iterable[Mapping[str, Any]] | str | Path | None


def run(tasks: Tasks = None, model: Any = None, **options: Any) -> Run:
    """Play tasks and grade them. The same call resumes. It works inside a running event loop too.

    `tasks` is a `Dataset` of task rows, or the name of a dataset. `model` is `provider/name` or a `ModelSettings`.
    The options are the flags of `tbx run`, such as `trials=20`, `base_url=`, `user_model=`, `concurrency=` and `out=`.
    """
    return run_blocking(arun(tasks, model, **options))


async def arun(tasks: Tasks = None, model: Any = None, **options: Any) -> Run:
    """The async twin of `run`."""
    chosen = RunOptions.checked(model=model, **options)
    cast, rules = chosen.cast(), chosen.rules()
    whole, rows = _load(tasks, chosen.dataset)
    played = whole.with_tasks(select(rows, chosen.domain, chosen.task_refs, chosen.limit, rules.seed or 0))
    stage = Stage(played, rules)
    stage.check(sound=set(whole.tasks) if whole.digest == OFFICIAL_DIGEST else ())
    info = describe_run(whole, played, cast, rules, chosen.trials, chosen.stop_early)
    path = chosen.out or default_folder(info, own_code=bool(cast.agent or cast.approve))
    try:
        with collected_seldom(), RunFolder(path) as folder:
            earlier = resumed(path, info)
            folder.write_info(earlier or info)
            if not earlier or not (path / SUITE_FOLDER).is_dir():
                folder.write_suite(played)
            await _play(folder, stage, cast, chosen)
    except (OSError, duckdb.Error) as error:
        if not _is_out_of_space(error):
            raise
        raise InputError(
            f"There is no room to write in {path} ({error}). Finished trials are safe, and the same command resumes."
        ) from error
    return Run(path)


def _load(tasks: Tasks, dataset: str | Path | None) -> tuple[Suite, list[Task]]:
    if tasks is None or isinstance(tasks, str | Path):
        suite = load_suite(tasks or dataset or "starter")
        return suite, list(suite.tasks)
    return suite_of(tasks, dataset)


async def _play(folder: RunFolder, stage: Stage, cast: Cast, options: RunOptions) -> None:
    campaign = Campaign(folder, stage.suite, options.concurrency, options.budget)
    remaining, graded = campaign.schedule.remaining, campaign.already_graded
    if not remaining:
        say(f"{folder.path} is complete: nothing is left to play. For a fresh run, name another folder with --out.")
        return
    say(f"Resuming {folder.path}: {graded:,} trials graded, {remaining:,} to go." if graded else f"Run: {folder.path}")
    async with _open_player(folder, stage, cast, campaign, options.ray) as player:
        _record_provenance(folder, player.provenance)
        await campaign.play(player)


def _open_player(
    folder: RunFolder, stage: Stage, cast: Cast, campaign: Campaign, ray: str | None
) -> AbstractAsyncContextManager[Player]:
    if ray is None:
        return open_local_player(stage, cast, folder.path, folder.scratch, campaign.throttle.push_back, say)
    from thinkingbox_runners.cluster import open_cluster_player

    return open_cluster_player(ray, stage, cast, folder.path, campaign.throttle.push_back, say)


def _record_provenance(folder: RunFolder, provenance: dict[Role, Json]) -> None:
    info = folder.info
    for role, facts in provenance.items():
        # Until a server has reported, `revision` is only what was asked for, and may be a branch.
        played = info.models[role].get("revision") if "served" in info.models[role] else None
        if played and played != facts["revision"]:
            flag = "--revision" if role == "agent" else f"--{role}-revision"
            way_on = "Put those weights back" if played.startswith("files-") else f"Add {flag} {played}"
            raise InputError(
                f"{folder.path} was played with revision {played} of the {role}'s model, not {facts['revision']}. "
                f"{way_on}, or use another --out."
            )
        info.models[role] |= facts
    folder.write_info(info)


def _is_out_of_space(error: Exception) -> bool:
    """DuckDB gives no error number, only the system's words."""
    return any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG))
