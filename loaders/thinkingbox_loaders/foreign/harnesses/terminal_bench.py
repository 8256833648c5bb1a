"""Reads the `results.json` of Terminal-Bench's `tb run`."""

from collections.abc import Sequence

from thinkingbox_loaders.foreign.attempts import Attempt, ResultsFile
from thinkingbox_loaders.foreign.harnesses.common import Count, Saved, SavedFile, Trials, details

NAME = "Terminal-Bench"

_ENDINGS = {
    "agent_timeout": "agent_limit",
    "context_length_exceeded": "context_length",
    "unknown_agent_error": "agent_error",
    "none": "done",
}


class _Metadata(Saved):
    agent_name: str | None = None
    model_name: str | None = None
    dataset_name: str | None = None
    dataset_version: str | None = None
    task_ids: list[str] | None = None
    n_attempts: Trials = 0


class _Result(Saved):
    task_id: str
    is_resolved: bool | None = None
    failure_mode: str | None = None
    parser_results: dict[str, str] | None = None
    total_input_tokens: Count | None = None
    total_output_tokens: Count | None = None


class _Results(Saved):
    results: list[_Result]


def read_results(file: SavedFile) -> ResultsFile:
    """Read Terminal-Bench's results. A `run_metadata.json` beside them names the agent and the planned tasks."""
    results = file.checked(_Results, file.only_record()).results
    beside = file.path.with_name("run_metadata.json")
    metadata = file.other_file(_Metadata, beside) if beside.is_file() else _Metadata()
    agent = ", ".join(filter(None, [metadata.agent_name, metadata.model_name]))
    attempts = []
    for number, result in enumerate(results, start=1):
        failed = [test for test, status in (result.parser_results or {}).items() if status == "failed"]
        row = details(
            finish_reason=_ENDINGS.get(result.failure_mode or ""),
            error=f"Its tests gave no result ({result.failure_mode})" if result.is_resolved is None else None,
            evidence=f"these tests failed: {', '.join(failed)}" if failed else None,
            tokens={"agent": {"input": result.total_input_tokens or 0, "output": result.total_output_tokens or 0}},
        )
        attempts.append(Attempt(f"result {number}", result.task_id, None, result.is_resolved, agent, row))
    benchmark = " ".join(filter(None, [metadata.dataset_name, metadata.dataset_version]))
    return file.results(attempts, metadata.n_attempts, metadata.task_ids or [], benchmark=benchmark)


def join_repeats(recordings: Sequence[ResultsFile]) -> list[ResultsFile]:
    """Join one agent's runs that lie side by side, as in a submission, into one run with several trials a task."""
    joined: dict[object, ResultsFile] = {}
    for recording in recordings:
        info, agent = recording.info, recording.attempts[0].agent
        is_repeat = info.settings["harness"] == NAME and agent
        key = (recording.file.parent.parent, agent, info.settings.get("benchmark")) if is_repeat else recording.file
        if (first := joined.setdefault(key, recording)) is not recording:
            first.attempts += recording.attempts
            first.info.task_refs += info.task_refs
            first.info.trials = (first.info.trials or 1) + (info.trials or 1)
    return list(joined.values())
