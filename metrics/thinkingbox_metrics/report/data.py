"""What the report's script reads: gzipped JSON in base64, which no text can break out of.

Each task's conversations are packed apart, and the page unpacks them only when one is opened.
"""

import base64
import gzip
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain, groupby
from operator import itemgetter

from thinkingbox_data.runs import Results
from thinkingbox_data.tasks import Json
from thinkingbox_data.trials import Trial
from thinkingbox_metrics import flaky, phrases
from thinkingbox_metrics.failures.expected import Expectations
from thinkingbox_metrics.report.conversations import COLUMNS, task_pack
from thinkingbox_metrics.scores import Outcomes, TaskTotals


def packed_run(run: Results, outcomes: Outcomes, task_names: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Pack a run for the page, as pairs of a name and data: one for each task, and then their "index"."""
    diagnosis, expectations = flaky.Diagnosis(first=outcomes.first), Expectations(run)
    cells: dict[str, list[Json]] = defaultdict(list)
    for pack, (ref, group) in enumerate(groupby(run.rows(COLUMNS), key=itemgetter("task_ref"))):
        rows = list(group)
        for row in rows:
            blames = sorted(f"{kind}:{name}" for kind, names in diagnosis.add(row).items() for name in names)
            cell = {"trial": row["trial"], "kind": phrases.trial_kind(row), "pack": pack, "blames": blames}
            cells[ref].append(cell | {"counts": _counts(row, outcomes)})
        yield str(pack), _packed(task_pack([Trial.from_row(row) for row in rows], expectations))
    short = {f"field:{name}": f"field:{shown}" for name, shown in diagnosis.short_names("field").items()}
    for cell in chain.from_iterable(cells.values()):
        cell["blames"] = [short.get(blame, blame) for blame in cell["blames"]]
    tasks: list[Json] = [
        {
            "ref": ref,
            "name": task_names[ref],
            "domain": outcomes.tallies[ref].domain if ref in outcomes.tallies else "",
            "standing": _standing(outcomes.played.get(ref, TaskTotals()), outcomes),
            "cells": sorted(cells[ref], key=itemgetter("trial")),
            "endings": [{"text": state.text, "trials": state.trials} for state in diagnosis.end_states(ref)],
        }
        for ref in dict.fromkeys([*cells, *run.info.task_refs])
    ]
    index = {
        "tasks": tasks,
        "k": outcomes.k,
        "first": outcomes.first,
        "planned": bool(run.info.trials),
    }
    yield "index", _packed(index)


def _counts(row: Json, outcomes: Outcomes) -> bool:
    """Whether the scores count this trial. A run that stopped early counts each task's first trials, and all errors."""
    return row["status"] == "error" or not outcomes.first or row["trial"] < outcomes.first


def _standing(task: TaskTotals, outcomes: Outcomes) -> str:
    """Say whether a task is flaky, passes always or never, or is unsettled by errored or unplayed trials."""
    if task.mixed:
        return "flaky"
    if task.errors or task.trials < (outcomes.info.trials or 1):
        return "unsettled"
    return "always" if task.passes else "never"


def _packed(data: Json) -> str:
    return base64.b64encode(gzip.compress(json.dumps(data, separators=(",", ":")).encode(), 6, mtime=0)).decode()
