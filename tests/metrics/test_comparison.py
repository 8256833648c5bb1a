import json

import numpy as np
import pytest

import thinkingbox_data as tb
from support.outcomes import KIMI_PASSES, grid_of, run_of, run_of_grid, stopped_early, trial


def run(passes, name="run", trials=20, **info):
    return run_of_grid(grid_of(passes, trials), name, **info)


def test_pairing_sees_a_small_gain_that_the_spread_between_tasks_would_hide():
    before = [2, 6, 10, 14, 17] * 12
    a, b = run(before, "old"), run([passes + 2 for passes in before], "new")
    assert a.scores["intervals"]["pass@1"][1] > b.scores["intervals"]["pass@1"][0]
    comparison = tb.compare(a, b)
    assert (comparison.verdict, comparison.changes["pass@1"].difference) == ("better", pytest.approx(0.1))
    assert "Verdict: better. new is clearly higher on pass@1." in str(comparison)
    assert tb.compare(b, a).verdict == "worse"
    assert tb.compare(a, a).verdict == "cannot tell"
    json.dumps(comparison.to_dict(), allow_nan=False)


@pytest.mark.parametrize("tasks", [3, 40])
def test_two_runs_of_one_agent_seldom_get_a_verdict(tasks):
    random = np.random.default_rng(0)
    chances = random.beta(2, 1, tasks)
    pairs = [[run(random.binomial(5, chances), trials=5) for _ in "ab"] for _ in range(100)]
    assert sum(tb.compare(a, b).verdict != "cannot tell" for a, b in pairs) <= 10


def test_a_few_tasks_need_a_large_change():
    assert tb.compare(run([11, 11, 11]), run([10, 10, 10])).verdict == "cannot tell"
    assert tb.compare(run([20, 20, 20]), run([0, 0, 0])).verdict == "worse"


def test_a_gain_in_one_metric_does_not_excuse_a_loss_in_the_other():
    comparison = tb.compare(run([20] * 15 + [2] * 15), run([18] * 30))
    assert [change.verdict for change in comparison.changes.values()] == ["better", "worse"]
    assert (comparison.verdict, comparison.regressed, comparison.always) == ("cannot tell", True, [15, 0])


def test_flipped_tasks_come_worst_first():
    flipped = tb.compare(run([20, 20, 0, 7, 20]), run([19, 0, 3, 12, 20])).flipped
    assert [(flip.task_ref, flip.a, flip.b) for flip in flipped] == [
        ("task001", "always", "never"),
        ("task000", "always", "sometimes"),
        ("task002", "never", "sometimes"),
    ]


def test_runs_are_compared_on_what_they_share():
    comparison = tb.compare(run([10, 20, 20]), run([5, 5], trials=5))
    assert (comparison.tasks, comparison.k, comparison.always, comparison.changes["pass@1"].a) == (2, 5, None, 0.75)
    assert "1 task that only A played" in comparison.warnings[0]
    assert "compared at k = 5" in comparison.warnings[1]
    with pytest.raises(tb.InputError, match="share no task"):
        tb.compare(run([1]), run_of([trial("other")]))
    with pytest.raises(tb.InputError, match="load_run"):
        tb.compare("runs/a", "runs/b")


def test_different_protocols_are_named_and_different_agents_are_not():
    def played(agent, user, digest, search):
        dataset = {"source": "starter", "digest": digest, "played_digest": digest, "task_count": 2}
        models = {"agent": {"model": agent}, "user": {"model": user}}
        return run([3, 4], dataset=dataset, models=models, settings={"search": search})

    baseline = played("small", "u1", "aaa", "bm25")
    assert tb.compare(baseline, played("large", "u1", "aaa", "bm25")).warnings == []
    assert tb.compare(baseline, played("large", "u2", "bbb", "e5")).warnings == [
        "The datasets differ: starter (aaa) and starter (bbb).",
        'The protocols differ in search: "bm25" in A, "e5" in B.',
        'The protocols differ in user.model: "u1" in A, "u2" in B.',
    ]


def test_a_run_that_stopped_early_matches_the_full_run():
    grid = grid_of(KIMI_PASSES)
    comparison = tb.compare(run_of_grid(grid), run_of_grid(stopped_early(grid, 3), trials=20, stop_early=3))
    assert (comparison.verdict, comparison.always, comparison.flipped) == ("cannot tell", [68, 68], [])
    assert comparison.changes["pass@1"].b == pytest.approx(np.mean([verdicts[:3] for verdicts in grid]))


def test_names_stay_text():
    comparison = tb.compare(run_of([trial("<b>\x1b[2J", passed=True)], "<script>"), run_of([trial("<b>\x1b[2J")]))
    assert "\x1b" not in str(comparison)
    assert "<script>" not in comparison._repr_html_()
    assert '<td style="text-align:left">&lt;b&gt;' in comparison._repr_html_()
