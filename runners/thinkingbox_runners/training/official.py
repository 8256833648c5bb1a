"""Keeps the official tasks out of training, wherever they have been copied to.

A task has three sides: its request, what its user knows, and its data. `official_fingerprints.json` holds, for each
side of each official task, the checksums of a few scraps that are rare in the release. They hold none of its text, and
`benchmarks/official_fingerprints.py` makes them. A task that has half the scraps of any one side is that task.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any
from zlib import crc32

from thinkingbox_data.errors import InputError
from thinkingbox_data.tasks import Suite, Task
from thinkingbox_loaders.datasets import pins

FINGERPRINTS = Path(__file__).with_name("official_fingerprints.json")

_SCRAPS_KEPT = 16
_FEWEST_SCRAPS = 8  # a side with fewer, such as a request of a few words, could be anybody's
_RARE = 5  # a scrap that more official tasks have is a stock phrase or a common value
_PHRASE_WORDS = 3


class OfficialTasksError(InputError):
    """Raised on an attempt to train on ThinkingBox-Bench, which is for evaluation only."""


def refuse_official_tasks(suite: Suite) -> None:
    """Raise `OfficialTasksError` if any task of the suite is an official one, or a copy of one. It works offline."""
    found = [task.task_ref for task in suite.tasks if is_official(task)]
    if found:
        share = f"{len(found):,} of these {len(suite.tasks):,} tasks" if len(suite.tasks) > 1 else "This task"
        raise OfficialTasksError(
            f"{share} {'come' if len(found) > 1 else 'comes'} from the official ThinkingBox-Bench ({found[0]}"
            f"{' and more' * (len(found) > 1)}). Its authors released it for evaluation only, and a model that is "
            "trained on it can no longer be measured by it. Train on other tasks, such as `tbx build practice` makes."
        )


def is_official(task: Task) -> bool:
    if task.release_tag == pins.RELEASE_TAG:
        return True
    owners, sizes = _index()
    hits = Counter(side for scrap in set().union(*_sides(task)) for side in owners.get(scrap, ()))
    return any(2 * count >= sizes[side] for side, count in hits.items())


def fingerprints(tasks: Sequence[Task]) -> list[str]:
    """Compute the contents of `FINGERPRINTS` from the official tasks.

    Checksums are as good as random, so the lowest ones are a fair sample of a side.
    """
    sides = [_sides(task) for task in tasks]
    spread = Counter(scrap for own in sides for scrap in set().union(*own))
    samples = [
        sorted(scrap for scrap in side if spread[scrap] <= _RARE)[:_SCRAPS_KEPT] for own in sides for side in own
    ]
    return sorted({"".join(f"{scrap:08x}" for scrap in sample) for sample in samples if len(sample) >= _FEWEST_SCRAPS})


@cache
def _index() -> tuple[dict[int, list[int]], list[int]]:
    """The sides that each scrap is from, and the number of scraps of each side."""
    samples = [re.findall(".{8}", text) for text in json.loads(FINGERPRINTS.read_bytes())]
    owners = defaultdict(list)
    for side, sample in enumerate(samples):
        for scrap in sample:
            owners[int(scrap, 16)].append(side)
    return dict(owners), [len(sample) for sample in samples]


def _sides(task: Task) -> list[set[int]]:
    data = [task.patch, [call.arguments for call in task.expected_calls]]
    sides = (_phrases(task.query), _phrases(task.user_context), _cells(data))
    return [{crc32(scrap.encode()) for scrap in side} for side in sides]


def _words(text: str) -> list[str]:
    """Split a text into lower-case words. Case, punctuation and spacing change as text is copied, so do not count."""
    return re.findall(r"[^\W_]+", text.casefold())


def _phrases(text: str) -> Iterator[str]:
    words = _words(text)
    return (" ".join(words[start : start + _PHRASE_WORDS]) for start in range(len(words) - _PHRASE_WORDS + 1))


def _cells(value: Any, column: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _cells(inner, name)
    elif isinstance(value, list):
        for inner in value:
            yield from _cells(inner, column)
    else:
        yield f"{column}={' '.join(_words(str(value)))}"
