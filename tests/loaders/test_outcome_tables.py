import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from thinkingbox_data.errors import InputError
from thinkingbox_loaders.opening import load_run, load_runs

OUTCOMES = [("007", 0, True), ("007", 1, False), ("7", 0, True)]
RECORDS = [dict(zip(("task_ref", "trial", "passed"), outcome, strict=True)) for outcome in OUTCOMES]
HEADER = "task_ref,trial,passed\n"


@pytest.fixture
def read(tmp_path):
    def read(content, columns=("passed",)):
        path = tmp_path / "outcomes [1].txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return [tuple(row.values()) for row in load_run(path).rows(columns)]

    return read


@pytest.mark.parametrize(
    "content",
    [
        HEADER + "007,0,true\n007,1,false\n7,0,true",
        "\ufefftask_ref;trial;passed\r\n007;0;TRUE\r\n\r\n;;\r\n007;1;FALSE\r\n7;0;TRUE\r\n\r\n",
        "Passed\tTask Ref\tTRIAL\r1\t007\t0.0\r0\t007\t1.0\r1\t7\t0.0\r",
        'sep=,\nResults of "night run, 2\n\n,task_ref,trial,passed,\n0,007,0,yes,\n1,007,1,no,\n2,7,0,yes,\n',
        'task_ref, trial, passed, note\n007, 0, Pass,"two;\n\nlines, here"\n"007","1","fail"\n7 ,0, 1,\n',
        HEADER + "007,0,1\n" + HEADER + "007,1,0\r\n7,0,1\n",
        "\ufeff" + "\r\n\r\n".join(map(json.dumps, RECORDS)),
        json.dumps(RECORDS, indent=2),
        "\n".join(json.dumps(record, indent=2) for record in RECORDS),
        "```csv\n" + HEADER + "007,0,1\n007,1,0\n7,0,1\n```\n",
        gzip.compress("\n".join(map(json.dumps, RECORDS)).encode(), mtime=0),  # each worker must give it the same id
    ],
)
def test_tables_as_people_save_them(read, content):
    assert read(content) == OUTCOMES


def test_parquet_even_where_its_name_looks_like_a_pattern(tmp_path):
    pq.write_table(pa.Table.from_pylist(RECORDS), tmp_path / "a[1].parquet")
    pq.write_table(pa.Table.from_pylist(RECORDS[:1]), tmp_path / "a1.parquet")
    trials = load_run(tmp_path / "a[1].parquet").iter_trials()
    assert [(trial.task_ref, trial.trial, trial.passed) for trial in trials] == OUTCOMES


def test_a_name_is_the_same_however_its_accents_are_stored_and_a_domain_in_any_case(tmp_path):
    path = tmp_path / "table.csv"
    rows = "task_ref,trial,passed,domain\ncaf\u00e9,0,1,Retail\ncafe\u0301,1,0,RETAIL\nb,0,1,retail\nb,1,1,retail\n"
    path.write_text(rows, encoding="utf-8")
    scores = load_run(path).scores
    assert (scores["tasks"], scores["pass^2"], list(scores["by_domain"])) == (2, 0.5, ["Retail"])


def test_tasks_that_differ_only_in_case_are_two_where_each_has_its_own_trials(read):
    assert read(HEADER + "a,0,1\nA,0,0\n") == [("A", 0, False), ("a", 0, True)]


def test_optional_columns(read):
    content = (
        "task_ref;trial;passed;domain;signature;Cost (USD);status\n"
        "a;1;0;shop;Tool Usage;2,5E-01;\na;2;1;;;1,250;ok\na;3;;shop;;;ERROR\na;4;1;shop;;$2;\n"
    )
    assert read(content, ["domain", "signature", "cost_usd", "status"]) == [
        ("a", 1, "shop", "tool_usage", 0.25, "graded"),
        ("a", 2, "shop", None, 1.25, "graded"),
        ("a", 3, "shop", None, None, "error"),
        ("a", 4, "shop", None, 2, "graded"),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Title\n\n" + HEADER + "a,0,1\n\n\na,0,0\n", "row 7: duplicate trial: 'a' has trial 0 in row 4 too"),
        (HEADER + "a,0,1\n\na,1,maybe\n", "row 4: passed must be .* not 'maybe'"),
        (HEADER + "a,0,0.5\n", "row 2: the reward 0.5 .* --threshold"),
        (HEADER + "a,0\n", "row 2: passed must be"),
        (HEADER + "a,1.5,1\n", "row 2: trial must be"),
        (HEADER + "a,-1,1\n", "row 2: trial must be"),
        (HEADER + "a,0,1\nA.,1,0\n", "row 3: 'A.' looks like 'a' of row 2"),
        (HEADER + ",0,1\n", "row 2: task_ref is blank"),
        (HEADER + "a,0,1\n\na,1,0,5\n", "row 4: it has 4 cells"),
        (HEADER + 'a,0,1\n"a,1,0\nb,0,1\n', "row 3: a quote opens"),
        ("task_ref;trial;passed;cost_usd\na;0;1;1,234\n", "row 2: .* could be 1.234 or 1234"),
        ("task_ref,trial,passed,cost_usd\na,0,1,-3\n", "row 2: cost_usd must be"),
        ("task_ref,trial,passed,signature\na,0,0,bad luck\n", "row 2: signature must be"),
        ("task_ref,trial,passed,domain\na,0,0,x\na,1,0,y\n", "row 3: 'a' is in two domains"),
        ("task_ref,trial,reward\na,0,1\n", "no column passed.*'reward'"),
        ("task_ref,trial,passed,Passed\na,0,1,0\n", "passed twice"),
        (json.dumps(RECORDS[0]) + '\n\n{"task_ref": "a", "tri\n' + json.dumps(RECORDS[1]), "row 3: it is not a JSON"),
        (json.dumps(RECORDS[0]) + '\n{"task_ref": "a", "trial": 0}', "row 2: it has no passed"),
        (json.dumps(RECORDS[0]) + '\n{"id": "a"}', "row 2: it has no task_ref"),
        ("// last night\n" + json.dumps(RECORDS[0]), "row 1: it is not a JSON object"),
        (HEADER, "has no trials"),
        ("", "has no trials"),
        (HEADER.encode("utf-16"), "not UTF-8"),
        (b"PK\x03\x04", "Save the table as CSV"),
        (b"PAR1 and no more", "cannot be read"),
    ],
)
def test_what_is_unreadable_is_refused_with_its_place(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


@pytest.fixture
def table(tmp_path):
    def table(content):
        (path := tmp_path / "table.csv").write_text(content)
        return path

    return table


def shares(runs):
    return {run.name: run.scores["pass@1"] for run in runs}


@pytest.mark.parametrize("column", ["agent", "model", "Model Name", "LLM"])
def test_several_agents_in_one_table_are_never_pooled(table, column):
    path = table(f"task_ref,trial,passed,{column}\na,0,1,good\na,1,1,GOOD\na,2,0,bad\n")
    with pytest.raises(InputError, match=r"never pooled: 'good' and 'bad'.*leaderboard"):
        load_run(path)
    assert shares(load_runs(path)) == {"good": 1, "bad": 0}
    assert load_run(f"{path}#bad").scores["trials"] == 1
    with pytest.raises(InputError, match="Choose from: good, bad"):
        load_run(f"{path}#ugly")


def test_each_combination_of_agent_and_model_is_its_own_run(table):
    path = table("id,ok,agent,model\na,1,react,x\na,0,react,y\na,0,plan,x\na,1,plan,x\n")
    runs = load_runs(path, columns="task=id,passed=ok,model=agent")
    assert shares(runs) == {"react, x": 1, "react, y": 0, "plan, x": 0.5}


def test_one_agent_is_one_run_and_a_row_without_one_among_several_is_refused(table):
    run = load_run(table("task_ref,trial,passed,model\na,0,1,gpt\na,1,0,\n"))
    assert (run.name, run.info.agent_name, run.scores["pass@1"]) == ("table.csv", "gpt", 0.5)
    with pytest.raises(InputError, match="row 4: it does not say which of the agents"):
        load_runs(table("task_ref,trial,passed,model\na,0,1,x\na,0,0,y\na,1,0,\n"))


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("Night run\nTask ID;Success;USD\na;yes;1\na;no;2\nb;yes;3\n", "task=task_id, passed=success,cost=usd"),
        (
            "".join(
                json.dumps({"id": ref, "passed": "n/a", "result": {"ok": ok, "usd": 2}}) + "\n"
                for ref, ok in ["a1", "a0", "b1"]
            ),
            {"task": "id", "passed": "result.ok", "cost": "result.usd"},
        ),
    ],
)
def test_columns_maps_any_table_and_trials_need_no_numbers(table, content, columns):
    scores = load_run(table(content), columns=columns).scores
    assert (scores["pass@1"], scores["trials"], scores["cost_usd"]) == (0.75, 3, 6)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ("task", "takes pairs"),
        ("tusk=task_ref", "Unknown key 'tusk'"),
        ("task=a,task=b", "gives task twice"),
        ("passed=succes", "no column succes"),
        ("model=agent", "no column agent"),
    ],
)
def test_bad_columns_are_refused(table, columns, cause):
    with pytest.raises(InputError, match=cause):
        load_run(table(HEADER + "a,0,1\n"), columns=columns)


def test_a_threshold_turns_rewards_into_verdicts(table):
    path = table("task_ref;trial;passed\na;0;0,8\na;1;0.79\na;2;1\na;3;-2\na;4;true\n")
    assert [load_run(path, threshold=least).scores["passes"] for least in (0.8, 0, 5)] == [3, 4, 1]
    with pytest.raises(InputError, match="--threshold must be a number"):
        load_run(path, threshold=float("nan"))
