import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

import thinkingbox_data as tb
from support.outcomes import run_of, run_of_grid, trial
from support.yaml_suites import TASKS, write_suite
from thinkingbox_runners.cli import main

RUN = run_of(
    [
        trial("a", 0, True, domain="retail_and_ecommerce", cost_usd=1),
        trial("a", 1, True, domain="retail_and_ecommerce", cost_usd=1),
        trial("b", 0, True, domain="shop.v2", cost_usd=1),
        trial("b", 1, domain="shop.v2", cost_usd=1, signature="tool_usage", finish_reason="agent_limit"),
    ]
)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("pass@1", 0.75),
        ("PASS@2", 1),
        ("pass^k", 0.5),
        ("pass^2_plugin", 0.625),
        ("2/2", 1),
        ("k/k", 1),
        ("pass@1.low", round(RUN.scores["intervals"]["pass@1"][0], 12)),
        ("cost_per_dependable_task_usd", 4),
        ("by_domain.retail.pass@1", 1),
        ("by_domain.shop.v2.signature_counts.tool_usage", 1),
        ("by_domain.retail.signatures.tool_usage", 0),
        ("endings.agent_limit", 1),
        ("counts.unparsed_tool_call", 0),
        ("tokens.agent.output", 0),
        ("errored", 0),
    ],
)
def test_any_score_can_be_required(name, value):
    RUN.require(f"{name}>={value}", f" {name} <= {value} ", f"{name}=={value}")
    for comparison in "<>":
        with pytest.raises(tb.RequirementError, match="NOT MET"):
            RUN.require("pass@1>=75%", f"{name}{comparison}{value}")


def test_a_percentile_is_no_number_of_trials(tmp_path, capsys):
    (table := tmp_path / "outcomes.csv").write_text("task_ref,trial,passed\na,0,1\n")
    main(["score", str(table), "--json", "--require", "seconds.p95<=5", "--require", "pass^3>=0"])
    scores = json.loads(capsys.readouterr().out)
    assert "pass^3" in scores and "pass^95" not in scores


def test_a_requirement_can_be_about_the_tasks_with_some_metadata():
    labels = {
        "refund": ({"risk": "high", "api.version": 1.5, "tags": ["money", "mail"]}, True),
        "close": ({"Risk": "HIGH", "urgent": True}, False),
        "ask": ({"risk": "low", "tags": ["mail"]}, True),
        "plain": ({}, False),
    }
    run = run_of([trial(ref, n, passed, metadata=data) for ref, (data, passed) in labels.items() for n in range(2)])
    run.require("by.risk.high.pass@1==0.5", "by.RISK.low.k/k==1", "by.risk.(none).tasks==1", "by.urgent.true.pass^2==0")
    run.require("by.api.version.1.5.pass@1==1", "by.tags.mail.tasks==2")
    with pytest.raises(tb.RequirementError, match=re.escape("NOT MET: by.risk.high.pass@1>=1 (it is 0.5)")):
        run.require("by.risk.high.pass@1>=1")
    for name, cause in [("risk.hihg", "Unknown value of .isk 'hihg'"), ("rsik.high", "Unknown metadata key 'rsik'")]:
        with pytest.raises(tb.InputError, match=cause):
            run.require(f"by.{name}.pass@1>=1")


def test_a_run_is_gated_by_metadata_and_a_wrong_value_is_refused_before_it_begins(tmp_path, capsys):
    suite = write_suite(tmp_path / "suite", tasks=TASKS.replace("  query: |", "  metadata: {risk: high}\n  query: |"))
    run = ["run", "--plugin", "support.library", "--dataset", str(suite), "--model", "scripted/noop", "--trials", "1"]
    run += ["--out", str(tmp_path / "run"), "--require"]
    assert (main([*run, "by.risk.low.pass@1>=1"]), (tmp_path / "run").exists()) == (2, False)
    assert "Choose from: (none), high" in capsys.readouterr().err
    assert main([*run, "by.risk.high.pass@1>=1"]) == 1
    assert main([*run, "by.risk.high.tasks==1"]) == 0


def test_a_count_that_a_file_does_not_hold_is_not_taken_for_zero(tmp_path):
    (table := tmp_path / "outcomes.csv").write_text("task_ref,trial,passed\na,0,true\n")
    for requirement in ("endings.context_length==0", "tokens.agent.output<=100"):
        with pytest.raises(tb.RequirementError, match="it is unavailable"):
            tb.load_run(table).require(requirement)


def test_rounding_does_not_fail_a_gate():
    run = run_of_grid([[True] * 7 + [False] * 3] * 3)
    assert run.scores["pass@1"] < 0.7
    run.require("pass@1>=0.7")


@pytest.mark.parametrize("requirement", ["pass^5>=0", "cost_usd<=100", "signatures.tool_usage<=1"])
def test_a_score_that_is_unavailable_is_not_met(requirement):
    with pytest.raises(AssertionError, match="it is unavailable"):
        run_of_grid([[True, False]]).require(requirement)


def test_an_incomplete_run_passes_no_gate():
    with pytest.raises(tb.RequirementError, match="incomplete: 1 trial unplayed"):
        run_of_grid([[True]], trials=2).require("pass@1>=0.9")
    with pytest.raises(tb.RequirementError, match="unavailable"):
        run_of_grid([[True]], trials=2).require("by_domain.travel.pass@1>=0.9")


def test_the_pytest_form_of_the_docs_passes(tmp_path):
    [example] = re.findall(
        "```python\n(.*?)```", (Path(__file__).parents[2] / "docs/own/gate.md").read_text(), re.DOTALL
    )
    exec(example, names := {})
    names["test_the_agent_is_dependable"](tmp_path)
    assert ElementTree.parse(tmp_path / "tasks.xml").getroot().get("failures") == "0"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--require", "pass@1"], "in quotes"),
        (["--require", "pass@1=>0.9"], "a comparison and a number"),
        (["--require", "pass@1>=nan"], "a comparison and a number"),
        (["--require", "pass@1>=90"], "runs from 0 to 1"),
        (["--require", "cost_usd<=5%"], "takes no %"),
        (["--require", "pas@1>=0.9"], "Did you mean pass@1"),
        (["--require", "counts.unparsed_tool_cal<=0"], "Did you mean counts.unparsed_tool_call"),
        (["--require", "pass^21>=0.5"], "20 trials each has no pass^21"),
        (["--require", "5/5>=1"], "has no 5/5"),
        (["--require", "pass^5>=0.5", "--stop-early"], "stops early has no pass^5"),
        (["--require", "by_domain.travel.pass@1>=0.5", "--domain", "retail"], "Unknown domain 'travel'"),
        (["--require", "by.risk.pass@1>=1"], "then a value and a score"),
        (["--require", "by.risk.high.errored==0"], "does not end in a score that a group of tasks has"),
        (["--require", "by.risk.high.pass@1>=1"], "metadata"),
        (["--require", "retention>=0.9", "--trials", "1"], "has no retention"),
        (["--junit", "mine.xml"], "left alone"),
        (["--junit", "mine.xml/junit.xml"], "is not a folder"),
        (["--junit", "."], "left alone"),
    ],
)
def test_a_bad_gate_is_refused_before_anything_is_played(flags, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.xml").write_text("<testsuites/>")
    assert main(["run", "--out", "run", *flags]) == 2
    assert cause in capsys.readouterr().err
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("mine.xml", "<testsuites/>")]


def test_run_and_score_exit_with_1_when_unmet_and_python_raises(tmp_path, capsys):
    out, junit = str(tmp_path / "run"), tmp_path / "reports" / "junit.xml"
    run = ["run", "--model", "scripted/noop", "--domain", "retail", "--limit", "2", "--trials", "1", "--out", out]
    assert main([*run, "--require", "errored==0", "--require", "pass@1>=0.9", "--junit", str(junit)]) == 1
    assert "Met: errored==0 (it is 0)\nNOT MET: pass@1>=0.9 (it is 0)" in capsys.readouterr().out
    failures = ElementTree.parse(junit).findall(".//testcase/failure")
    assert ["no_state_change: " in failure.text for failure in failures] == [True, True]
    assert main([*run, "--require", "pass@1<0.9", "--junit", str(junit)]) == 0
    assert main(["score", out, "--require", "pass@1<0.9"]) == 0
    capsys.readouterr()
    assert main(["score", out, "--json", "--require", "pass@1>=0.9"]) == 1
    assert json.loads(capsys.readouterr().out)["requirements"] == [
        {"requirement": "pass@1>=0.9", "value": 0, "met": False}
    ]
    with pytest.raises(tb.RequirementError) as unmet:
        tb.run(model="scripted/noop", domain="retail", limit=2, trials=1, out=out, require="pass@1>=0.9")
    assert unmet.value.run.scores["played"] == 2


def test_junit_has_a_case_for_each_task_with_its_evidence_as_text(tmp_path):
    hostile = '</failure>"]]>\x00\x1b[2J\uffff'
    records = [
        trial("passes", 0, True, seconds=1.5),
        *(trial("fails", number, signature="tool_usage", evidence=hostile) for number in (0, 2)),
        trial("fails", 1, finish_reason="agent_error", error="KeyError: 'id'"),
        trial("errs", 0, status="error", error="HTTP 503"),
    ]
    run_of(records, task_refs=["passes", "fails", "errs", "waits"]).write_junit(tmp_path / "junit.xml")
    [suite] = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert [suite.get(total) for total in ("tests", "failures", "errors", "skipped")] == ["4", "1", "1", "1"]
    cases = {case.get("name"): [(part.tag, part.text) for part in case] for case in suite.iter("testcase")}
    evidence = "Trials 0 and 2: tool_usage: </failure>\"]]>\\x00\\x1b[2J\ufffd\nTrial 1: failed: KeyError: 'id'"
    assert cases == {
        "passes": [],
        "fails": [("failure", evidence)],
        "errs": [("error", "Trial 0: error: HTTP 503")],
        "waits": [("skipped", None)],
    }
