"""Inspect AI's logs, as `.json` or `.eval`. A sample is a task, and an epoch is a trial."""

import json
import math
import sys
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from thinkingbox_data.errors import InputError, quoted
from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import FinishReason, Usage
from thinkingbox_loaders.foreign.attempts import Attempt, ResultsFile
from thinkingbox_loaders.foreign.harnesses.common import Amount, Count, Saved, SavedFile, Trials, details, expectation
from thinkingbox_loaders.foreign.reading import Reading
from thinkingbox_loaders.foreign.texts import MAX_BYTES

# Inspect compresses with Zstandard.
if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

NAME = "Inspect AI"

_HEADERS = ("header.json", "_journal/start.json")  # a log that is still being written has only the second
_WORDS: dict[str, float] = {"c": True, "i": False, "n": False, "p": 0.5}
_WORDS |= {"yes": True, "true": True, "no": False, "false": False}


class _Dataset(Saved):
    sample_ids: list[str] | None = None


class _Config(Saved):
    epochs: Trials | None = None


class _Eval(Saved):
    task: str = ""
    model: str = ""
    dataset: _Dataset = _Dataset()
    config: _Config = _Config()


class _Totals(Saved):
    total_samples: Count = 0


class _Score(Saved):
    value: Any = None
    explanation: str | None = None


class _Usage(Saved):
    input_tokens: Count = 0  # without those of the cache
    input_tokens_cache_read: Count | None = None
    input_tokens_cache_write: Count | None = None
    output_tokens: Count = 0
    reasoning_tokens: Count | None = None
    total_cost: Amount | None = None


class _Sample(Saved):
    id: str
    epoch: Annotated[Trials, Field(ge=1)] = 1
    scores: dict[str, _Score] | None = None
    error: Json | str | None = None
    limit: Json | str | None = None
    messages: list[Any] = []
    target: Any = None
    model_usage: dict[str, _Usage] = {}
    total_time: Amount | None = None

    @property
    def values(self) -> dict[str, _Score]:
        """The sample's scores by name. A scorer that gives several has a name for each, such as `scorer.key`."""
        values = {}
        for scorer, score in (self.scores or {}).items():
            parts = score.value if isinstance(score.value, dict) else {None: score.value}
            for key, value in parts.items():
                values[scorer if key is None else f"{scorer}.{key}"] = score.model_copy(update={"value": value})
        return values


class _Log(Saved):
    eval: _Eval
    results: _Totals | None = None
    samples: list[_Sample] | None = None


def read_json_log(file: SavedFile) -> ResultsFile:
    log = file.checked(_Log, file.only_record())
    return _results(file, log, log.samples or [])


def read_eval_log(path: Path, reading: Reading) -> ResultsFile:
    file = SavedFile(NAME, path, [], reading)
    try:
        with zipfile.ZipFile(path) as archive:
            members = {member.filename: member for member in archive.infolist()}  # a sample played again comes last

            def read(name: str) -> Any:
                if members[name].file_size > MAX_BYTES:
                    raise InputError(f"{path}: {quoted(name)} is larger than the limit of {MAX_BYTES >> 30} GiB.")
                return json.loads(archive.read(members[name]))

            if header := next((name for name in _HEADERS if name in members), None):
                log = file.checked(_Log, read(header))
                names = (name for name in members if name.startswith("samples/") and name.endswith(".json"))
                samples = [file.checked(_Sample, read(name), f"{path}, {quoted(name)},") for name in names]
                return _results(file, log, samples)
    except (zipfile.BadZipFile, ZstdError, zlib.error, ValueError, RuntimeError, EOFError, OSError) as error:
        if path.suffix == ".eval":
            raise InputError(f"{path} is a damaged log of {NAME}: {error}") from error
    raise InputError(f"{path} is a workbook, or an archive but no log of {NAME}. Save the table as CSV (UTF-8).")


def _results(file: SavedFile, log: _Log, samples: list[_Sample]) -> ResultsFile:
    names = dict.fromkeys(name for sample in samples for name in sample.values)
    scorer = file.chosen_score(names) if names else None
    attempts = [_attempt(file.path, sample, scorer, log.eval.model) for sample in samples]
    planned = log.results.total_samples if log.results else None
    spec = log.eval
    # Older logs list all of the dataset's samples, also where --limit chose a few.
    ids = spec.dataset.sample_ids or []
    ids = ids if planned in (None, len(ids) * (spec.config.epochs or 1)) else []
    return file.results(attempts, spec.config.epochs, ids, benchmark=spec.task, scorer=scorer, planned_trials=planned)


def _attempt(path: Path, sample: _Sample, scorer: str | None, model: str) -> Attempt:
    place = f"sample {quoted(sample.id)}, epoch {sample.epoch}"
    score = sample.values.get(scorer or "", _Score())
    try:
        reward = _reward(score.value)
    except (ValueError, TypeError, OverflowError):
        raise InputError(f"{path}, {place}: the score {quoted(score.value)} is no verdict and no number.") from None
    error = sample.error.get("message") if isinstance(sample.error, dict) else sample.error
    costs = [usage.total_cost for usage in sample.model_usage.values()]
    own = [usage for name, usage in sample.model_usage.items() if name == model]
    others = [usage for name, usage in sample.model_usage.items() if name != model]
    targets = sample.target if isinstance(sample.target, list) else [sample.target]
    row = details(
        sample.messages,
        finish_reason=_ending(sample.limit),
        error=str(error or "It has no score") if reward is None else None,
        evidence=": ".join(filter(None, [f"{scorer} gave {score.value}", score.explanation])) if scorer else None,
        metadata=expectation(answers=[f"answer {target}" for target in targets if target]),
        tokens={"agent": _tokens(own), "judge": _tokens(others)},
        cost_usd=sum(filter(None, costs)) if costs and None not in costs else None,
        seconds=sample.total_time,
    )
    return Attempt(place, sample.id, sample.epoch - 1, reward, model, row)


def _reward(value: Any) -> float | None:
    """Read a score as a reward. Returns None for an unscored sample, which Inspect marks with NaN."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str) and value.casefold() in _WORDS:
        return _WORDS[value.casefold()]
    return number if math.isfinite(number := float(value)) else None


def _ending(limit: Json | str | None) -> FinishReason:
    kind = limit.get("type") if isinstance(limit, dict) else limit
    return "done" if not kind else "context_length" if kind == "context" else "agent_limit"


def _tokens(bills: Iterable[_Usage]) -> Usage:
    total = Usage()
    for bill in bills:
        cached = bill.input_tokens_cache_read or 0
        prompt = bill.input_tokens + cached + (bill.input_tokens_cache_write or 0)
        total += Usage(input=prompt, cached=cached, output=bill.output_tokens, reasoning=bill.reasoning_tokens or 0)
    return total
