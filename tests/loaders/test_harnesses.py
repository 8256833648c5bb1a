import json
import re
from contextlib import suppress

import pytest

import thinkingbox_data as tb
from support import harness_files as samples
from support.harness_files import FILES, as_eval, saved
from thinkingbox_loaders.runs.trial_files import SCHEMA
from thinkingbox_runners.cli import main


@pytest.fixture
def save(tmp_path):
    def save(content, name="results.json"):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else saved(content))
        return path

    return save


def counts(run):
    return tuple(run.scores[key] for key in ("passes", "errored", "unplayed"))


@pytest.mark.parametrize("harness", FILES)
def test_each_harness_is_read_as_saved_whatever_the_files_name(save, harness):
    run = tb.load_run(save(FILES[harness], "any.name"))
    assert [run.scores[key] for key in ("pass@1", "pass@2", "pass^2", "complete", "notices")] == [
        0.75,
        1,
        0.5,
        True,
        [],
    ]
    if harness not in ("Terminal-Bench", "Harbor", "promptfoo", "promptfoo lines"):
        first = next(run.iter_trials())
        assert [(call.tool, call.arguments, call.answer) for call in first.calls] == [
            ("cancel", {"order": 7}, "cancelled")
        ]
        assert (first.messages[0].content, first.final_message) == ("Cancel order 7.", "It is cancelled.")


@pytest.mark.parametrize("harness", [name for name in FILES if not name.endswith(".eval")])
def test_half_a_surrogate_pair_in_any_text_is_replaced_or_refused(save, harness):
    content, read = FILES[harness], 0
    for text in sorted(set(re.findall(rb'(?<=: )"\w[\w/.-]*"', content))):
        with suppress(tb.InputError):
            run = tb.load_run(save(content.replace(text, text[:-1] + b'\\ud800"')))
            json.dumps([run.name, run.info.model_dump(), list(run.rows(SCHEMA.names))], ensure_ascii=False).encode()
            read += 1
    assert read


def test_models_costs_and_tokens_carry_over(save):
    tau2, inspect = (tb.load_run(save(FILES[harness])) for harness in ("tau2-bench", "Inspect .eval"))
    assert (tau2.name, tau2.scores["cost_usd"], list(tau2.scores["by_domain"])) == ("big", 1, ["retail"])
    assert inspect.scores["tokens"]["agent"] == {"input": 400, "cached": 360, "output": 20, "reasoning": 0}


def test_the_commands_read_them_and_tell_the_harnesses_apart(save, capsys):
    a, b = str(save(FILES["tau2-bench"], "a.json")), str(save(FILES["Inspect .eval"], "b.eval"))
    assert main(["score", b, "--require", "pass@1==0.75"]) == 0
    capsys.readouterr()
    assert main(["compare", a, b, "--json"]) == 0
    assert 'harness is "Inspect AI" against "tau2-bench"' in json.loads(capsys.readouterr().out)["warnings"][0]
    assert main(["verify", a]) == 2


@pytest.mark.parametrize(
    ("make", "spoil"),
    [
        (samples.tau, lambda it: it[1].update(info={"error": "HTTP 503"}, traj=[])),
        (samples.tau2, lambda it: it["simulations"][1].update(termination_reason="infrastructure_error")),
        (samples.inspect_log, lambda it: it["samples"][1].update(scores=None, error={"message": "HTTP 503"})),
        (samples.inspect_log, lambda it: it["samples"][1].update(scores={"match": {"value": float("nan")}})),
        (samples.rollouts, lambda it: it[1].update(error={"error": "ModelError"})),
        (samples.episodes, lambda it: it[1].update(ok=False, traces=[], errors=[{"message": "HTTP 503"}])),
        (samples.terminal_bench, lambda it: it["results"][1].update(is_resolved=None, failure_mode="parse_error")),
        (samples.harbor_job, lambda it: it["trial_results"][1].update(verifier_result=None)),
        (samples.promptfoo, lambda it: it["results"]["results"][1].update(failureReason=2, error="HTTP 429")),
    ],
)
def test_a_trial_that_broke_off_is_an_error(save, make, spoil):
    spoil(results := make())
    run = tb.load_run(save(results))
    assert counts(run) == (3, 1, 0)
    assert all(trial.error for trial in run.iter_trials() if trial.status == "error")


def test_a_run_that_was_stopped_is_incomplete(save):
    log, job, tau2 = samples.inspect_log(), samples.harbor_job(), samples.tau2()
    del log["samples"][2:], log["results"], job["trial_results"][1:], tau2["simulations"][1::2]
    going = tb.load_run(save(as_eval(log, header="_journal/start.json")))
    assert (counts(going), going.scores["provisional"]["pass@1"]) == ((1, 0, 2), 0.5)
    assert counts(tb.load_run(save(job))) == (1, 0, 3)
    assert counts(tb.load_run(save(tau2))) == (2, 0, 2)


def test_a_reward_between_0_and_1_needs_a_threshold(save, capsys):
    rollouts = samples.rollouts()
    rollouts[1]["reward"] = 0.7
    path = str(save(saved(rollouts, lines=True), "results.jsonl"))
    assert main(["score", path]) == 2
    assert "row 2: the reward 0.7 is neither a pass (1) nor a failure (0), so it needs a threshold" in (
        capsys.readouterr().err
    )
    assert main(["score", path, "--threshold", "0.7", "--require", "passes==4"]) == 0
    assert counts(tb.load_run(path, threshold=0.8)) == (3, 0, 0)
    assert counts(tb.load_run(path, columns="passed=format")) == (4, 0, 0)


def test_of_several_scorers_the_user_picks_one(save):
    log = samples.inspect_log()
    for sample in log["samples"]:
        sample["scores"]["judge"] = {"value": {"polite": "no", "brief": "P"}}
    path = save(log)
    with pytest.raises(tb.InputError, match=r"several scores.*judge\.polite.*--columns passed=NAME"):
        tb.load_run(path)
    assert [counts(tb.load_run(path, columns={"passed": name}))[0] for name in ("match", "judge.polite")] == [3, 0]
    with pytest.raises(tb.InputError, match=r"sample 'a', epoch 1: the reward 0\.5"):
        tb.load_run(path, columns="passed=judge.brief")


def test_folders_as_the_harnesses_leave_them(save, tmp_path):
    tau2, job = samples.tau2(), samples.harbor_job()
    for simulation in tau2.pop("simulations"):
        save(simulation, f"voice/simulations/{simulation['id']}.json")
    save(tau2, "voice/results.json")
    for trial in job.pop("trial_results"):
        save(trial, f"jobs/one/{trial['trial_name']}/result.json")
    save(job, "jobs/one/result.json")
    save(FILES["verifiers rollouts"], "evals/orders--tiny/1f2e/results.jsonl")
    save({"env_id": "orders", "model": "tiny", "rollouts_per_example": 2}, "evals/orders--tiny/1f2e/metadata.json")
    save(FILES["Inspect .eval"], "logs/first.eval")
    save({"not": "results"}, "notes.json")
    found = {run.name: counts(run) for run in tb.load_runs(tmp_path)}
    assert found == dict.fromkeys(["big", "terminus, big", "tiny", "first.eval"], (3, 0, 0))
    assert tb.load_run(tmp_path / "jobs").name == "terminus, big"


def test_terminal_benchs_repeated_runs_of_one_agent_are_its_trials(save, tmp_path):
    results = samples.terminal_bench()
    for folder, agent, played in (("1", "mine", slice(2)), ("2", "mine", slice(2, 4)), ("3", "other", slice(2))):
        save(results | {"results": results["results"][played]}, f"{folder}/results.json")
        save({"agent_name": agent, "n_attempts": 1, "task_ids": ["a", "b"]}, f"{folder}/run_metadata.json")
    assert {run.name: (run.scores["k"], *counts(run)) for run in tb.load_runs(tmp_path)} == {
        "mine": (2, 3, 0, 0),
        "other": (1, 1, 0, 0),
    }


def test_a_run_of_terminal_bench_is_read_from_inside_its_folder(save, tmp_path, monkeypatch):
    save(samples.terminal_bench())
    save({"agent_name": "mine"}, "run_metadata.json")
    monkeypatch.chdir(tmp_path)
    assert counts(tb.load_run(".")) == (3, 0, 0)


def test_a_table_with_a_harnesss_keys_is_still_a_table(save):
    rows = [row | {"task_ref": "all", "trial": at, "passed": False} for at, row in enumerate(samples.rollouts())]
    assert counts(tb.load_run(save(rows))) == (0, 0, 0)
    assert tb.load_run(save(samples.rollouts()), columns="task=task,passed=reward").scores["tasks"] == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (FILES["tau2-bench"][:-200], "cut short"),
        (FILES["tau2-bench"] * 2, "holds 2 files of tau2-bench"),
        (samples.tau() * 2, "result 5: duplicate trial"),
        ([samples.tau()[0] | {"reward": "high"}], "result 1, is not as tau-bench saves it: reward"),
        (samples.inspect_log() | {"samples": None}, "has no trials"),
        (FILES["Inspect .eval"][:-30], "damaged log of Inspect AI"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_names_the_cause(save, content, cause):
    with pytest.raises(tb.InputError, match=cause):
        tb.load_run(save(content, "log.eval"))
