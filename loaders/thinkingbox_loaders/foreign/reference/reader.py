"""Reads `tb infer` output as a run."""

import codecs
import hashlib
import json
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import get_args

from pydantic import ValidationError

from thinkingbox_data.backends import Backends
from thinkingbox_data.console import say
from thinkingbox_data.domains import BUILT_IN, short_name
from thinkingbox_data.errors import InputError, explain
from thinkingbox_data.grading.near_miss import is_near_miss
from thinkingbox_data.grading.signatures import conclude, describe
from thinkingbox_data.grading.verdict import differences
from thinkingbox_data.runs import RunInfo
from thinkingbox_data.sandbox.sandbox import replay
from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import FinishReason, Rubric, Trial, Usage
from thinkingbox_loaders.foreign.reference.records import RUBRIC_FAILURE, Line, read_conversation
from thinkingbox_loaders.foreign.texts import GZIP, json_records, opened, read_results_text
from thinkingbox_loaders.run import ImportedRun
from thinkingbox_loaders.suites import load_suite

DISAGREEMENT = "verdict_differs_on_replay"  # among a trial's counts, so that the summary shows it
_MAX_NAMED = 10
_ENDINGS: dict[str, FinishReason] = {reason: reason for reason in get_args(FinishReason)}
_HEAD_BYTES = 1 << 20
_RESULT_KEYS = {"messages", "test_result", "is_system_error"}
_WRAPPING = re.compile(r"\s*(```[^\n]*\n)?\s*\[?\s*")  # a Markdown fence, or the start of an array
_KEY = re.compile(r'(?<!\\)"(\w+)"\s*:')  # a quote inside a JSON string is escaped, so this matches only keys

_Lines = Iterable[tuple[int, bytes]]


def is_reference_output(path: Path) -> bool:
    """Whether `tb infer` wrote this file. It goes by the first result, whatever the file's name."""
    if not path.is_file() or not (head := _WRAPPING.sub("", _head(path), count=1)).startswith("{"):
        return False
    try:
        keys = list(json.JSONDecoder().raw_decode(head)[0])
    except (ValueError, RecursionError):  # it is very long, or was cut short
        indented = re.match(r'\{\s+"uid"', head)
        keys = _KEY.findall(head if indented else head.partition("\n")[0])
    return "uid" in keys and not _RESULT_KEYS.isdisjoint(keys)


def read_reference_output(path: Path, dataset: str | Path | None = None) -> ImportedRun:
    """Read the output of `tb infer`, and keep its verdicts.

    With `dataset`, the calls are replayed to add effects, differences and signatures.
    """
    head = _head(path)
    if not re.match(r'\s*\{ *"', head) or re.search("\r[^\r\n]", head):  # not one result a line, each ended by \n
        records = json_records(path, read_results_text(path))
        return _read_run(path, ((number, f"{json.dumps(record)}\n".encode()) for number, record in records), dataset)
    with opened(path) as file:  # line by line, since it may be gigabytes long
        return _read_run(path, enumerate(file, start=1), dataset)


def _head(path: Path) -> str:
    with open(path, "rb") as file:
        head = file.read(_HEAD_BYTES)
    if head.startswith(GZIP):
        try:  # unlike gzip.open, this gives the start of a file whose end is missing
            head = zlib.decompressobj(wbits=31).decompress(head, _HEAD_BYTES)
        except zlib.error:
            return ""
    return head.decode("utf-8-sig", errors="replace")


def _read_run(path: Path, file: _Lines, dataset: str | Path | None) -> ImportedRun:
    backends = None if dataset is None else Backends(load_suite(dataset))
    by_task: dict[str, list[tuple[int | None, Json]]] = defaultdict(list)
    disagreements, scripted = [], False
    for number, line in _lines(path, file):
        trial = _trial(line)
        if backends:
            try:
                disagreement = _add_replay(trial, backends)
            except InputError as error:
                raise InputError(
                    f"{path}, line {number}, cannot be replayed on {backends.suite.source}. {error}"
                ) from None
            disagreements += [f"line {number}, {trial.task_ref}: {disagreement}"] if disagreement else []
        by_task[trial.task_ref].append((line.metadata.repetition, trial.to_row()))
        scripted |= line.metadata.tbx_scripted
    if not by_task:
        raise InputError(f"{path} has no trials.")
    if disagreements:
        say(
            f"Our verdict differs from that of {path.name} in {len(disagreements):,} trials. The file's is what counts."
        )
        say("\n".join(f"  {text}" for text in disagreements[:_MAX_NAMED]))

    rows = [row for trials in by_task.values() for row in _numbered(trials)]
    info = RunInfo(task_refs=list(by_task), trials=max(map(len, by_task.values())), scripted=scripted)
    suite = backends.suite.with_tasks([backends.suite.task(task_ref) for task_ref in by_task]) if backends else None
    return ImportedRun(path, rows, info, suite)


def _lines(path: Path, file: _Lines) -> Iterator[tuple[int, Line]]:
    seen: dict[bytes, int] = {}
    for number, raw in file:
        if not (text := raw.removeprefix(codecs.BOM_UTF8).strip()):
            continue
        try:
            line = Line.model_validate_json(text)
        except ValidationError as error:
            if (problem := error.errors()[0])["type"] != "json_invalid":
                raise InputError(f"{path}, line {number}, is not a `tb infer` result: {explain(error)}") from None
            hint = "" if raw.endswith(b"\n") else " If `tb infer` was stopped while writing it, delete the line."
            raise InputError(f"{path}, line {number}: {problem['msg']}.{hint}") from None
        earlier = seen.setdefault(hashlib.sha256(text).digest(), number)
        if earlier != number and line.metadata.repetition is not None:
            raise InputError(f"{path}, line {number}, is a duplicate of line {earlier}. A trial counts once.")
        yield number, line


def _numbered(trials: list[tuple[int | None, Json]]) -> Iterator[Json]:
    """Give each trial a number of its own, since `tb agg` counts every line.

    Files that were joined repeat numbers, and some errored trials have none.
    """
    unclaimed = {number for number, _ in trials if number is not None}
    claimed = frozenset(unclaimed)
    free = (number for number in count() if number not in claimed)
    for number, row in trials:
        yield row | {"trial": number if number in unclaimed else next(free)}
        unclaimed -= {number}


def _trial(line: Line) -> Trial:
    messages, calls = read_conversation(line.messages)
    texts = [message.content for message in messages if message.role == "assistant" and message.content.strip()]
    scenario = line.metadata.scenario
    trial = Trial(
        task_ref=line.uid,
        trial=0,
        domain=line.metadata.tbx_domain or BUILT_IN.get(short_name(scenario), [scenario])[0],
        finish_reason=line.metadata.tbx_finish_reason or _ENDINGS.get(line.finish_reason, "stopped"),
        final_message=texts[-1] if texts else "",
        seconds=line.metadata.execution_time,
        tokens={"agent": _usage(line)},
        messages=messages,
        calls=calls,
    )
    verdict = line.test_result
    if line.is_system_error or verdict is None or verdict.is_system_error:
        trial.status, trial.finish_reason, trial.error = "error", "error", _error(line)
        return trial
    _, rubric_failed, question = verdict.tb.partition(RUBRIC_FAILURE)
    trial.passed = verdict.result
    trial.state_passed = verdict.result or bool(rubric_failed)  # rubrics are asked only after the state has passed
    if rubric_failed and not verdict.result:
        trial.rubrics = [Rubric(question=question.strip(), passed=False)]
    return trial


def _usage(line: Line) -> Usage:
    bills = line.usage or []
    return Usage(
        input=sum(bill.input_tokens for bill in bills),
        cached=sum(bill.input_tokens_details.get("cached_tokens") or 0 for bill in bills),
        output=sum(bill.output_tokens for bill in bills),
        reasoning=sum(bill.output_tokens_details.get("reasoning_tokens") or 0 for bill in bills),
    )


def _error(line: Line) -> str:
    if error := line.metadata.error:
        return str(error.get("message", error) if isinstance(error, dict) else error)
    if line.test_result and line.test_result.is_system_error:
        return f"Grading failed: {line.test_result.tb.strip()}"
    return "A system error, with no message" if line.is_system_error else "The file has no verdict for this trial"


def _add_replay(trial: Trial, backends: Backends) -> str | None:
    """Replay a trial and add what that finds. Returns how our verdict on the state differs, if it does."""
    task = backends.suite.task(trial.task_ref)
    expected = backends.expected(task)
    if expected is None:
        raise InputError("The reference plays only the built-in domains, and these tasks are not set in one.")
    played = replay(expected, trial.calls)
    trial.task_ref, trial.domain, trial.effects = task.task_ref, task.domain, played.effects
    trial.rubrics = _rubrics(trial, task.rubrics)
    if trial.status == "error":
        return None
    trial.diff = differences(played, expected)
    if trial.state_passed == (not trial.diff):
        trial.near_miss = bool(trial.diff) and is_near_miss(played, expected)
        conclude(trial)
        return None
    trial.counts = {DISAGREEMENT: 1}
    ours = f"fails: {describe(trial.diff[0])}" if trial.diff else "passes"
    trial.evidence = f"the state {'passed' if trial.state_passed else 'failed'} there, and on replay it {ours}"
    return trial.evidence


def _rubrics(trial: Trial, questions: list[str]) -> list[Rubric]:
    """Work out the answer to each rubric. The reference asks them in order, and records only the first no."""
    if not trial.rubrics:
        return [Rubric(question=question, passed=trial.passed or None) for question in questions]
    stripped = [question.strip() for question in questions]
    if (failed := trial.rubrics[0].question) not in stripped:
        return trial.rubrics
    no = stripped.index(failed)
    return [Rubric(question=text, passed=None if at > no else at < no) for at, text in enumerate(questions)]
