"""Audits a dataset: whether each task can be passed, and which mistakes its verdict overlooks or invents."""

import asyncio
import os
from collections.abc import Awaitable, Sequence
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from thinkingbox_data.backends import python_domain
from thinkingbox_data.errors import InputError
from thinkingbox_data.grading.grader import ExactGrader
from thinkingbox_data.grading.signatures import describe
from thinkingbox_data.sandbox.environment import EnvironmentFailure, replay_calls
from thinkingbox_data.sandbox.files import Workspace
from thinkingbox_data.systems.trust import CodeNotAllowed
from thinkingbox_data.tasks import Suite, Task
from thinkingbox_data.trials import Trial
from thinkingbox_loaders.opening import load_runs
from thinkingbox_loaders.run import Run
from thinkingbox_loaders.suites import load_suite
from thinkingbox_runners.campaign.selection import select
from thinkingbox_runners.checks.audit.findings import Audit, Finding
from thinkingbox_runners.checks.audit.idle_rules import idle_ignores, idle_rules
from thinkingbox_runners.checks.audit.variants import Variants
from thinkingbox_runners.checks.suspects import find_suspects
from thinkingbox_runners.runtime import cancel_all, run_blocking
from thinkingbox_runners.trial.prepared import PreparedSuite

_MOST_AT_ONCE = 8


def check(
    dataset: str | Path = "starter",
    *,
    split: str | None = None,
    domain: str | Sequence[str] = (),
    task_refs: Sequence[str] | None = None,
    runs: Run | str | Path | Sequence[Run | str | Path] = (),
    allow_code: bool = False,
) -> Audit:
    """Find the tasks that nobody could pass, and those whose verdict overlooks a mistake. It calls no model.

    Print the result, or read its `findings`. `broken` lists the tasks that must be mended. With `runs`,
    `suspects` lists the tasks on which most trials of several models agree on another end state than the expected.
    """
    suite, given = load_suite(dataset, split), [domain] if isinstance(domain, str) else domain
    domains = [name.strip() for names in given for name in names.split(",") if name.strip()]
    chosen = suite.with_tasks(select(suite.tasks, domains, task_refs, None, 0))
    suspects = find_suspects(chosen, load_runs(runs, dataset), allow_code) if runs else None
    return replace(audit_suite(chosen, allow_code), suspects=suspects)


def audit_suite(suite: Suite, allow_code: bool = False) -> Audit:
    with PreparedSuite(suite, allow_code=allow_code) as prepared, Workspace() as workspace:
        _require_backends(prepared)
        return run_blocking(_audit(prepared, workspace))


def _require_backends(prepared: PreparedSuite) -> None:
    """Raise at once for a missing plugin, code that is not allowed, or a server that will not start.

    None of those is the fault of a task, so they are not reported as findings.
    """
    for task in prepared.suite.tasks:
        scenario = prepared.suite.scenarios[task.scenario_id]
        try:
            _ = prepared.backend(task).tools
        except InputError as error:
            if isinstance(error, CodeNotAllowed) or not python_domain(scenario):
                raise


async def _audit(prepared: PreparedSuite, workspace: Workspace) -> Audit:
    suite = prepared.suite
    audit, unseen = Audit(len(suite.tasks), dataset=suite.source), set(suite.scenarios)
    seats = asyncio.Semaphore(_at_once(prepared))

    async def in_turn(task: Task) -> list[Finding]:
        async with seats:
            await asyncio.sleep(0)  # or tasks that never wait would all run before the bar moves
            return await _findings(prepared, task, workspace, audit)

    async def reported(task: Task, job: Awaitable[list[Finding]]) -> list[Finding]:
        try:
            findings = await job
            if task.scenario_id in unseen:
                unseen.remove(task.scenario_id)
                findings += idle_ignores(prepared, task)
                audit.blind_spots += [f"{task.scenario_id}: {spot}" for spot in prepared.backend(task).blind_spots]
            return findings
        except (InputError, EnvironmentFailure) as error:
            return [Finding("broken", task.task_ref, str(error).removeprefix(f"Task {task.task_ref}").lstrip(":, "))]
        except OSError:
            raise
        except Exception as error:  # a bug in a tool of the user's own: the other tasks are still worth checking
            return [Finding("broken", task.task_ref, f"playing it raises {error!r}")]

    jobs = [asyncio.create_task(in_turn(task)) for task in suite.tasks]
    try:
        # The bar is shown only at a terminal.
        for task, job in zip(tqdm(suite.tasks, unit="task", leave=False, disable=None), jobs, strict=True):
            audit.findings += await reported(task, job)
    finally:
        await cancel_all(jobs)
    return audit


def _at_once(prepared: PreparedSuite) -> int:
    """How many tasks to check side by side. That pays where each play waits for a team's server to start."""
    suite = prepared.suite
    if any(python_domain(suite.scenarios[task.scenario_id]) for task in suite.tasks):
        return 1
    limits = (prepared.backend(task).most_open for task in suite.tasks)
    return min(os.cpu_count() or 1, _MOST_AT_ONCE, *filter(None, limits))


async def _findings(prepared: PreparedSuite, task: Task, workspace: Workspace, audit: Audit) -> list[Finding]:
    _ = prepared.grader(task), task.rubrics, prepared.agent_prompt(task)
    if expected := prepared.expected(task):
        async with prepared.backend(task).open(task, workspace) as environment:
            played = await replay_calls(environment, expected.calls, expected.effects)
            trial = Trial(
                task_ref=task.task_ref, trial=0, domain=task.domain, finish_reason="done", effects=played.made
            )
            if diff := (await ExactGrader(expected).grade(trial, environment)).diff:
                raise InputError(f"played again, on a DuckDB file, its calls fail: {describe(diff[0])}")
    findings = list(idle_rules(prepared, task))
    if any(finding.kind == "broken" for finding in findings):
        return findings
    variants = Variants(prepared, task, workspace, audit.variants)
    findings += await variants.findings()
    for tool, writes in variants.tools_by_effect().items():
        known = audit.tools_by_effect.setdefault(task.scenario_id, {})
        known[tool] = writes or known.get(tool, False)
    return findings
