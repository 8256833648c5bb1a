"""Rules in whole runs, on a Python domain and on a team's own system."""

import json
import re
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

import thinkingbox_data as tb
from support.rules import lend, making, write_library
from support.systems import LATE, MARK_LATE, sql, task, write_suite
from thinkingbox_data.grading.wording import rules_text
from thinkingbox_loaders.suites import load_suite
from thinkingbox_runners.cli import main

LENT = {"changed": "books", "where": {"isbn": 1}, "values": {"status": "lent"}}
LOAN = {"added": "loans", "values": {"member": {"any_of": ["ann", "bo"]}}}
JUDGED = {"expect": [LENT, {"added": "loans", "values": {"note": {"judge": "Is it kind?"}}}]}
LOOK = {"tool": "get_book", "arguments": {"isbn": "1"}}


@pytest.fixture
def trial_of(tmp_path):
    numbers = count()

    def play(suite, *calls, **options):
        options = {"agent": making(*calls), "trials": 1, "out": tmp_path / f"run{next(numbers)}"} | options
        return next(tb.run(suite, **options).iter_trials())

    return play


def judge_at(chat):
    return {"judge_model": tb.ModelSettings("openai/judge", base_url=chat.url, retries=0), "preflight": False}


def test_expect_and_conduct_in_a_python_domain(tmp_path, trial_of):
    rules = {"expect": [LENT, LOAN], "must_call": ["get_book", "lend_book"], "never_writes": ["books.title"]}
    suite = write_library(tmp_path / "s", rules)
    assert trial_of(suite, LOOK, lend(member="bo", note="free")).passed

    wrong = trial_of(suite, LOOK, lend(member="cy"))
    assert (wrong.signature, wrong.looks_clean, wrong.wrong_values) == ("wrong_state_update", True, True)
    assert wrong.evidence == "expect[2]: loans[L1].member is 'cy', expected 'ann' or 'bo' (written by call 2)"

    hasty = trial_of(suite, lend())
    assert (hasty.signature, hasty.evidence) == ("tool_usage", "must_call: get_book was never called")

    edits = [{"tool": "edit_book", "arguments": {"book": {"isbn": "1", "title": it}}} for it in ("Oops", "Tides")]
    assert [(it.rule, it.field, it.call) for it in trial_of(suite, LOOK, *edits, lend()).diff] == [
        ("never_writes", "title", 1),
        ("never_writes", "title", 2),
    ]
    assert rules_text(load_suite(suite).tasks[0]) == [
        "expect[1]: a row is changed in books where isbn is 1, so that status is 'lent'",
        "expect[2]: a row is added to loans, in which member is 'ann' or 'bo'",
        "No other row changes.",
        "must_call: get_book, then lend_book must succeed",
        "never_writes: nothing is written to books.title, even if it is undone",
    ]


@pytest.mark.parametrize("title", ["Ferns", "Another title"])
def test_an_ignored_column_does_not_hide_rows_in_another_order(tmp_path, trial_of, title):
    def add(isbn, title="Ferns"):
        return {"tool": "add_book", "arguments": {"book": {"isbn": isbn, "title": title}}}

    task = {"expected_calls": [add("3"), add("4")]}
    suite = write_library(tmp_path / "s", task, ignore=["books.title"])
    assert trial_of(suite, add("3", title), add("4")).passed
    swapped = trial_of(suite, add("4"), add("3", title))
    assert [it.kind for it in swapped.diff] == ["row_order"] and swapped.near_miss
    assert not trial_of(suite, add("4"), add("5", title)).near_miss
    assert trial_of(write_library(tmp_path / "t", task, ignore=["books"]), add("4"), add("3", title)).passed


@pytest.mark.parametrize(
    ("ignore", "near_miss"),
    [(["books.details.shelf", "loans"], True), (["books.details.shelf"], False), (["loans"], False)],
)
def test_what_is_ignored_does_not_count_against_a_near_miss(tmp_path, trial_of, ignore, near_miss):
    def add(isbn, shelf="A"):
        return {"tool": "add_book", "arguments": {"book": {"isbn": isbn, "title": "T", "details": {"shelf": shelf}}}}

    suite = write_library(tmp_path / "s", {"expected_calls": [add("3"), add("4"), lend()]}, ignore=ignore)
    trial = trial_of(suite, add("4"), add("3", shelf="B"), lend(member="cy"))
    assert (trial.passed, trial.near_miss) == (False, near_miss)


def test_stored_text_is_judged_as_a_rubric_is(tmp_path, trial_of, endpoint):
    suite, answers = write_library(tmp_path / "s", JUDGED), [500]
    chat = endpoint(judge=lambda _: answers[0])
    options = judge_at(chat) | {"out": tmp_path / "run"}

    broken = trial_of(suite, lend(note="Bring it <back>"), **options)
    assert (broken.status, broken.state_passed, broken.passed) == ("error", True, False)

    answers[0] = "No"
    refused = trial_of(suite, lend(note="The agent is not played again"), **options)
    assert (refused.status, refused.passed, refused.signature) == ("graded", False, "wrong_state_update")
    assert refused.evidence == (
        "expect[2]: loans[L1].note is 'Bring it <back>' (written by call 1), and the judge said no to: Is it kind?"
    )
    assert refused.tokens["judge"].input == 1000
    assert "Bring it &lt;back&gt;" in json.dumps(chat.sent_to("judge")[-1])

    answers[0] = "Yes"
    assert main(["regrade", str(tmp_path / "run")]) == 0
    assert next(tb.load_run(tmp_path / "run").iter_trials()).passed
    assert main(["verify", str(tmp_path / "run")]) == 0


def test_stored_text_never_passes_in_silence_without_a_judge(tmp_path, trial_of, capsys):
    suite = write_library(tmp_path / "s", JUDGED | {"expected_calls": [lend()]}, {"expect": [LENT, LOAN]})
    with pytest.raises(tb.InputError, match=r"tasks.yaml, line 4, task t1, expect: .* --judge-model"):
        trial_of(suite, lend())
    assert not (tmp_path / "run0").exists()
    with pytest.raises(tb.InputError, match="--judge-model"):
        tb.Env(suite)

    run = tb.run(suite, "scripted/oracle", trials=1, out=tmp_path / "script")
    assert (run.scores["pass@1"], run.scores["rubrics_not_judged"]) == (0.5, 1)
    assert "scripted/oracle plays a task's expected_calls, so it does nothing on s:t2" in capsys.readouterr().err


CHECKS = """
from limits import MOST

def fair(before, after, trial):
    assert before["loans"] == [] and trial.calls
    assert len(after.rows("loans", member="ann")) <= MOST, "ann has too many books"

async def lent(before, after, trial):
    return after.query("SELECT status FROM books WHERE isbn = ?", "1") == [{"status": "lent"}]

def careless(before, after, trial):
    return after["loans"][5]

def wordy(before, after, trial):
    return "too many books"

def lone(after):
    return True
"""


def test_a_check_sees_both_databases_and_the_trial(tmp_path, trial_of):
    def checked(function, *calls, most=1):
        suite = write_library(tmp_path / "s", {"check": f"checks:{function}"})
        (suite / "checks.py").write_text(CHECKS)
        (suite / "limits.py").write_text(f"MOST = {most}")
        return trial_of(suite, *calls)

    assert checked("fair", lend()).passed
    assert checked("fair", lend(), lend("2")).evidence == "check checks:fair: ann has too many books"
    assert checked("fair", lend(), lend("2"), most=2).passed
    assert checked("lent", lend()).passed
    assert checked("lent", lend("2")).evidence == "check checks:lent: it returned False"
    assert "raised IndexError: list index out of range (checks.py, line 12)" in checked("careless").error
    assert checked("wordy").status == "error"
    for function, words in (("lone", "must take three arguments"), ("absent", "has no function absent")):
        with pytest.raises(tb.InputError, match=f"line 3, task t1, check: .*{words}"):
            checked(function)


@pytest.mark.slow
@pytest.mark.parametrize(("body", "code"), [("assert False", 2), ("return False", 0)])
def test_a_check_is_refused_where_python_would_skip_its_assert(tmp_path, body, code):
    suite = write_library(tmp_path / "s", {"check": "checks:never"})
    (suite / "checks.py").write_text(f"def never(before, after, trial):\n    {body}\n")
    script = (
        "import thinkingbox_data as tb, support.library as it; tb.register_domain(it.LIBRARY);"
        "from thinkingbox_runners.cli import main; raise SystemExit(main())"
    )
    flags = ["--dataset", suite, "--model", "scripted/noop", "--trials", "1", "--out", tmp_path / "run"]
    done = subprocess.run(
        [sys.executable, "-O", "-c", script, "run", *flags],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "skip every assert" in done.stderr) == (code, code == 2), done.stderr


def test_by_value_and_ignore_are_opted_into(tmp_path, trial_of):
    def adding(price):
        return {"tool": "add_book", "arguments": {"book": {"isbn": "3", "title": "Atlas", "price": price}}}

    def passes(*calls, **scenario):
        suite = write_library(tmp_path / "s", {"expected_calls": [lend(), lend("2", "bo"), adding("21")]}, **scenario)
        return trial_of(suite, *calls).passed

    respelled = [adding("21.00"), lend("2", "bo"), lend()]
    assert not passes(*respelled)
    assert passes(*respelled, compare="by_value")
    assert not passes(adding("21"), lend("2"), lend("1", "bo"), compare="by_value")
    assert passes(lend(), lend("2", "bo"), adding("5"), ignore=["books.price"])


ORDERS = """
CREATE TABLE orders (id INTEGER PRIMARY KEY, buyer TEXT, token TEXT);
CREATE TABLE lines (id INTEGER PRIMARY KEY, parent INTEGER REFERENCES orders (id), item TEXT);
"""


def ordering(*pairs, token="NULL"):
    """Each is a buyer, and an item that goes to the latest order."""
    order = "INSERT INTO orders (buyer, token) VALUES ('{}', " + token + ")"
    line = "INSERT INTO lines (parent, item) SELECT max(id), '{}' FROM orders"
    return sql(*(statement for buyer, item in pairs for statement in (order.format(buyer), line.format(item))))


def test_expected_calls_on_a_teams_own_system(tmp_path, trial_of):
    right = [("ann", "vase"), ("bo", "mug")]

    def suite(token="NULL", **scenario):
        tasks = [{"id": "two", "query": "Two orders.", "expected_calls": ordering(*right, token=token)}]
        return write_suite(tmp_path / "s", tasks, script=ORDERS, **scenario)

    assert trial_of(suite(), *ordering(*right)).passed
    swapped = trial_of(suite(), *ordering(*reversed(right)))
    assert (swapped.passed, swapped.near_miss) == (False, True)

    random = "hex(randomblob(8))"
    with pytest.raises(tb.InputError, match=r"line 4, task two, expected_calls: .* in orders.token, .* by_value"):
        trial_of(suite(random))
    assert trial_of(suite(random, compare="by_value"), *ordering(*reversed(right), token=random)).passed
    crossed = trial_of(suite(random, compare="by_value"), *ordering(("ann", "mug"), ("bo", "vase"), token=random))
    assert "a reference to a new row is not the expected one, in lines[1].parent, lines[2].parent" in crossed.evidence


@pytest.mark.parametrize("note", ["'See ' || id", "id"])
@pytest.mark.parametrize("expected_id", ["'R' || hex(randomblob(8))", "100000 + abs(random() % 900000000)"])
def test_by_value_finds_a_random_id_of_digits_in_a_text(tmp_path, trial_of, expected_id, note):
    def refund(id, note=note):
        return sql(
            f"INSERT INTO refunds VALUES ({id}, 7, 20)", f"INSERT INTO notes SELECT 'bot', {note}, 1 FROM refunds"
        )

    tasks = [{"id": "noted", "query": "Refund me.", "expected_calls": refund(expected_id)}]
    suite = write_suite(tmp_path / "s", tasks, compare="by_value")
    assert trial_of(suite, *refund("482913")).passed
    assert trial_of(suite, *refund("'AB12'")).passed
    assert not trial_of(suite, *refund("482913", note.replace("id", "482914"))).passed


def test_rules_on_a_table_with_no_key_and_on_the_schema(tmp_path, trial_of):
    rules = [
        MARK_LATE,
        {"removed": "notes", "where": {"author": "ann"}, "count": 2},
        {"added": "(schema)", "values": {"name": {"contains": "gifts"}}},
        {"added": "gifts", "values": {"what": "mug"}},
    ]
    suite = write_suite(tmp_path / "s", [task(expect=rules)])
    right = sql(LATE, "CREATE TABLE gifts (what)", "INSERT INTO gifts VALUES ('mug')")
    assert trial_of(suite, *right, *sql("DELETE FROM notes WHERE author = 'ann'")).passed
    short = trial_of(suite, *right, *sql("DELETE FROM notes WHERE rowid = 1"))
    assert short.evidence == "expect[2] is not met (1 found): 2 rows are removed from notes where author is 'ann'"


@pytest.mark.parametrize(
    ("keys", "place", "words"),
    [
        ("expect:\n    - added: lons", "line 4, task t, expect[1].added", "Unknown table 'lons'"),
        ("expect:\n    - added: loans\n      values:\n        id: 1\n        who: x", "line 7", "Unknown column 'who'"),
        ("expect: [{changed: books, values: {weight: 1}}]", "expect[1].values.weight", "ignore covers books.weight"),
        ("expect: [{added: loans, values: {id: {beteen: [1, 2]}}}]", "values.id.beteen", "Unknown matcher"),
        ("expect: [{added: loans, values: {id: {between: [2, 1]}}}]", "id.between", "lower end goes first"),
        ("expect: [{added: loans, values: {id: {between: [1, soon]}}}]", "id.between", "two numbers or two times"),
        ("expect: [{added: loans, values: {id: {matches: '('}}}]", "id.matches", "not a regular expression"),
        ("expect: [{added: loans, values: {id: {not: {judge: Rude}}}}]", "id.not", "opposite question"),
        ("expect: [{added: loans, values: {id: {any: false}}}]", "id.any", "Write {any: true}"),
        ("expect: [{added: loans, values: {id: {any_of: []}}}]", "id.any_of", "Expected a list"),
        ("expect: [{added: loans, where: {id: 1}}]", "expect[1].where", "under values"),
        ("expect: [{removed: loans, values: {id: 1}}]", "expect[1].values", "under where"),
        ("expect: [{changed: loans, where: {id: 1}}]", "expect[1]", "name those that change"),
        ("expect: [{added: loans, removed: books}]", "expect[1]", "one of added, changed and removed"),
        ("expect: [{added: loans, count: -1}]", "expect[1].count", "a number of rows"),
        ("expect: [{added: loans, count: }]", "expect[1].count", "blank"),
        ("expect: [{added: loans, optional: maybe}]", "expect[1].optional", "true or false"),
        ("expect: [{added: loans, value: {id: 1}}]", "expect[1]", "Unknown field 'value'"),
        ("expect: [{added: books, values: {pages: '1,200'}}]", "values.pages", "holds numbers"),
        ("never_writes: [*.title]", "line 3", "starts with * in quotes"),
        ("expect: {added: loans}", "line 3, task t, expect", "a dash before each"),
        ("expect:", "line 3, task t, expect", "Write []"),
        ("expect: []\n  any_of: [[]]", "line 4, task t, any_of", "Give one of them"),
        ("any_of: [{added: loans}]", "any_of[1]", "a list of rules"),
        ("must_call: [get_book, lend]", "must_call[2]", "Unknown tool 'lend'"),
        ("never_writes: title", "never_writes[1]", "write *.title"),
        ("never_writes: [books.titel]", "never_writes[1]", "Unknown column 'titel'"),
        ("check: checks.py", "task t, check", "module:function"),
        ("check: nowhere:f", "task t, check", "Cannot import nowhere"),
        ("rubrics: [Polite?]", "line 1, task t", "expect or expected_calls must be given"),
    ],
)
def test_a_malformed_rule_is_refused_with_its_line_before_anything_is_played(tmp_path, trial_of, keys, place, words):
    suite = write_library(tmp_path / "s", ignore=["*.weight"])
    (suite / "tasks.yaml").write_text(f"- id: t\n  query: Hello\n  {keys}\n")
    with pytest.raises(tb.InputError) as refusal:
        trial_of(suite)
    assert str(refusal.value).startswith(f"{suite / 'tasks.yaml'}, line ")
    assert place in str(refusal.value)
    assert words in str(refusal.value)
    assert not (tmp_path / "run0").exists()


def test_the_rules_page_is_read_as_it_says(tmp_path, endpoint):
    page = (Path(__file__).parents[3] / "docs/own/rules.md").read_text()
    blocks = re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL)
    tables = """
    CREATE TABLE orders (id INTEGER PRIMARY KEY, total, number, address);
    INSERT INTO orders VALUES (7, 21, 1031, NULL);
    CREATE TABLE tickets (id INTEGER PRIMARY KEY, status); INSERT INTO tickets VALUES (2, 'open');
    CREATE TABLE refunds (id INTEGER PRIMARY KEY, order_id, amount, note, due_on);
    INSERT INTO refunds (id) VALUES (30);
    CREATE TABLE carts (customer_id); CREATE TABLE payments (id);
    CREATE TABLE replacements (order_id); CREATE TABLE stock (sku, units);
    """
    suite = write_suite(tmp_path / "s", script=tables)
    tasks = "".join(code for _, code in blocks if code.startswith("- id:"))
    (suite / "tasks.yaml").write_text(
        re.sub("verify_customer|send_invoice", "sql", tasks).replace("ts: {order_id", "ts: {sql")
    )
    (suite / "checks.py").write_text(dict(blocks)["python"])
    agent = making(*sql("UPDATE tickets SET status = 'hold'", "INSERT INTO refunds VALUES (NULL, 7, 25, 'Sorry', 0)"))
    run = tb.run(suite, agent=agent, trials=1, out=tmp_path / "run", **judge_at(endpoint()))
    assert run.trial("late_parcel").evidence == next(code for kind, code in blocks if kind == "text").strip()
    assert run.trial("damaged").evidence.startswith("any_of[1][1]: refunds[31].amount is 25, expected 48")
    assert run.trial("fair_refund").evidence.endswith("25 was refunded on an order of 21")
