"""Prints the simulated figures of docs/scores.md. Run it with PYTHONPATH=tests."""

import numpy as np

from support.outcomes import KIMI_PASSES, grid_of, stopped_early
from thinkingbox_metrics.estimators import interval

CAMPAIGNS = 1000


def coverage(tasks):
    """Of pass@1, pass@20 and pass^20, where tasks are drawn from those of a model of Kimi-K3's shape."""
    passes = np.array(KIMI_PASSES)
    metrics = np.array([passes / 20, passes > 0, passes == 20], dtype=float)
    random, covered = np.random.default_rng(0), np.zeros(3)
    for _ in range(CAMPAIGNS):
        drawn = random.integers(len(passes), size=tasks)
        for place, values in enumerate(metrics):
            low, high = interval(values[drawn])
            covered[place] += low <= values.mean() <= high
    return covered / CAMPAIGNS


def stopping(first):
    """The share of trials saved, and the mean and standard deviation of pass@1, over orders of the same trials."""
    grids = [grid_of(KIMI_PASSES, seed=seed) for seed in range(CAMPAIGNS)]
    played = np.mean([sum(map(len, stopped_early(grid, first))) for grid in grids])
    estimates = [np.mean([verdicts[:first] for verdicts in grid]) for grid in grids]
    saved = f"{played:,.0f} played, {1 - played / 10140:.1%} saved"
    return f"{saved}, pass@1 {np.mean(estimates):.2%} ± {np.std(estimates):.2%}"


if __name__ == "__main__":
    for tasks in (507, 100, 30):
        print(f"Coverage with {tasks} tasks: {coverage(tasks)}")
    for first in (2, 3, 5):
        print(f"--stop-early {first}: {stopping(first)}")
