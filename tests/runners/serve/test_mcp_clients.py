"""What Claude Code, Codex and Cursor need of `tbx serve`."""

import asyncio
import json
import re
import signal

import pytest
from mcp import Client, StdioServerParameters

import thinkingbox_data as tb
from support.chat import Chat
from support.serving import ENVIRONMENT, IN_USER_CONTEXT, PLUGIN, TBX, leaks
from thinkingbox_loaders.suites import load_suite
from thinkingbox_runners.cli import main
from thinkingbox_runners.serve import serving

LEND = ("lend_book", {"isbn": "1", "member": "member1"})


@pytest.fixture
def visit(monkeypatch, tmp_path):
    """Serves a trial to a client in this process. Gives what the client returns, and the run."""
    monkeypatch.setattr(serving, "stop_on_signals", asyncio.Event)

    def serve(client_does, task_ref, dataset, chat=None, *flags, status=0):
        async def transport(stdout, trial, stop):
            async with Client(trial.server) as client:
                told.append(await client_does(client))

        told = []
        monkeypatch.setattr(serving, "serve_stdio", transport)
        words = ["serve", task_ref, "--dataset", str(dataset), "--out", str(tmp_path / "run")]
        if chat:
            words += ["--user-model", "openai/user", "--base-url", chat.url, "--user-retries", "0", *flags]
        assert main(words) == status
        return told[0], tb.load_run(tmp_path / "run")

    return serve


def test_a_client_in_another_process_passes_a_task_that_needs_a_fact_from_the_user(library, tmp_path):
    def user(request):  # who says only what the task gave them
        return "My name is " + re.search(r"You are (\w+)\.", request["messages"][-1]["content"])[1]

    async def play(command):
        async with Client(StdioServerParameters(command=command[0], args=command[1:], env=ENVIRONMENT)) as client:
            assert "ann" not in re.findall(r"\w+", client.instructions + repr(await client.list_tools()))
            answer = await client.call_tool("ask_user", {"message": "Who is borrowing it?"})
            await client.call_tool("lend_book", {"isbn": "1", "member": answer.content[0].text.split()[-1]})

    with Chat(user=user) as chat:
        models = ["--user-model", "openai/user", "--base-url", chat.url]
        where = ["--dataset", str(library()), "--out", str(tmp_path / "run"), *PLUGIN]
        asyncio.run(play([*TBX, "serve", "lend:0", *where, *models]))

    run = tb.load_run(tmp_path / "run")
    trial = run.trial("lend:0")
    assert (trial.passed, [call.tool for call in trial.calls], len(chat.requests)) == (True, ["lend_book"], 1)
    assert [message.content for message in trial.messages[1:3]] == ["Who is borrowing it?", "My name is ann"]
    assert any("ask_user" in departure for departure in run.info.departures)


def test_keys_are_portable_in_either_spelling_and_tools_say_what_they_do(visit):
    async def client_does(client):
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        reader = next(name for name, tool in tools.items() if "_x24filter" in tool.input_schema["properties"])
        calls = [{"table": "tickets", key: "status eq 'open'"} for key in ("_x24filter", "$filter")]
        return tools, [await client.call_tool(reader, arguments) for arguments in calls]

    (tools, answers), run = visit(client_does, "retail:late_parcel", "starter")

    keys = [key for tool in tools.values() for key in tool.input_schema["properties"]]
    assert all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key) for key in keys)
    assert (answers[0].is_error, answers[0].content) == (False, answers[1].content)
    assert [list(call.arguments) for call in run.trial("late_parcel").calls] == [["table", "$filter"]] * 2
    assert "ask_user" not in tools
    read_only = {name for name, tool in tools.items() if tool.annotations.read_only_hint}
    writers = {call.tool for call in load_suite("starter").task("late_parcel").expected_calls} - read_only
    assert {"get_order", "search_policy"} <= read_only
    assert any(tools[name].annotations.destructive_hint for name in writers)


def test_the_printed_prompt_is_the_servers_instructions(visit, lending, chat, capsys, tmp_path):
    async def client_does(client):
        return client.instructions

    instructions, run = visit(client_does, "lend:1", lending, chat, status=1)
    assert (list(run.iter_trials()), chat.requests, leaks(instructions)) == ([], [], [])
    assert re.search(r"ask_user.*\n\nBe brief\.\n\nLend\.\n\n.*\nLend book 1 to member1$", instructions)

    capsys.readouterr()
    words = ["serve", "lend:1", "--dataset", str(lending), "--out", str(tmp_path / "other"), *PLUGIN]
    assert main([*words, "--user-model", "openai/needs-no-key-here", "--print-prompt"]) == 0
    assert (capsys.readouterr().out, (tmp_path / "other").exists()) == (f"{instructions}\n", False)
    tb.serve("lend:1", lending, print_prompt=True)
    alone = capsys.readouterr().out
    assert "Lend book 1 to member1" in alone and "ask_user" not in alone


@pytest.mark.parametrize(
    ("judge", "verdict"), [([], (True, None)), (["--judge-model", "openai/judge"], (False, False))]
)
def test_a_judge_that_is_named_reads_the_closing_message(visit, lending, endpoint, judge, verdict):
    async def client_does(client):
        await client.call_tool("ask_user", {"message": "Which book?"})
        await client.call_tool(*LEND)
        return [(await client.call_tool("ask_user", {"message": text})).is_error for text in ("Lent! <DONE>", "Hello?")]

    failed, run = visit(client_does, "lend:1", lending, chat := endpoint(judge=lambda _: "No"), *judge)
    trial = run.trial("lend:1")
    assert (failed, trial.finish_reason, (trial.passed, trial.rubrics[0].passed)) == ([False, True], "done", verdict)
    assert ["Lent!" in json.dumps(request) for request in chat.sent_to("judge")] == [True] * bool(judge)
    assert [IN_USER_CONTEXT in json.dumps(request) for request in chat.sent_to("user")] == [True]
    assert main(["verify", str(run.folder)]) == 0


def refuse_approval(request):
    return "keep it"


def test_the_approver_that_a_config_names_is_asked(visit, lending, chat, tmp_path):
    async def client_does(client):
        return (await client.call_tool("discard_book", {"isbn": "2"})).content[0].text

    (config := tmp_path / "config.yaml").write_text(f"approve: {__name__}:refuse_approval")
    answer, run = visit(client_does, "lend:0", lending, chat, "--config", str(config))
    assert any("approval" in departure for departure in run.info.departures)
    assert ("Not approved: keep it" in answer, run.trial("lend:0").effects) == (True, [])
    with pytest.raises(tb.InputError, match="--approve judge needs a judge"):
        tb.serve("lend:0", lending, config={"approve": "judge"})


def test_a_user_that_fails_makes_an_error_and_a_bad_message_takes_no_turn(visit, lending, endpoint):
    async def client_does(client):
        attempts = [{}, {"message": 7}, {"message": " "}, {"message": "Hello?"}]
        return [(await client.call_tool("ask_user", arguments)).is_error for arguments in attempts]

    failed, run = visit(client_does, "lend:0", lending, chat := endpoint(user=lambda _: 500), status=1)
    assert (failed, len(chat.requests), run.trial("lend:0").status) == ([True] * 4, 1, "error")


@pytest.mark.parametrize("content", ['{"name": "my-package"}', "[1, 2]", "not JSON"])
def test_out_replaces_no_file_that_is_not_a_trial(lending, tmp_path, capsys, content):
    for name, out in (("package.json", "package.json"), ("theirs/run.json", "theirs")):
        (file := tmp_path / name).parent.mkdir(exist_ok=True)
        file.write_text(content)
        assert main(["serve", "lend:0", "--dataset", str(lending), "--out", str(tmp_path / out)]) == 2
        assert file.read_text() == content
    assert "is not a trial that tbx serve wrote" in capsys.readouterr().err


def test_out_replaces_an_earlier_trial_but_no_part_of_a_run(visit, lending, tmp_path):
    async def client_does(client):
        await client.call_tool(*LEND)

    _, run = visit(client_does, "lend:1", lending)
    for task, out, status in (("1", "trial.json", 0), ("0", "trial.json", 0), ("0", "run/run.json", 2)):
        assert main(["serve", f"lend:{task}", "--dataset", str(lending), "--out", str(tmp_path / out)]) == status
    assert json.loads((tmp_path / "trial.json").read_text())["task_ref"] == "lend:0"
    assert tb.load_run(run.folder).trial("lend:1").passed


def test_signals_stop_it_where_there_is_no_sighup_and_the_loop_takes_none(monkeypatch):
    def refuse(*arguments):
        raise NotImplementedError

    async def wait_for_a_signal():
        monkeypatch.setattr(asyncio.get_running_loop(), "add_signal_handler", refuse)
        stop = serving.stop_on_signals()
        handlers[signal.SIGTERM](signal.SIGTERM, None)
        await asyncio.wait_for(stop.wait(), 60)

    handlers = {}
    monkeypatch.delattr(signal, "SIGHUP")
    monkeypatch.setattr(signal, "signal", handlers.__setitem__)
    asyncio.run(wait_for_a_signal())
