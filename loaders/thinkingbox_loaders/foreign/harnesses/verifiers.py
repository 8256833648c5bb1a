"""The evaluations of verifiers: rollouts in `results.jsonl`, or episodes in `traces.jsonl`."""

import hashlib
import json
from statistics import fmean
from typing import Annotated, Any

from pydantic import AliasChoices, Field

from thinkingbox_data.tasks import Json
from thinkingbox_loaders.foreign.attempts import Attempt, ResultsFile
from thinkingbox_loaders.foreign.harnesses.common import Count, Reward, Saved, SavedFile, Trials, details, expectation

_ENDINGS = {"no_tools_called": "done", "max_turns_reached": "agent_limit", "prompt_too_long": "context_length"}

_Number = Annotated[float, Field(ge=-1e12, le=1e12)]


class _Metadata(Saved):
    env_id: str = Field("", validation_alias=AliasChoices("env_id", "env"))
    model: str = ""
    num_examples: int = Field(0, le=10**9)  # -1: all
    rollouts_per_example: Trials = 0


class _Tokens(Saved):
    input_tokens: Annotated[float, Field(ge=0, le=1e12)] = 0
    output_tokens: Annotated[float, Field(ge=0, le=1e12)] = 0


class _Rollout(Saved):
    example_id: str | None = Field(None, validation_alias=AliasChoices("example_id", "id"))
    prompt: list[Any] | str | None = None
    completion: list[Any] | str | None = None
    reward: Reward
    error: Json | str | None = None
    model: str | None = None
    answer: Any = None
    stop_condition: str | None = None
    is_truncated: bool | None = None
    token_usage: _Tokens | None = None


class _Score(Saved):
    score: _Number
    weight: _Number = 1


class _AgentConfig(Saved):
    model: str | None = None


class _Agent(Saved):
    config: _AgentConfig = _AgentConfig()
    trainable: bool = True


class _Trace(Saved):
    agent: _Agent = _Agent()
    nodes: list[Json] = []
    rewards: dict[str, _Score | None] = {}
    metrics: dict[str, Reward] = {}

    @property
    def scores(self) -> dict[str, float | None]:
        given = {name: it for name, it in self.rewards.items() if it}
        total = sum(it.score * it.weight for it in given.values()) if given else None
        return self.metrics | {name: it.score for name, it in given.items()} | {"reward": total}


class _TaskData(Saved):
    id: str | None = None
    idx: Count | None = None


class _Task(Saved):
    data: _TaskData = _TaskData()
    key: str | None = None


class _Environment(Saved):
    id: str = ""


class _Episode(Saved):
    task: _Task
    env: _Environment = _Environment()
    ok: bool = True
    errors: list[Json] = []
    traces: list[_Trace]


def read_rollouts(file: SavedFile) -> ResultsFile:
    """Read verifiers' rollouts. A `metadata.json` beside them names the model and says how many were planned."""
    beside = file.path.with_name("metadata.json")
    metadata = file.other_file(_Metadata, beside) if beside.is_file() else _Metadata()
    scorer = file.chosen_score(_scores(file.records[0][1])) if file.reading.score else None
    attempts = []
    for number, record in file.records:
        if scorer and isinstance(record, dict):
            record = record | {"reward": _scores(record).get(scorer)}
        rollout = file.checked(_Rollout, record, f"{file.path}, row {number},")
        # A rollout that broke off still gets a reward, which is zero.
        reward = None if rollout.error and not rollout.reward else rollout.reward
        used = rollout.token_usage or _Tokens()
        row = details(
            [*_messages(rollout.prompt, "user"), *_messages(rollout.completion, "assistant")],
            error=_error_text(rollout.error) if reward is None else None,
            finish_reason=_ENDINGS.get(rollout.stop_condition or ""),
            metadata=expectation(answers=[f"answer {rollout.answer}"] if rollout.answer else []),
            cut_off=rollout.is_truncated,
            tokens={"agent": {"input": int(used.input_tokens), "output": int(used.output_tokens)}},
        )
        task = rollout.example_id or hashlib.sha256(json.dumps(rollout.prompt).encode()).hexdigest()[:12]
        attempts.append(Attempt(f"row {number}", task, None, reward, rollout.model or metadata.model, row))
    trials = metadata.rollouts_per_example
    planned = max(0, metadata.num_examples) * trials
    return file.results(attempts, trials, benchmark=metadata.env_id, scorer=scorer, planned_trials=planned)


def read_episodes(file: SavedFile) -> ResultsFile:
    episodes = dict(file.each_record(_Episode))
    names = {name: None for episode in episodes.values() for trace in episode.traces for name in trace.scores}
    scorer = file.chosen_score(names) if file.reading.score else None
    attempts = []
    for place, episode in episodes.items():
        # Judges and simulated users leave traces too, and are marked as not trainable.
        traces = [trace for trace in episode.traces if trace.agent.trainable] or episode.traces
        rewards = [reward for trace in traces if (reward := trace.scores.get(scorer or "reward")) is not None]
        reward = fmean(rewards) if rewards and episode.ok else None
        row = details(
            [node.get("message") for trace in traces[:1] for node in trace.nodes],
            error=_error_text(episode.errors[-1] if episode.errors else None) if reward is None else None,
        )
        data = episode.task.data
        task = data.id or (episode.task.key or "" if data.idx is None else str(data.idx))
        agent = ", ".join(sorted({trace.agent.config.model or "" for trace in traces}))
        attempts.append(Attempt(place, task, None, reward, agent, row))
    benchmark = next(iter(episodes.values())).env.id
    return file.results(attempts, benchmark=benchmark, scorer=scorer)


def _scores(record: Json) -> Json:
    """Collect the value of each reward function, from the top of the record or from its `metrics`."""
    metrics = record["metrics"] if isinstance(record.get("metrics"), dict) else {}
    return {name: value for name, value in (record | metrics).items() if isinstance(value, int | float)}


def _messages(messages: list[Any] | str | None, role: str) -> list[Any]:
    return [{"role": role, "content": messages}] if isinstance(messages, str) else messages or []


def _error_text(error: Json | str | None) -> str:
    if isinstance(error, dict):
        return str(error.get("message") or error.get("error_chain_str") or error)
    return error or "It has no reward"
