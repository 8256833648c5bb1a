"""The official dataset and recordings, which tests read in place and skip without."""

import gzip
import json
from functools import cache
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from thinkingbox_data.tasks import Prompts, Scenario, Suite, Task

SHARED = Path(__file__).resolve().parents[3] / "shared"
OFFICIAL = SHARED / "thinkingbox-bench-v1.0"

needs_shared = pytest.mark.skipif(not OFFICIAL.is_dir(), reason="the official dataset is not beside this checkout")


@cache
def official():
    def rows(name):
        return pq.read_table(OFFICIAL / "data" / f"{name}.parquet").to_pylist()

    scenarios = {row["scenario_id"]: Scenario(**row) for row in rows("scenarios")}
    return Suite(str(OFFICIAL), [Task(**row) for row in rows("tasks")], scenarios, Prompts(**rows("agents")[0]))


def recorded_episodes(scenario_id):
    with gzip.open(SHARED / "recordings" / f"{scenario_id}.jsonl.gz", "rt") as lines:
        return [json.loads(line) for line in lines]
