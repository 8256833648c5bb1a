"""Agents that a file describes, as real processes and services."""

import json
import os
import shutil
import signal
import subprocess
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
import yaml
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import thinkingbox_data as tb
from support import agent_kit
from support.agent_files import MODEL, TOOLS, program, service, write_agent
from support.chat import calls, in_turn, replaying
from support.connections import exempt_from_a_dead_proxy
from support.serving import ENVIRONMENT, TBX
from support.systems import LATE, MARK_LATE, quiet_task, rows_of, write_suite
from thinkingbox_loaders.suites import load_suite

pytestmark = pytest.mark.slow

HERE = Path("mine")
LENDS = 'lend(); print("Lent. <DONE>")'


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_with(library, chat):
    dataset = library()

    def run(agent, dataset=dataset, with_model=False, **options):
        def model(name):
            return tb.ModelSettings(f"openai/{name}", base_url=chat.url, retries=0, price="1000,0")

        usual = {"user_model": model("user"), "judge_model": model("judge"), "trials": 1, "preflight": False}
        return tb.run(dataset, model("agent") if with_model else None, agent=agent, **usual | {"out": "run"} | options)

    return run


def only(run):
    [trial] = run.iter_trials()
    return trial


@contextmanager
def running(answer):
    with agent_kit.server(answer) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/chat"
        server.shutdown()


def test_a_service_holds_a_conversation(run_with):
    code = """
    if len(body["history"]) == 1:
        return {"choices": [{"text": "Which book?"}]}
    lend()
    return {"choices": [{"text": json.dumps([body, request.headers["cookie"], os.getpid()]) + "<DONE>"}]}
    """
    send = {"id": "{session}", "say": "User: {message}", "history": "{messages}", "stream": False}
    run = run_with(service(HERE, code, send=send, reply="choices[-1].text"), trials=2)
    seen = [json.loads(it.final_message.removesuffix("<DONE>")) for it in run.iter_trials()]
    assert run.scores["pass@1"] == 1 and run.scores["cost_usd"] is None
    for body, cookie, pid in seen:
        said = [("user", "Request 0"), ("assistant", "Which book?"), ("user", "Go on.")]
        assert [(it["role"], it["content"]) for it in body["history"]] == said
        assert (body["say"], body["stream"], cookie) == ("User: Go on.", False, f"visitor={pid}")
    assert seen[0][0]["id"] != seen[1][0]["id"] and seen[0][2] != seen[1][2]
    assert "--agent mine/agent.yaml" in run.info.command


@pytest.mark.parametrize(
    ("answer", "reply"),
    [
        ((200, "Lent. <DONE>", "text/plain"), None),
        (
            (
                200,
                'data: {"t": "Lent."}\n\ndata: {}\n\ndata: {"t": " <DONE>"}\n\ndata: [DONE]\n\n',
                "text/event-stream",
            ),
            "t",
        ),
    ],
)
def test_a_service_that_runs_already_is_handed_each_trials_tools(run_with, answer, reply):
    with running(lambda body, request: agent_kit.lend(request.headers["x-tools"]) and answer) as url:
        run = run_with(write_agent(HERE, "", url=url, headers={"X-Tools": "{mcp_url}"}, reply=reply), trials=3)
    assert [(it.passed, it.final_message) for it in run.iter_trials()] == [(True, "Lent. <DONE>")] * 3


def test_a_service_is_reached_by_the_same_rule_for_proxies_as_a_model(run_with, monkeypatch):
    def answer(body, request):
        return agent_kit.lend(request.headers["x-tools"]) and (200, "Lent. <DONE>", "text/plain")

    with running(answer) as url, exempt_from_a_dead_proxy(monkeypatch) as host:
        monkeypatch.setenv("no_proxy", "127.0.0.1,*.a.test")
        agent = write_agent(HERE, "", url=url.replace("127.0.0.1", host), headers={"X-Tools": "{mcp_url}"})
        assert only(run_with(agent)).passed
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        with pytest.raises(tb.InputError, match="cannot be reached"):
            run_with(agent, out="other")


def test_a_program_asks_the_user_and_starts_in_an_empty_folder(run_with, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-ours-alone-123")
    code = """
    answer = call("ask_user", message="Sure?")
    lend()
    home = open(os.path.expanduser("~/.config/a.json")).read()
    print(json.dumps([answer, sys.stdin.read(), os.listdir(), "OPENAI_API_KEY" in os.environ, json.loads(home)]))
    """
    keys = {"stdin": "{prompt}", "empty_folder": True, "home": {".config/a.json": {"about": "{message}"}}}
    trial = only(run_with(program(HERE, code, **keys)))
    answer, prompt, files, has_our_key, config = json.loads(trial.final_message)
    assert (trial.passed, answer, files, has_our_key, config) == (True, "Go on.", [], False, {"about": "Request 0"})
    assert prompt.startswith("Be brief.\n\nLend.") and "ask_user" in prompt and prompt.endswith("\nRequest 0")


TEXTS = st.lists(
    st.text(st.characters(codec="utf-8", exclude_characters="\0"))
    | st.sampled_from(
        ["{message}", "{mcp_url}", "${HOME}", "$(id)", "`id`", '"', "'", "\\", "\r\n", "%41", "&a=", "#"]
    ),
    max_size=6,
).map(lambda parts: "".join(["-", *parts, "."]))


@settings(max_examples=5, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(TEXTS, min_size=5, max_size=5))
@example(["main.py", "{context.who}", " 1 ", "null", "x" * 20_000])
def test_any_text_reaches_the_agent_unchanged(texts):
    """In a body, a URL, a command line, a variable and the input, from a task and from its user."""
    folder = Path(f"case{len(os.listdir())}")
    keys = [{"query": text, "context": {"who": text}, "turns": [text]} for text in texts]
    suite = write_suite(folder / "shop", [quiet_task(f"t{n}", **it) for n, it in enumerate(keys)], server=None)
    code = 'print(json.dumps([*sys.argv[1:], os.environ["TEXT"], sys.stdin.buffer.read().decode()]))'
    command = ["python", "-S", "main.py", "{message}", "--who={context.who}"]
    keys = {"command": command, "env": {"TEXT": "{message}", "DB": "{database}"}, "stdin": "{message}"}
    once = tb.run(suite, agent=program(folder, code, empty_folder=True, **keys), trials=1, out=folder / "once")

    def echo(body, request):
        from urllib.parse import parse_qs

        return {"text": json.dumps([body["text"], body["all"][-1]["content"], parse_qs(request.path[6:])["who"][0]])}

    with running(echo) as url:
        keys = {
            "url": url + "?who={context.who}",
            "send": {"text": "{message}", "all": "{messages}", "d": "{database}"},
        }
        chat = tb.run(suite, agent=write_agent(folder, "", reply="text", **keys), trials=1, out=folder / "chat")
    for number, text in enumerate(texts):
        [printed], [talk] = (
            [it for it in run.iter_trials() if it.task_ref.endswith(f"t{number}")] for run in (once, chat)
        )
        assert json.loads(printed.final_message) == [text, f"--who={text}", text, text]
        assert [json.loads(it.content) for it in talk.messages if it.role == "assistant"] == [[text] * 3] * 2


@pytest.mark.parametrize(
    ("query", "words"), [("a\0b", "no command line"), ("x" * 3_000_000, "too long")], ids=["0", "x"]
)
def test_text_that_no_command_line_holds_is_an_error(run_with, library, query, words):
    dataset = library()
    rows = [dict(task) | {"query": query} for task in load_suite(dataset).tasks]
    trial = only(tb.run(rows, dataset=dataset, agent=program(HERE, LENDS), trials=1, out="run"))
    assert trial.status == "error" and words in trial.error and "stdin" in trial.error


@pytest.mark.parametrize(
    ("write", "code", "keys", "words"),
    [
        (program, "", {"command": ["no-such-agent", "{message}"]}, "command: Cannot run no-such-agent"),
        (program, "import no_such_package", {}, "No module named 'no_such_package'"),
        (service, "return (", {}, "(?s)line 2, command: .*before it listened.*SyntaxError"),
        (service, "", {"command": ["python", "-c", "input('Hm')", "{port}"], "start_timeout": 0.5}, "start_timeout"),
        (service, 'return {"answer": "Hi"}', {}, "reply: The agent's answer has no text at text.*Hi"),
        (service, 'return 404, "Not Found", "text/plain"', {}, "url: The agent answered HTTP 404"),
    ],
)
def test_an_agent_that_will_not_start_is_bad_input(run_with, write, code, keys, words):
    with pytest.raises(tb.InputError, match=words):
        run_with(write(HERE, code, **keys), trials=2)
    assert run_with(program(HERE, LENDS)).scores["pass@1"] == 1  # the folder was not claimed


def test_a_service_that_is_not_running_is_bad_input(run_with):
    with running(None) as url:
        pass
    with pytest.raises(tb.InputError, match="cannot be reached"):
        run_with(write_agent(HERE, "", url=url, send={"m": "{message}", "t": "{mcp_url}"}))


@pytest.mark.parametrize(
    ("write", "code", "status", "words"),
    [
        (program, 'print("timed out", file=sys.stderr); {}["isbn"]', "graded", "KeyError: 'isbn'"),
        (program, "import time; time.sleep(60)", "graded", "no reply within 1 s"),
        (program, 'print("x" * 5_000_000)', "graded", "printed more than"),
        (program, 'raise ConnectionError("The CRM is down")', "error", "The CRM is down"),
        (service, '{}["isbn"]', "graded", "KeyError: 'isbn'"),
        (service, "os._exit(3)", "graded", "exited with status 3"),
        (service, "import time; time.sleep(60)", "graded", "no reply within 1 s"),
        (service, 'return 500, "Oops", "text/plain"', "graded", "HTTP 500: 'Oops'"),
        (service, 'return 503, "Later", "text/plain"', "error", "HTTP 503"),
    ],
)
def test_a_crash_or_a_hang_fails_whatever_the_records_say_unless_it_is_an_outage(run_with, write, code, status, words):
    trial = only(run_with(write(HERE, f"lend()\n{code}", timeout=1 if "sleep" in code else None)))
    assert (trial.status, trial.passed) == (status, False) and words in trial.error
    assert trial.finish_reason == ("agent_error" if status == "graded" else "error")


def test_waiting_for_the_model_or_the_user_is_no_hang(run_with, chat):
    chat.roles |= dict.fromkeys(["agent", "user"], lambda request: time.sleep(2.2) or "Yes")
    agent = program(HERE, f'ask(); call("ask_user", message="Sure?"); {LENDS}', env=TOOLS | MODEL, timeout=2)
    assert only(run_with(agent, with_model=True)).passed


@pytest.mark.parametrize("write", [program, service])
def test_an_outage_that_the_agent_hides_is_an_error_and_is_played_again(run_with, chat, write):
    code = "try: ask(); lend()\nexcept OSError: pass\n" + (
        'print("<DONE>")' if write is program else 'return {"text": "<DONE>"}'
    )
    agent, chat.roles["agent"] = write(HERE, code, env=TOOLS | MODEL), lambda request: 503
    assert only(run_with(agent, with_model=True)).status == "error"
    chat.roles["agent"] = lambda request: "Hi"
    trial = only(run_with(agent, with_model=True))
    assert (trial.passed, trial.retries, trial.cost_usd) == (True, 1, 1)


def test_the_budget_holds_for_16_programs(run_with, chat):
    chat.roles["agent"] = lambda request: "Hi"
    agent = program(HERE, f"ask(); ask(); {LENDS}", env=TOOLS | MODEL)
    run = run_with(agent, with_model=True, trials=100, concurrency=16, budget=81)
    assert run.scores["cost_usd"] == len(chat.requests) == 80 and {it.passed for it in run.iter_trials()} == {True}


LEAVES_A_CHILD = """
import subprocess, time
child = subprocess.Popen(["sleep", "600"])
with open("pids.part", "w") as file: file.write(f"{os.getpid()} {child.pid}")
os.rename("pids.part", "pids")
"""


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def have_ended():
    def has_ended(pid):
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(has_ended(int(pid)) for pid in (HERE / "pids").read_text().split())


def test_its_children_go_when_the_trial_ends(run_with):
    assert only(run_with(program(HERE, LEAVES_A_CHILD + LENDS))).passed
    wait_until(have_ended)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_its_children_go_when_the_run_is_killed(ending):
    agent = program(HERE, LEAVES_A_CHILD + "time.sleep(600)")
    with subprocess.Popen([*TBX, "run", "--agent", agent, "--limit", "1", "--trials", "1"], env=ENVIRONMENT) as run:
        try:
            wait_until((HERE / "pids").exists)
            assert not have_ended()
        finally:
            run.send_signal(ending)
    wait_until(have_ended)


def test_a_run_resumes_only_with_the_same_file_source_and_model(run_with, chat):
    chat.roles["agent"] = lambda request: "Hi"

    def agent(code=LENDS, **env):
        return program(HERE, code, env=TOOLS | MODEL | {"CRM_TOKEN": "first-secret-1"} | env)

    run_with(agent(), with_model=True)
    assert len(run_with(agent(CRM_TOKEN="second-secret-2"), with_model=True, trials=2).trials) == 2
    with pytest.raises(tb.InputError, match="the agent's file"):
        run_with(agent(TONE="curt"), with_model=True, trials=3)
    with pytest.raises(tb.InputError, match=r"the agent's main\.py"):
        run_with(agent("print(1)"), with_model=True, trials=3)
    with pytest.raises(tb.InputError, match="openai/other"):
        tb.run(dataset="dataset0", model="openai/other", agent=agent(), trials=3, out="run")


def test_an_edit_during_the_run_stops_it(run_with):
    with pytest.raises(tb.InputError, match="has changed during the run"):
        run_with(program(HERE, f'{LENDS}; open("main.py", "a").write("#")'), trials=2, concurrency=1)


def test_no_secret_is_stored(run_with, monkeypatch, capsys):
    monkeypatch.setenv("MY_CRM", "from-the-environment-1")
    code = """
    both = os.environ["A"] + " " + os.environ["CRM_API_KEY"]
    call("lend_book", isbn="1", member=both)
    call("ask_user", message=both + " unused")
    raise KeyError(both)
    """
    env = TOOLS | {"A": "${MY_CRM}", "CRM_API_KEY": "spelled-out-2", "X_API_KEY": "unused"}
    run = run_with(program(HERE, code, env=env))
    stored = f"{only(run)}{run.info}{capsys.readouterr()}"
    assert "from-the-env" not in stored and "spelled-out" not in stored
    assert "KeyError: '${MY_CRM} ${CRM_API_KEY}'" in only(run).error and " unused" in stored


def test_a_secret_that_an_agent_sends_as_a_key_is_not_stored(run_with, monkeypatch):
    monkeypatch.setenv("MY_CRM", "from-the-environment-1")
    code = """
    import urllib.request
    urllib.request.urlopen(os.environ["URL"], json.dumps({os.environ["A"]: 1}).encode())
    """
    task, services = quiet_task(expect=[{"added": "crm"}]), {"crm": [{"route": "POST /"}]}
    suite = write_suite(Path("shop"), [task], server=None, services=services)
    env = {"A": "${MY_CRM}", "URL": "{services.crm}", "DB": "{database}"}
    trial = only(run_with(program(HERE, code, env=env), suite))
    assert trial.passed and trial.effects[0].after["body"] == {"${MY_CRM}": 1}


def test_a_sweep_gives_each_model_to_the_agent_and_resumes(library, chat):
    chat.roles |= {"good": lambda request: "lend", "bad": lambda request: "rest"}
    agent = program(HERE, 'ask()["content"] == "lend" and lend(); print("<DONE>")', env=TOOLS | MODEL)
    options = {"agent": agent, "base_url": chat.url, "trials": 2, "out": "sweep", "preflight": False}
    dataset = library()
    for models in (["openai/good", "openai/bad"], ["openai/bad", "openai/good"]):
        tb.sweep(dataset, models, user_model="openai/user", judge_model="openai/judge", **options)
    runs = [tb.load_run(f"sweep/openai-{name}") for name in ("good", "bad")]
    assert [it.scores["pass@1"] for it in runs] == [1, 0] and len(chat.requests) == 4
    assert runs[0].info.agent_name == "agent.yaml with openai/good"


WRITES = f"""
import sqlite3
with sqlite3.connect(os.environ["DB"]) as db: db.execute({LATE!r})
"""


def test_rules_count_the_calls_of_an_agent_with_tools_of_its_own(run_with, chat):
    rules = [{"tool": "mark_late", "arguments": {"id": 7}}]
    tasks = [quiet_task("right", expect=[MARK_LATE], calls=rules)]
    tasks.append(quiet_task("wrong", expect=[MARK_LATE], calls=[{"tool": "mark_late", "count": 0}]))
    chat.roles["agent"] = in_turn(calls(("mark_late", {"id": 7})), "Done. <DONE>")
    result = {"role": "tool", "tool_call_id": "call00000", "content": "ok"}
    code = f'first = ask(){WRITES}print(ask(first, {result})["content"])'
    agent = program(HERE, code, env=MODEL | {"DB": "{database}"})
    run = run_with(agent, write_suite(Path("shop"), tasks, server=None), with_model=True)
    right, wrong = sorted(run.iter_trials(), key=lambda it: it.task_ref)
    assert (right.passed, wrong.passed) == (True, False) and "mark_late" in wrong.diff[0].reason
    assert not tb.verify(run, allow_code=True).mismatches


def test_an_agent_that_writes_to_the_original_stops_the_run(run_with):
    suite = write_suite(Path("shop"), [quiet_task()], server=None)
    for original in ("../shop.sqlite", f"sqlite:///{suite.resolve()}/shop.sqlite"):
        with pytest.raises(tb.InputError, match="env: This is the original database"):
            run_with(program(suite / "agent", WRITES, env={"DB": original}), suite)
    agent = program(suite / "agent", f'os.environ["DB"] = "../shop.sqlite"{WRITES}', env={"DB": "{database}"})
    with pytest.raises(tb.InputError, match=r"The original shop\.sqlite has changed"):
        run_with(agent, suite)


def test_it_can_be_recorded():
    suite = write_suite(Path("shop"), [quiet_task()], server=None)
    agent = program(HERE, WRITES + 'print("Done.")', env={"DB": "{database}"})
    tb.record(suite, id="again", query="Order 7 is late.", agent=agent)
    [recorded] = [it for it in yaml.safe_load((suite / "tasks.yaml").read_text()) if it["id"] == "again"]
    assert recorded["expect"] == [MARK_LATE]
    assert rows_of(suite / "shop.sqlite", "SELECT status FROM orders WHERE id = 7") == [("shipped",)]


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_the_node_example_is_tested_billed_and_gated(tbx, chat):
    example_folder = Path(__file__).parents[3] / "examples" / "node-agent"
    tasks = [task for task in load_suite("starter").tasks if task.expected_calls][:2]
    Path("tasks.txt").write_text("\n".join(task.task_ref for task in tasks))
    flags = ["--agent", example_folder / "agent.yaml", "--model", "openai/brain", "--base-url", chat.url]
    flags += ["--price", "2,10", "--tasks", "tasks.txt", "--trials", "2", "--no-preflight", "--require", "pass@1>=0.8"]
    for number, (model, code) in enumerate([(replaying(tasks), 0), (lambda request: "Yes <DONE>", 1)]):
        chat.roles["brain"], chat.requests = model, []
        done = tbx("run", *flags, "--budget", "2", "--out", f"run{number}")
        assert done.code == code, done.err
        run = tb.load_run(f"run{number}")
        assert run.scores["complete"] and run.scores["cost_usd"] == pytest.approx(len(chat.requests) * 0.0021)
    assert len((example_folder / "agent.yaml").read_text().splitlines()) < 10
