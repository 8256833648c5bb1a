"""No run or push holds a secret that a server was given."""

import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import thinkingbox_data as tb
from support.systems import ANY_SERVER, any_server, code, make_database, play, quiet_task, running, write_system
from thinkingbox_data.tasks import Server
from thinkingbox_loaders.redaction.servers import SpelledSecrets

KEY = "sk-proj-4c1f9e2b77aa01"


def stored_text(folder):
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    return "".join(
        str(pq.read_table(it).to_pylist()) if it.suffix == ".parquet" else it.read_text(errors="replace")
        for it in files
    )


@pytest.mark.parametrize(
    ("settings", "stored", "found"),
    [
        ({"env": {"PGPASSWORD": "pw"}}, {"env": {"PGPASSWORD": "${PGPASSWORD}"}}, {"PGPASSWORD": "pw"}),
        ({"env": {"OTHER": f"x {KEY}"}}, {"env": {"OTHER": "x ${OTHER}"}}, {"OTHER": KEY}),
        (
            {"env": {"R": "redis://:hunter2@h/0"}},
            {"env": {"R": "redis://:${R_PASSWORD}@h/0"}},
            {"R_PASSWORD": "hunter2"},
        ),
        ({"env": {"DSN": "host=h password=abc"}}, {"env": {"DSN": "host=h password=${PASSWORD}"}}, {"PASSWORD": "abc"}),
        ({"command": ["x", "--api-key", "abc"]}, {"command": ["x", "--api-key", "${API_KEY}"]}, {"API_KEY": "abc"}),
        (
            {"command": ["x", "--token=a"], "env": {"TOKEN": "b"}},
            {"command": ["x", "--token=${TOKEN}"], "env": {"TOKEN": "${TOKEN_2}"}},
            {"TOKEN": "a", "TOKEN_2": "b"},
        ),
        (
            {"url": "http://h/mcp?api_key=a&db={database}", "headers": {"Authorization": "Bearer b"}},
            {
                "url": "http://h/mcp?api_key=${API_KEY}&db={database}",
                "headers": {"Authorization": "Bearer ${AUTHORIZATION}"},
            },
            {"API_KEY": "a", "AUTHORIZATION": "b"},
        ),
        ({"env": {"SORT_KEY": "name", "USE_TOKEN": "false", "TOKEN": "{context.token}", "SECRET": "${S}"}}, None, {}),
        ({"env": {"MAX_TOKENS": "4000", "CREDENTIALS": "./keys/test.json", "TOKEN_URL": "http://h/token"}}, None, {}),
    ],
)
def test_which_settings_are_secrets(settings, stored, found):
    secrets = SpelledSecrets(taken=["S"])
    assert secrets.taken_from(Server(**{"command": ["x"]} | settings)) == Server(
        **{"command": ["x"]} | (stored or settings)
    )
    assert secrets.found == found


@pytest.mark.slow
def test_a_secret_typed_into_init_plays_and_is_never_stored(tbx):
    make_database(Path("shop.sqlite"))
    server = f"API_KEY={KEY} PGPASSWORD=hunter22 DB={{database}} python {ANY_SERVER}"
    started = tbx("init", "shop", "--database", "shop.sqlite", "--server", server)
    assert "${API_KEY}, ${PGPASSWORD}" in started.err and KEY not in started.out + started.err
    answers = []
    assert next(play(running("env['API_KEY'] + env['PGPASSWORD']", answers=answers)).iter_trials()).passed
    assert answers == [f"{KEY}hunter22"]
    assert tbx("build", "shop", "--out", "built").code == tbx("verify", "run").code == 0
    for folder in ("run", "built"):
        text = stored_text(folder)
        assert "${API_KEY}" in text and KEY not in text and "hunter22" not in text


@pytest.mark.slow
def test_a_variables_value_is_masked_in_rows_answers_and_errors_however_it_is_escaped(tbx, monkeypatch):
    monkeypatch.setenv("TOKEN", secret := "left\"mid'dle\\rightmost é")
    monkeypatch.setenv("REGION", "eu-west-1")
    rule = {"added": "notes", "values": {"author": "eu-west-1", "body": "${TOKEN}"}}
    env = {"DB": "{database}", "TOKEN": "${TOKEN}", "REGION": "${REGION}"}
    write_system([quiet_task(expect=[rule])], server=any_server(env=env))
    insert = "open_connections[0].execute('INSERT INTO notes VALUES (?, ?, 1)', [env['REGION'], env['TOKEN']]) and 1"

    async def agent(episode):
        for snippet in ("sql('SELECT 1')", insert, "int(env['TOKEN'])"):
            await episode.call_tool("run", {"code": snippet})
        [told] = json.loads(await episode.call_tool("run", {"code": "[env['TOKEN']]"}))
        assert told == secret
        return f"It is {told}. <DONE>"

    trial = play(agent).trial("quiet")
    assert trial.passed and trial.final_message == "It is ${TOKEN}. <DONE>"
    assert "rightmost" not in stored_text("run")
    assert tbx("verify", "run").code == 0


@pytest.mark.slow
def test_a_variables_value_is_masked_where_it_is_a_key_but_a_columns_name_stays(tbx, monkeypatch):
    monkeypatch.setenv("TOKEN", KEY)
    monkeypatch.setenv("WORD", "method")
    env = {"DB": "{database}", "TOKEN": "${TOKEN}", "WORD": "${WORD}", "URL": "{services.meter}"}
    task = quiet_task(expect=[{"added": "meter"}])
    write_system([task], server=any_server(env=env), services={"meter": [{"route": "POST /"}]})
    post = "__import__('urllib.request').request.urlopen(env['URL'], b'{\"%s\": 1}' % env['TOKEN'].encode()).status"

    async def agent(episode):
        await episode.call_tool("run", {"code": post, "uses": {KEY: 1}})
        return "Done. <DONE>"

    trial = play(agent).trial("quiet")
    assert trial.passed and KEY not in stored_text("run")
    assert trial.effects[0].after == {"method": "POST", "path": "/", "query": {}, "body": {"${TOKEN}": 1}}
    assert trial.calls[0].arguments["uses"] == {"${TOKEN}": 1}
    assert tbx("verify", "run").code == 0


@pytest.mark.slow
def test_a_short_value_renames_no_key_that_a_scenario_ignores(monkeypatch):
    monkeypatch.setenv("SCHEMA", "billing")
    env = {"DB": "{database}", "SCHEMA": "${SCHEMA}", "URL": "{services.meter}"}
    body = "__import__('json').dumps({env['SCHEMA'] + '_time': %d}).encode()"
    post = f"__import__('urllib.request').request.urlopen(env['URL'], {body}).status"
    task = {"id": "meter", "query": "Hello.", "expected_calls": code(post % 1)}
    services = {"meter": [{"route": "POST /"}]}
    write_system([task], server=any_server(env=env), services=services, ignore=["meter.body.billing_time"])
    trial = play(running(post % 2)).trial("meter")
    assert trial.passed and trial.effects[0].after["body"] == {"billing_time": 2}


@pytest.mark.slow
def test_a_run_that_stored_a_spelled_out_secret_resumes_but_is_not_pushed(monkeypatch, tbx):
    from support.hub import loopback_hub

    write_system(server=any_server(env={"DB": "{database}", "API_KEY": KEY}))
    with monkeypatch.context() as earlier:
        earlier.setattr(SpelledSecrets, "taken_from", lambda self, server: server)
        tb.run("shop", "scripted/noop", trials=1, out="run")
    assert [trial.passed for trial in tb.run("shop", "scripted/noop", trials=2, out="run").iter_trials()] == [True] * 2
    assert tbx("verify", "run").code == 0
    with loopback_hub(Path.cwd()):
        assert "was stored with the value of API_KEY" in tbx("push", "run", "team/runs").err
