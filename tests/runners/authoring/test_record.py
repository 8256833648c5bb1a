import asyncio
import io
import json
import shutil
import subprocess
import sys

import pytest
import yaml
from mcp import Client

import thinkingbox_data as tb
from support.chat import calls, in_turn
from support.rules import lend, making, write_library
from support.serving import served
from support.systems import LATE, MARK_LATE, SHOP, sql, task, write_suite
from thinkingbox_runners.cli import main

REFUND = "INSERT INTO refunds VALUES (hex(randomblob(8)), 7, 20)"
LENT = [
    {"added": "loans", "values": {"isbn": "1", "member": "ann"}},
    {"changed": "books", "where": {"isbn": "1"}, "values": {"status": "lent"}},
]


def last_task(suite):
    return yaml.safe_load((suite / "tasks.yaml").read_text())[-1]


def test_an_agents_changes_become_a_task_that_it_passes_again(tmp_path):
    suite = write_suite(tmp_path / "s")
    (suite / "tasks.yaml").write_text("# Ours\n[]\n")
    agent = making(*sql("SELECT absent", REFUND, "UPDATE notes SET mood = 'glad to hear it' WHERE author = 'bob'"))
    recording = tb.record(suite, "late", "Order 7 is late.", agent=agent, setup=LATE)

    bob = {"author": "bob", "body": "late again", "mood": "cross"}
    assert last_task(suite) == recording.task
    assert recording.task["expect"] == [
        {"added": "refunds", "values": {"order_id": 7, "amount": 20}},
        {"changed": "notes", "where": bob, "values": {"mood": "glad to hear it"}},
    ]
    assert (suite / "tasks.yaml").read_text().startswith("# Ours\n")
    assert "(left free), order_id 7, amount 20" in str(recording)
    assert "Call 1 (sql) failed: no such column: absent" in str(recording)
    assert "notes.mood must be 'glad to hear it', word for word" in str(recording)
    assert tb.run(suite, "scripted/oracle", trials=1, out=tmp_path / "run").scores["pass@1"] == 1


@pytest.mark.parametrize("refund", [REFUND, REFUND.replace("hex(randomblob(8))", "100000 + abs(random() % 900000000)")])
def test_calls_that_name_a_random_id_are_not_kept(tmp_path, refund):
    async def agent(episode):
        [[made]] = json.loads(await episode.call_tool("sql", {"sql": f"{refund} RETURNING id"}))
        await episode.call_tool("sql", {"sql": f"INSERT INTO notes VALUES ('bot', 'See {made}', NULL)"})

    suite = write_suite(tmp_path / "s", [task()])
    recording = tb.record(suite, "noted", "Refund me.", agent=agent, dry_run=True)
    assert recording.task["expect"][1]["values"] == {"author": "bot", "body": {"matches": r"^See \S+$"}, "mood": None}
    assert "expected_calls" not in recording.task
    assert last_task(suite)["id"] == "late"


def test_a_number_that_equals_a_serial_id_by_chance_is_kept(tmp_path):
    suite = write_suite(tmp_path / "s", [task()], script=f"{SHOP}; INSERT INTO orders VALUES (100000, 'open', 1);")
    made = sql("INSERT INTO orders (status) VALUES ('open')", "INSERT INTO notes VALUES ('bot', 'Paid 100001', NULL)")
    recording = tb.record(suite, "noted", "Order.", agent=making(*made), dry_run=True)
    assert {it["added"]: it["values"] for it in recording.task["expect"]}["notes"]["body"] == "Paid 100001"


def test_a_model_with_a_person_as_the_user(tmp_path, endpoint, monkeypatch, capsys):
    suite = write_library(tmp_path / "s", {"expect": []})
    chat = endpoint(agent=in_turn("Who are you?", calls(("lend_book", lend(note="x")["arguments"])), "Done. <DONE>"))
    monkeypatch.setattr("sys.stdin", io.StringIO("I am ann\n"))
    words = ["record", str(suite), "--id", "010", "--query", "Lend me #1", "--play-user", "--no-preflight"]
    assert main([*words, "--model", "openai/agent", "--base-url", chat.url]) == 0
    assert "changed books[1]: status 'shelved' -> 'lent'" in capsys.readouterr().out
    assert last_task(suite) == {
        "id": "010",
        "query": "Lend me #1",
        "user_context": "Asked for more, you gave these answers, in turn:\n- I am ann\n",
        "expect": LENT,
        "expected_calls": [lend(note="x")],
    }
    assert tb.check(suite).broken == []


def test_a_trial_that_breaks_off_adds_nothing(tmp_path, endpoint, capsys):
    suite = write_library(tmp_path / "s", {"expect": []})
    model = tb.ModelSettings("openai/agent", base_url=endpoint(agent=lambda _: 500).url, retries=0)
    with pytest.raises(tb.NotRecorded, match="500"):
        tb.record(suite, "new", "Hello", model, preflight=False)
    assert last_task(suite)["id"] == "t1"


def test_a_person_at_an_mcp_client(tmp_path):
    suite = write_suite(tmp_path / "s")
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "person", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "sql", "arguments": {"sql": LATE}}},
    ]
    result = subprocess.run(
        [sys.executable, "-m", "thinkingbox_runners.cli", "record", suite, "--id", "by_hand", "--query", "Late!"],
        input="".join(json.dumps({"jsonrpc": "2.0"} | message) + "\n" for message in messages),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert [json.loads(line)["id"] for line in result.stdout.splitlines()] == [1, 2]
    assert "changed orders[7]: status 'shipped' -> 'late'" in result.stderr
    assert last_task(suite) == {"id": "by_hand", "query": "Late!", "expect": [MARK_LATE], "expected_calls": sql(LATE)}


def test_a_person_at_an_mcp_client_is_held_to_the_approver(tmp_path, monkeypatch):
    async def mark_late(url):
        async with Client(url, mode="legacy") as client:
            return (await client.call_tool("sql", {"sql": LATE})).content[0].text

    (tmp_path / "approver.py").write_text("def refuse(request):\n    return 'not today'\n")
    (config := tmp_path / "config.yaml").write_text("approve: approver:refuse")
    monkeypatch.chdir(tmp_path)
    words = [write_suite(tmp_path / "s"), "--id", "held", "--query", "Late!", "--config", config]
    with served(*words, "--http", by="record", log=tmp_path / "log") as server:
        assert "Not approved: not today" in asyncio.run(mark_late(server.url))


def test_a_task_recorded_over_http_is_passed_over_http(tmp_path):
    async def mark_late(url):
        async with Client(url, mode="legacy") as client:
            assert not (await client.call_tool("sql", {"sql": LATE})).is_error

    suite, log = write_suite(tmp_path / "s"), tmp_path / "log"
    recording = ("record", [suite, "--id", "by_hand", "--query", "Late!"])
    for command, words in [recording, ("serve", ["by_hand", "--dataset", suite])]:
        with served(*words, "--http", by=command, log=log) as server:
            asyncio.run(mark_late(server.url))
            assert server.wait(60) == 0, log.read_text()
    assert last_task(suite)["expect"] == [MARK_LATE]
    assert "PASSED" in log.read_text()


def test_a_trial_of_a_stored_run(tmp_path, capsys):
    keys = {"state": {"books": [{"isbn": "1", "title": "Other"}]}, "metadata": {"team": "desk"}, "rubrics": ["Kind?"]}
    suite = write_library(tmp_path / "s", {"expect": []}, keys | {"expected_calls": [lend("2")]})
    tb.run(suite, agent=making(lend()), trials=2, out=tmp_path / "run")
    words = ["record", str(suite), "--id", "also_right", "--from", str(tmp_path / "run")]
    for vague, advice in (([], "--task"), (["--task", "t2"], "--trial")):
        assert main([*words, *vague]) == 2
        assert f"Name one with {advice}" in capsys.readouterr().err
    assert main([*words, "--task", "t2", "--trial", "1"]) == 0
    given = {"id": "also_right", "query": "Lend me Tides.", "expect": LENT, "expected_calls": [lend()]}
    assert last_task(suite) == given | keys


def test_the_sql_of_a_run_from_elsewhere_needs_allow_code(tmp_path):
    theirs = write_suite(tmp_path / "theirs", [task(setup="DELETE FROM notes")])
    tb.run(theirs, "scripted/oracle", trials=1, out=tmp_path / "run")
    shutil.rmtree(theirs)
    ours = write_suite(tmp_path / "ours")
    with pytest.raises(tb.InputError, match=r"(?s)DELETE FROM notes.*--allow-code"):
        tb.record(ours, "new", run=tmp_path / "run")
    assert tb.record(ours, "new", run=tmp_path / "run", allow_code=True).task["setup"] == "DELETE FROM notes"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"id": "t1"}, "An earlier task has this id"),
        ({"query": None}, "--query must be given"),
        ({"setup": "DELETE FROM books"}, "Unknown field 'setup'"),
        ({"scenario": "other"}, "Unknown scenario 'other'"),
        ({"suite": "starter"}, "not the folder of a YAML suite"),
        ({"agent": None}, "Say who plays"),
        ({"run": "runs/x"}, "cannot join a stored trial"),
        ({"trial": 0}, "Name the run with --from"),
        ({"trials": 2}, "Unknown option 'trials'"),
    ],
)
def test_bad_input_is_refused_before_anything_is_played(tmp_path, arguments, words):
    played = []

    async def agent(episode):
        played.append(episode)

    suite = write_library(tmp_path / "s", {"expect": []})
    before = (suite / "tasks.yaml").read_bytes()
    with pytest.raises(tb.InputError, match=words):
        tb.record(**{"suite": suite, "id": "new", "query": "Hello", "agent": agent} | arguments)
    assert (played, (suite / "tasks.yaml").read_bytes()) == ([], before)
