"""Reads what `promptfoo eval --output` saves. A test case is a task, and a provider with a prompt is an agent."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import ConfigDict
from pydantic.alias_generators import to_camel

from thinkingbox_data.tasks import Json
from thinkingbox_loaders.foreign.attempts import Attempt, ResultsFile
from thinkingbox_loaders.foreign.harnesses.common import Amount, Count, Reward, Saved, SavedFile, details, expectation

_BROKE_OFF = 2  # as a `failureReason`, where 1 is a failed assertion
_LONGEST_NAME = 60


class _Saved(Saved):
    model_config = ConfigDict(alias_generator=lambda name: to_camel(name.rstrip("_")))


class _Provider(_Saved):
    id: str = ""
    label: str | None = None


class _Prompt(_Saved):
    raw: str = ""
    label: str | None = None


class _Tokens(_Saved):
    prompt: Count | None = None
    completion: Count | None = None


class _Response(_Saved):
    output: Any = None
    token_usage: _Tokens | None = None
    finish_reason: str | None = None


class _Grade(_Saved):
    pass_: bool = True
    reason: str | None = None
    component_results: list["_Grade"] | None = None


class _TestCase(_Saved):
    description: str | None = None
    vars: Json | None = None
    assert_: list[Json] | None = None


class _Result(_Saved):
    success: bool
    error: str | None = None
    failure_reason: int | None = None
    grading_result: _Grade | None = None
    named_scores: dict[str, Reward] = {}
    provider: _Provider = _Provider()
    prompt: _Prompt = _Prompt()
    prompt_idx: Count | None = None  # the column of promptfoo's table
    test_case: _TestCase = _TestCase()
    vars: Json = {}
    response: _Response | None = None
    cost: Amount | None = None
    latency_ms: Amount | None = None

    @property
    def inputs(self) -> Json:
        """The test's variables, without those that promptfoo adds at each repeat."""
        given = self.vars if self.test_case.vars is None else self.test_case.vars
        return {name: value for name, value in given.items() if not name.startswith("__")}

    @property
    def broke_off(self) -> bool:
        if self.failure_reason is None:  # as in older files
            return bool(self.error) and not self.success and not self.grading_result
        return self.failure_reason == _BROKE_OFF


class _Summary(_Saved):
    results: list[_Result]


def read_output(file: SavedFile) -> ResultsFile:
    """Read the JSON file, which has its results under `results.results`, or under `results` in older releases."""
    saved = file.only_record()
    summary = saved["results"] if isinstance(saved["results"], dict) else saved
    return _results_file(file, file.checked(_Summary, summary).results)


def read_lines(file: SavedFile) -> ResultsFile:
    """Read the JSON lines file, which has one result on each line."""
    return _results_file(file, [result for _, result in file.each_record(_Result)])


def _results_file(file: SavedFile, results: Sequence[_Result]) -> ResultsFile:
    names = {name: None for result in results for name in result.named_scores}
    scorer = file.chosen_score(names) if file.reading.score else None
    attempts: list[Attempt] = []
    for result, task, agent in zip(results, _task_names(results), _agent_names(results), strict=True):
        reward = None if result.broke_off else result.named_scores.get(scorer) if scorer else result.success
        attempts.append(Attempt(f"result {len(attempts) + 1}", task, None, reward, agent, _row(result, reward)))
    return replace(file.results(attempts, scorer=scorer), plays_tasks_equally=False)


def _task_names(results: Sequence[_Result]) -> list[str]:
    """Name each result's test case. Repeats get one name, although promptfoo numbers each as a test of its own."""
    cases = []
    for result in results:
        case, inputs = result.test_case, ", ".join(f"{name}={_text(value)}" for name, value in result.inputs.items())
        content = json.dumps([case.description, result.inputs, case.assert_], sort_keys=True)
        name = case.description or inputs[:_LONGEST_NAME] or "test"
        cases.append((name, hashlib.sha256(content.encode()).hexdigest()[:6]))
    uses = Counter(name for name, _ in set(cases))
    return [name if uses[name] == 1 else f"{name} ({digest})" for name, digest in cases]


def _agent_names(results: Sequence[_Result]) -> list[str]:
    """Name each result's column: by its provider, with its prompt's label or its number where that is not enough."""
    columns = [(it.provider.label or it.provider.id, it.prompt.label or "", it.prompt_idx) for it in results]
    names = {}
    for column in (distinct := list(dict.fromkeys(columns))):
        provider, prompt, number = column
        rivals = [other[1] for other in distinct if other != column and other[0].casefold() == provider.casefold()]
        label = " ".join(prompt.partition(": ")[0].split())[:_LONGEST_NAME]  # a file's name comes before its text
        if not rivals:
            names[column] = provider
        elif any(" ".join(rival.split()).casefold().startswith(label.casefold()) for rival in rivals):
            names[column] = f"{provider}, column {(distinct.index(column) if number is None else number) + 1}"
        else:
            names[column] = f"{provider}, {label}"
    return [names[column] for column in columns]


def _row(result: _Result, reward: float | None) -> Json:
    response, grade = result.response or _Response(), result.grading_result or _Grade()
    used = response.token_usage or _Tokens()
    refusals = [part.reason for part in grade.component_results or [] if not part.pass_ and part.reason]
    checks = [f"{it.get('type')} {_text(it.get('value', ''))}".strip() for it in result.test_case.assert_ or []]
    return details(
        list(_chat(result.prompt.raw, response.output)),
        error=(result.error or "It has no score") if reward is None else None,
        evidence="; ".join(refusals) or grade.reason,
        cut_off=response.finish_reason == "length",
        tokens={"agent": {"input": used.prompt or 0, "output": used.completion or 0}},
        cost_usd=result.cost or None,  # promptfoo also writes 0 where it knows no price
        seconds=(result.latency_ms or 0) / 1000,
        metadata=expectation(answers=checks),
    )


def _chat(prompt: str, output: Any) -> Iterator[Any]:
    """The prompt is text, or a list of chat messages in JSON."""
    messages = None
    with suppress(ValueError, RecursionError):
        messages = json.loads(prompt)
    yield from messages if isinstance(messages, list) else [{"role": "user", "content": prompt}]
    if output is not None:
        yield {"role": "assistant", "content": _text(output)}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
