"""The process that a run finds itself in: its limits, its streams, its collector and its home folder."""

import asyncio
import errno
import gc
import io
import json
import os
import resource
import sys
import threading

import duckdb
import pytest

import thinkingbox_data as tb
from support.chat import LENDS, steps_taken
from thinkingbox_data.trials import Message
from thinkingbox_runners import runtime
from thinkingbox_runners.cli import main, score


@pytest.fixture
def few_files():
    """As under `ulimit -Sn`, with room for 128 beside those that the tests hold."""
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    soft = max(map(int, os.listdir("/dev/fd"))) + 128
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, before[1]))
    yield soft
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


def test_a_low_soft_limit_on_files_is_raised(endpoint, play, few_files):
    together = threading.Barrier(60, timeout=240)
    chat = endpoint(agent=lambda _: (together.wait(), "<DONE>")[1])
    assert play(chat, trials=60, concurrency=60).scores["complete"]


def test_under_a_hard_limit_fewer_trials_are_opened_and_it_says_so(endpoint, play, few_files, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(resource, "getrlimit", lambda _: (few_files, few_files))
        patch.setattr(resource, "setrlimit", lambda _, limits: None)  # a process cannot raise it again
        assert play(endpoint(agent=LENDS), trials=100, concurrency=100).scores["pass@1"] == 1
    assert "ulimit -n" in capsys.readouterr().err


def test_a_fork_keeps_to_the_limit_on_files_too(endpoint, play, monkeypatch, capsys):
    run = play(endpoint(agent=LENDS))
    with monkeypatch.context() as patch:
        patch.setattr(resource, "getrlimit", lambda _: (1, 1))
        patch.setattr(resource, "setrlimit", lambda _, limits: None)
        assert tb.fork(run, "lend:0", at=0, trials=2, preflight=False).complete
    assert "has room for 1 open" in capsys.readouterr().err


def test_runs_that_overlap_put_the_collectors_thresholds_back(library, tmp_path):
    before, dataset = gc.get_threshold(), library()
    assert before[0] < runtime._ALLOCATIONS_BETWEEN_COLLECTIONS

    async def both():
        await asyncio.gather(*(tb.arun(dataset, trials=trials, out=tmp_path / str(trials)) for trials in (1, 5)))

    asyncio.run(both())
    assert gc.get_threshold() == before


def test_large_trials_do_not_pile_up_in_memory(endpoint, play, monkeypatch):
    monkeypatch.setattr(runtime, "_CHARS_BETWEEN_COLLECTIONS", 4000)
    large, held = LENDS({"messages": []}) | {"reasoning_content": "pile" * 250}, []

    def agent(request):
        if len(chat.requests) == 24:
            held.extend(it for it in gc.get_objects() if type(it) is Message and "pile" in (it.reasoning or ""))
        return "<DONE>" if steps_taken(request) else large

    play(chat := endpoint(agent=agent), trials=12, concurrency=1)
    assert 1 <= len(held) <= 6


def test_stdout_in_cp1252_works(endpoint, play, monkeypatch):
    run = play(endpoint(agent=lambda _: "Voilà → 完了 🙂 <DONE>"))
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(output := io.BytesIO(), encoding="cp1252"))
    assert main(["show", str(run.folder), "lend:0"]) == 0
    assert f"Voilà {json.dumps('→ 完了 🙂')[1:-1]}" in output.getvalue().decode("cp1252")


@pytest.mark.parametrize("kind", [OSError, duckdb.IOException])
def test_a_full_temporary_folder_is_one_message(monkeypatch, capsys, kind):
    def execute(arguments):
        raise kind(f'Could not write file "/tmp/tbx-1/db0.duckdb": {os.strerror(errno.ENOSPC)}')

    monkeypatch.setattr(score, "execute", execute)
    assert main(["score", "run"]) == 2
    assert "TMPDIR" in capsys.readouterr().err
