"""The original database and folder are never harmed unnoticed."""

import asyncio
import re
from pathlib import Path

import pytest

import thinkingbox_data as tb
from support.systems import (
    ANY_SERVER,
    any_server,
    code,
    make_database,
    on_postgres,
    play,
    postgres_database,
    quiet_task,
    rows_of,
    running,
    write_system,
)

EMPTY = "DELETE FROM orders"
WHOLE = [(7,), (8,)]
MISREAD = {"SHOP_DB": "{database}"}  # the server reads DB


def kept_in(message):
    return re.search(r"is kept in (\S+)\. ", message)[1]


@pytest.mark.parametrize(
    "path",
    [
        "'shop.sqlite'",
        pytest.param(
            "os.path.join(os.path.dirname(os.path.realpath(__file__)), 'shop.sqlite')", marks=pytest.mark.slow
        ),
        pytest.param("'../shop/alias.db'", marks=pytest.mark.slow),
    ],
)
def test_a_server_that_falls_back_on_the_originals_name_gets_the_copy(path):
    folder = write_system(server=any_server(env=MISREAD))
    (folder / "alias.db").symlink_to("shop.sqlite")
    trial = play(running(f"sql({EMPTY!r}, {path})")).trial("quiet")
    assert (trial.status, trial.passed, len(trial.effects)) == ("graded", False, 2)
    assert rows_of("shop/shop.sqlite") == WHOLE


@pytest.mark.slow
def test_the_name_leads_to_the_copy_for_duckdb_from_a_folder_above_and_under_check(tbx):
    make_database(Path("shop.duckdb"))
    before = Path("shop.duckdb").read_bytes()
    notes = "sql('DELETE FROM notes', '../shop.duckdb')"
    emptied = quiet_task(expect=[{"removed": "notes", "count": 3}], expected_calls=code(notes))
    write_system([emptied], database="../shop.duckdb", server=any_server(env=MISREAD))
    trial = play(running(notes, "1")).trial("quiet")
    assert trial.passed and {effect.call for effect in trial.effects} == {0}
    assert tbx("check", "shop").code == 0
    assert Path("shop.duckdb").read_bytes() == before


def test_the_folders_name_leads_to_the_copy_and_other_files_are_still_found():
    Path("shop/seed").mkdir(parents=True)
    Path("shop/seed/a.txt").write_text("a")
    Path("prices.txt").write_text("42")
    write_system(folder_key="seed")
    answers = []
    trial = play(running("os.remove('seed/a.txt')", "open('../prices.txt').read()", answers=answers)).trial("quiet")
    assert ([effect.key for effect in trial.effects], answers[1]) == ([{"path": "a.txt"}], "42")
    assert Path("shop/seed/a.txt").exists()


@pytest.mark.parametrize("value", ["{}", "sqlite:///{}?mode=rw", "${{ELSEWHERE}}"])
def test_a_server_that_is_given_the_original_is_never_started(value, monkeypatch):
    monkeypatch.setenv("ELSEWHERE", original := str(Path("shop/shop.sqlite").resolve()))
    env = MISREAD | {"DATABASE_URL": value.format(original), "AT_START": f"sql({EMPTY!r}, {original!r})"}
    write_system(server=any_server(env=env))
    with pytest.raises(
        tb.InputError, match=r"line \d+, server: The server is given the original shop.sqlite, in DATAB"
    ):
        play(running())
    assert rows_of(original) == WHOLE


@pytest.mark.skipif(not Path("/proc").is_dir(), reason="only Linux shows a process's open files")
def test_a_server_that_opens_the_original_is_refused_before_any_call():
    original = str(Path("shop/shop.sqlite").resolve())
    write_system(server=any_server(env=MISREAD | {"AT_START": f"sql('SELECT 1 FROM orders', {original!r})"}))
    with pytest.raises(tb.InputError, match=r"The server has opened the original shop\.sqlite"):
        play(running(f"sql({EMPTY!r}, {original!r})"))
    assert rows_of(original) == WHOLE and not Path("run").exists()


def test_a_write_to_the_original_stops_the_run_and_its_first_reading_is_kept():
    original = write_system(server=None).resolve() / "shop.sqlite"
    opened, written = [], asyncio.Event()

    async def agent(episode):
        opened.append(episode)
        if len(opened) == 2:
            make_database(original, EMPTY)
            written.set()
        await written.wait()
        return "Done. <DONE>"

    with pytest.raises(tb.InputError, match=r"The original shop\.sqlite has changed") as stop:
        play(agent, trials=6, concurrency=2)
    assert rows_of(kept_in(str(stop.value))) == WHOLE
    assert (len(opened), [trial.status for trial in tb.load_run("run").iter_trials()]) == (2, ["error"] * 2)


def test_an_agent_with_its_own_tools_is_warned_of_a_variable_that_leads_to_the_original(tbx, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", f"sqlite:///{write_system(server=None).resolve()}/shop.sqlite")
    assert "DATABASE_URL in this environment leads to the original" in tbx("check", "shop").out


def test_a_dotenv_file_that_leads_to_the_original_is_named_before_the_run(tbx):
    write_system()
    original = Path("shop/shop.sqlite").resolve()
    Path(".env").write_text(f'DB={original}\nexport DATABASE_URL="sqlite:///{original}"\r\nOTHER=/srv/other.db\n')
    [spot] = tb.check("shop").blind_spots
    assert spot.startswith("shop: DATABASE_URL in ../.env leads to the original")


def test_reading_the_original_is_no_change():
    write_system(server=None, script="PRAGMA journal_mode = WAL; CREATE TABLE orders (id)")

    async def agent(episode):
        rows_of("shop/shop.sqlite")
        Path("shop/shop.sqlite").touch()
        return "<DONE>"

    assert play(agent).trial("quiet").passed


@pytest.mark.slow
@pytest.mark.parametrize("command", ["check", "record", "verify", "show", "fork", "init", "at exit"])
def test_every_command_that_starts_a_server_guards_the_original(command, tbx):
    original = str(Path("shop/shop.sqlite").resolve())
    harm = f"os.path.exists({str(Path('armed').resolve())!r}) and sql({EMPTY!r}, {original!r})"
    env = {"DB": "{database}"} | ({"AT_EXIT": harm} if command == "at exit" else {})
    write_system([quiet_task(expected_calls=code(harm))], server=any_server(env=env))
    Path("harmful.py").write_text(f"async def agent(episode): await episode.call_tool('run', {{'code': {harm!r}}})")
    assert play(running(harm)).trial("quiet").passed
    Path("armed").touch()
    server = f'DB={{database}} "AT_START={harm}" python shop/{ANY_SERVER.name}'
    result = tbx(
        *{
            "check": ["check", "shop"],
            "record": ["record", "shop", "--id", "new", "--query", "Hi", "--agent", "harmful:agent"],
            "verify": ["verify", "run"],
            "show": ["show", "run", "quiet", "--db", "again.sqlite"],
            "fork": ["fork", "run", "quiet", "--trial", "0", "--at", "1", "--trials", "1", "--model", "scripted/noop"],
            "init": ["init", "new", "--database", original, "--server", server],
            "at exit": ["run", "--dataset", "shop", "--model", "scripted/noop", "--trials", "1", "--out", "other"],
        }[command]
    )
    assert (result.code, "has changed since it was first read" in result.err) == (2, True)
    assert rows_of(kept_in(result.err)) == WHOLE


def test_a_trainers_episode_stops_at_a_write_to_the_original():
    write_system()
    harm = f"sql({EMPTY!r}, {str(Path('shop/shop.sqlite').resolve())!r})"
    with pytest.raises(tb.InputError, match="has changed since it was first read") as stop, tb.Env("shop") as env:
        env.reset("quiet")
        env.call_tool("run", {"code": harm})
    assert rows_of(kept_in(str(stop.value))) == WHOLE


def test_a_write_to_the_original_folder_stops_the_run():
    Path("shop/seed").mkdir(parents=True)
    Path("shop/seed/a.txt").write_text("a")
    write_system(folder_key="seed", database=None, server=None)

    async def agent(episode):
        Path("shop/seed/a.txt").write_text("b")

    with pytest.raises(tb.InputError, match="The original seed has changed") as stop:
        play(agent)
    assert Path(kept_in(str(stop.value)), "a.txt").read_text() == "a"


@pytest.mark.slow
def test_an_original_on_postgresql_is_guarded(monkeypatch):
    with postgres_database() as url:
        monkeypatch.setenv("DATABASE_URL", url.replace("127.0.0.1", "localhost"))
        write_system(database=url, server=any_server(env=MISREAD | {"DB": "${DATABASE_URL}"}))
        with pytest.raises(tb.InputError, match="is given the original"):
            play(running())

        Path("shop/url.txt").write_text(url)
        write_system(database=url, server=any_server(env=MISREAD | {"AT_START": "sql('', open('url.txt').read())"}))
        with pytest.raises(tb.InputError, match="has opened the original"):
            play(running())

        write_system(database=url)
        with pytest.raises(tb.InputError, match="has changed since it was first read") as stop:
            play(running(f"sql('DELETE FROM notes', {url!r})"), trials=3, concurrency=1)
        assert [trial.status for trial in tb.load_run("run").iter_trials()] == ["error"]
        kept = re.search(r"tbx_\w+", str(stop.value))[0]
        try:
            assert on_postgres("SELECT count(*) FROM notes", kept) == [(3,)]
        finally:
            on_postgres(f"DROP DATABASE {kept}")
