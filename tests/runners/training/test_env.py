"""`tb.Env` is the episode of `tb.run`, driven from outside."""

import asyncio
import json

import pytest

import thinkingbox_data as tb
from support.chat import calls, in_turn
from support.shared import OFFICIAL, needs_shared
from thinkingbox_runners.training.official import OfficialTasksError

RIGHT, WRONG = {"isbn": "1", "member": "ann"}, {"isbn": "1", "member": "bob"}


def model(chat, name):
    return tb.ModelSettings(f"openai/{name}", base_url=chat.url, retries=0)


@pytest.mark.parametrize("arguments", [RIGHT, WRONG, {"isbn": "9"}])
def test_an_episode_has_the_verdict_and_the_record_of_a_run(arguments, play, library, endpoint):
    dataset = library(rubrics=["Polite?"])
    chat = endpoint(agent=in_turn("Who is it for?", calls(("lend_book", arguments)), "Lent. <DONE>"))
    [played] = play(chat, dataset).iter_trials()
    with tb.Env(dataset, model(chat, "user"), judge_model=model(chat, "judge")) as env:
        assert env.reset() == env.request == "Request 0"
        assert env.instructions == chat.requests[0]["messages"][0]["content"]
        assert [tool["name"] for tool in env.tools] == [tool["function"]["name"] for tool in chat.requests[0]["tools"]]
        assert env.say("Who is it for?") == "Go on."
        assert env.call_tool("lend_book", arguments) == played.calls[0].answer
        assert (env.ended, env.reward) == (False, None)
        assert env.say("Lent. <DONE>") is None
        assert (env.ended, env.reward) == (True, float(arguments == RIGHT))
        same = {"passed", "signature", "evidence", "calls", "effects", "diff", "rubrics", "finish_reason"}
        assert env.trial.model_dump(include=same) == played.model_dump(include=same)
        assert "ended" in json.loads(env.call_tool("lend_book", RIGHT))["error"]


@pytest.mark.parametrize("status", [500, 401])
@pytest.mark.parametrize("role", ["user", "judge"])
def test_an_outage_gives_no_reward(role, status, library, endpoint, capsys):
    chat = endpoint(**{role: lambda _: status})
    with tb.Env(library(rubrics=["Polite?"]), model(chat, "user"), judge_model=model(chat, "judge")) as env:
        env.reset()
        env.call_tool("lend_book", RIGHT)
        env.say("Who is it for?")
        env.say("Lent. <DONE>")
        assert (env.ended, env.reward, env.trial.status) == (True, None, "error")
    assert "has no reward" in capsys.readouterr().err


def test_each_reset_has_fresh_records_and_every_way_of_ending_is_graded(library):
    with tb.Env(library(tasks=3), max_steps=2) as env:
        assert {env.reset() for _ in range(3)} == {"Request 0", "Request 1", "Request 2"}
        env.call_tool("lend_book", WRONG)
        env.reset("lend:1")
        assert len(env.step("", [("get_book", {"isbn": "1"}), ("lend_book", json.dumps(RIGHT))])) == 2
        assert env.finish() == 1
        for ending, step in {
            "stopped": lambda: env.say("Who?"),
            "end_turn_tool": lambda: env.call_tool("give_up"),
        }.items():
            env.reset()
            step()
            assert (env.reward, env.trial.finish_reason) == (0, ending)
        env.reset()
        env.call_tool("count_books")
        env.call_tool("lend_book", RIGHT)
        assert (env.reward, env.trial.finish_reason) == (1, "agent_limit")


def test_spawned_episodes_do_not_mix_and_the_plain_env_works_in_a_running_loop(library):
    async def lend(env, arguments):
        await env.reset()
        await env.call_tool("lend_book", arguments)
        await env.say("<DONE>")
        return env.reward

    async def notebook():
        async with tb.AsyncEnv(library()) as env:
            assert await asyncio.gather(*(lend(env.spawn(), it) for it in [RIGHT, WRONG] * 4)) == [1, 0] * 4
            await env.reset()  # left open
        with tb.Env(library()) as plain:
            plain.reset()
            assert plain.finish() == 0
        assert len(asyncio.all_tasks()) == 1

    asyncio.run(notebook())


def test_it_draws_from_train_and_plays_a_test_task_only_by_name(tmp_path):
    tb.build("practice", tmp_path / "tasks", family="locked_account", size=8)
    train, test = ({row["task_ref"] for row in tb.load_tasks(tmp_path / "tasks", split)} for split in ("train", "test"))
    with tb.Env(tmp_path / "tasks") as env:
        assert {task.task_ref for task in env.suite.tasks} == train
        for task in env.suite.tasks:
            env.reset(task.task_ref)
            for call in task.expected_calls:
                env.call_tool(call.tool, call.arguments)
            assert env.finish() == 1
        env.reset(min(test))
        assert len(tb.grpo_arguments(env)["train_dataset"]) == 8


def test_misuse_is_named(library):
    with pytest.raises(tb.InputError, match="Unknown option 'budget'"):
        tb.Env(library(), budget=1)
    with pytest.raises(tb.InputError, match="`with` block"):
        tb.Env(library()).reset()
    with tb.Env(library()) as env:
        with pytest.raises(tb.InputError, match="reset"):
            env.say("Hello")
        with pytest.raises(tb.InputError, match="Unknown task"):
            env.reset("nope")


@needs_shared
def test_the_official_tasks_can_be_played_but_not_trained_on():
    with tb.Env(OFFICIAL, limit=1) as env:
        env.reset()
        for call in env.suite.tasks[0].expected_calls:
            env.call_tool(call.tool, call.arguments)
        assert env.finish() == 1
        with pytest.raises(tb.InputError, match="evaluation only") as refusal:
            tb.grpo_arguments(env)
    assert refusal.type is OfficialTasksError  # a released name, which programs may catch
