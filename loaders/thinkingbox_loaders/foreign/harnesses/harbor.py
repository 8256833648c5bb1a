"""Reads the folder of a job of Harbor, which runs Terminal-Bench 2 and other benchmarks."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from thinkingbox_data.errors import InputError
from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import FinishReason
from thinkingbox_loaders.foreign.attempts import Attempt, ResultsFile
from thinkingbox_loaders.foreign.harnesses.common import Amount, Count, Reward, Saved, SavedFile, SavedT, details
from thinkingbox_loaders.foreign.texts import read_json

# Any other exception that leaves the reward valid is a crash of the agent.
_ENDINGS: dict[str, FinishReason] = {
    "AgentTimeoutError": "agent_limit",
    "OutputLengthExceededError": "agent_limit",
    "OutputTokenExceededError": "agent_limit",
    "ContextLengthExceededError": "context_length",
    "ContextWindowExceededError": "context_length",
    "AgentSafetyRefusalError": "content_filter",
    "ContentPolicyViolationError": "content_filter",
}


class _Named(Saved):
    name: str


class _AgentInfo(_Named):
    model_info: _Named | None = None


class _AgentResult(Saved):
    n_input_tokens: Count | None = None
    n_cache_tokens: Count | None = None
    n_output_tokens: Count | None = None
    cost_usd: Amount | None = None


class _VerifierResult(Saved):
    rewards: dict[str, Reward] | None = None


class _Exception(Saved):
    exception_type: str = ""
    exception_message: str = ""

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.exception_type, self.exception_message]))


class _Stage(Saved):
    agent_result: _AgentResult | None = None
    exception_info: _Exception | None = None


class _Trial(_Stage):
    task_name: str
    trial_name: str = ""
    source: str | None = None
    agent_info: _AgentInfo | None = None
    verifier_result: _VerifierResult | None = None
    reward_valid: bool | None = None  # older releases do not say
    step_results: list[_Stage] | None = None  # of a task with several steps

    @property
    def rewards(self) -> dict[str, float | None]:
        return (self.verifier_result.rewards if self.verifier_result else None) or {}


class _Job(Saved):
    n_total_trials: Count
    trial_results: list[_Trial] | None = None


class _Test(_Named):
    status: str = ""


class _Tests(Saved):
    tests: list[_Test] = []


class _TestReport(Saved):
    results: _Tests = _Tests()


class _Observation(Saved):
    results: list[Json] = []


class _Step(Saved):
    source: str = ""
    message: Any = None
    reasoning_content: str | None = None
    tool_calls: list[Json] | None = None
    observation: _Observation | None = None


class _Trajectory(Saved):
    steps: list[_Step] = []


def read_job(file: SavedFile) -> ResultsFile:
    """Read a job's `result.json` and the folder of each trial beside it. The job's file may repeat their results."""
    job = file.checked(_Job, file.only_record())
    paths = sorted(file.path.parent.glob("*/result.json"))
    folders = {path.parent.name: path.parent for path in paths}
    trials = job.trial_results or [file.other_file(_Trial, path) for path in paths]
    names = dict.fromkeys(name for trial in trials for name in trial.rewards)
    scorer = file.chosen_score(names) if names else None
    return file.results(
        [_attempt(trial, scorer, folders.get(trial.trial_name)) for trial in trials],
        benchmark=", ".join(sorted({trial.source for trial in trials if trial.source})),
        planned_trials=job.n_total_trials,
        # Releases that mark a reward as invalid leave it out of their mean. Older ones count a missing reward as 0.
        errors_left_out=any(trial.reward_valid is False for trial in trials),
    )


def _attempt(trial: _Trial, scorer: str | None, folder: Path | None) -> Attempt:
    reward = None if trial.reward_valid is False else trial.rewards.get(scorer or "")
    stages = [trial, *(trial.step_results or [])]
    raised = next((stage.exception_info for stage in stages if stage.exception_info), None)
    bills = [trial.agent_result] if trial.agent_result else [it.agent_result for it in stages if it.agent_result]
    costs = [bill.cost_usd for bill in bills if bill.cost_usd is not None]
    tokens = {
        "input": sum(bill.n_input_tokens or 0 for bill in bills),
        "cached": sum(bill.n_cache_tokens or 0 for bill in bills),
        "output": sum(bill.n_output_tokens or 0 for bill in bills),
    }
    tests = _side_file(_TestReport, folder, "verifier/ctrf.json").results.tests
    failed = [test.name for test in tests if test.status == "failed"]
    row = details(
        list(_chat(_side_file(_Trajectory, folder, "agent/trajectory.json", "artifacts/trajectory.json"))),
        finish_reason=_ENDINGS.get(raised.exception_type, "agent_error") if raised else "done",
        error=str(raised) if raised else "It has no valid reward" if reward is None else None,
        evidence=f"these tests failed: {', '.join(failed)}" if failed else None,
        tokens={"agent": tokens},
        cost_usd=sum(costs) if costs and len(costs) == len(bills) else None,
    )
    parts = (trial.agent_info, trial.agent_info and trial.agent_info.model_info)
    agent = ", ".join(part.name for part in parts if part)
    return Attempt(f"trial {trial.trial_name}", trial.task_name, None, reward, agent, row)


def _side_file(model: type[SavedT], folder: Path | None, *names: str) -> SavedT:
    """Read the first of these files that can be read. They are only shown, so a bad one never holds up a score."""
    for path in (folder / name for name in names) if folder else ():
        with suppress(InputError, OSError):
            return model.if_readable(read_json(path))
    return model()


def _chat(trajectory: _Trajectory) -> Iterator[Json]:
    """Turn the steps of Harbor's trajectory format (ATIF) into chat messages."""
    for step in trajectory.steps:
        calls = [
            {"id": call.get("tool_call_id"), "name": call.get("function_name"), "arguments": call.get("arguments", {})}
            for call in step.tool_calls or []
        ]
        role = "assistant" if step.source == "agent" else step.source
        yield {"role": role, "content": step.message, "reasoning_content": step.reasoning_content, "tool_calls": calls}
        results = step.observation.results if step.observation else []
        # A terminal agent sends several commands, and sees one screen after the last of them.
        if len(results) < len(calls) and not any(result.get("source_call_id") for result in results):
            results = [{}] * (len(calls) - len(results)) + results
        for result in results:
            yield {"role": "tool", "tool_call_id": result.get("source_call_id"), "content": result.get("content")}
