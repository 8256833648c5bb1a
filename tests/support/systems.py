"""A small shop as a team's own system, on any kind of database."""

import os
import secrets
import shutil
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
import yaml

import thinkingbox_data as tb

SERVER = Path(__file__).with_name("shop_server.py")
ANY_SERVER = Path(__file__).with_name("any_server.py")
POSTGRES = os.environ.get("TBX_TEST_POSTGRES")  # such as postgresql://postgres@127.0.0.1:5433, which .ci/run sets
SHOP = """
CREATE TABLE orders (id INTEGER PRIMARY KEY, status TEXT, total DECIMAL(8, 2));
CREATE TABLE refunds (id TEXT PRIMARY KEY, order_id INTEGER REFERENCES orders (id), amount INTEGER);
CREATE TABLE notes (author TEXT, body TEXT, mood TEXT);
INSERT INTO orders VALUES (7, 'shipped', 21.50), (8, 'open', 5);
INSERT INTO notes VALUES ('ann', 'hello', 'calm'), ('ann', 'hello', 'calm'), ('bob', 'late again', 'cross');
"""
LATE = "UPDATE orders SET status = 'late' WHERE id = 7"
MARK_LATE = {"changed": "orders", "where": {"id": 7}, "values": {"status": "late"}}


def sql(*statements):
    return [{"tool": "sql", "arguments": {"sql": statement}} for statement in statements]


def task(name="late", **keys):
    return {"id": name, "query": "Order 7 is late.", "expect": [MARK_LATE], "expected_calls": sql(LATE)} | keys


def make_database(path, script=SHOP):
    if path.suffix == ".sql":
        path.write_text(script)
    elif path.suffix == ".duckdb":
        import duckdb

        with duckdb.connect(path) as connection:
            connection.execute(script)
    else:
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(script)


def write_suite(folder, /, tasks=None, database="shop.sqlite", script=SHOP, habits=(), **scenario):
    """A scenario's key that is given as None is left out."""
    folder.mkdir(parents=True, exist_ok=True)
    if database and "://" not in database and not (folder / database).exists():
        make_database(folder / database, script)
    shutil.copy(SERVER, folder)
    server = {"command": ["python", SERVER.name, "{database}", *habits]}
    keys = {"database": database, "server": server, "policy": "Serve the shop."} | scenario
    for name, content in (("scenario", {k: v for k, v in keys.items() if v is not None}), ("tasks", tasks or [task()])):
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
    return folder


def any_server(*words, env=None, **keys):
    """The settings of a server whose tools run Python. It reads its database from DB."""
    return {"command": ["python", ANY_SERVER.name, *words], "env": {"DB": "{database}"} if env is None else env} | keys


def write_system(tasks=None, folder_key=None, **scenario):
    """The suite `shop`, on `any_server`. By default its one task is that nothing may change."""
    folder = Path("shop")
    scenario.setdefault("server", None if "servers" in scenario else any_server())
    write_suite(folder, tasks or [quiet_task()], folder=folder_key, **scenario)
    shutil.copy(ANY_SERVER, folder)
    return folder


def quiet_task(name="quiet", **keys):
    return {"id": name, "query": "Hello.", "expect": []} | keys


def code(*snippets, tool="run"):
    return [{"tool": tool, "arguments": {"code": snippet}} for snippet in snippets]


def running(*snippets, answers=None):
    """An agent that has each snippet run, by the tool `run` or by the one that is paired with it."""

    async def agent(episode):
        for snippet in snippets:
            tool, text = ("run", snippet) if isinstance(snippet, str) else snippet
            answer = await episode.call_tool(tool, {"code": text})
            (answers if answers is not None else []).append(answer)
        return "Done. <DONE>"

    return agent


def play(agent, dataset="shop", **options):
    return tb.run(dataset, agent=agent, **{"trials": 1, "out": "run"} | options)


def rows_of(path, query="SELECT id FROM orders"):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(query).fetchall()


def on_postgres(statement, database="postgres"):
    import psycopg

    with psycopg.connect(f"{POSTGRES}/{database}", autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


@contextmanager
def postgres_database(script=SHOP):
    """Gives its URL. All workers share the server, so a test that changes a role or a setting must start its own."""
    if not POSTGRES:
        pytest.skip("TBX_TEST_POSTGRES names no server")
    name = f"shop_{secrets.token_hex(4)}"
    on_postgres(f"CREATE DATABASE {name}")
    try:
        on_postgres(script, name)
        yield f"{POSTGRES}/{name}"
    finally:
        on_postgres(f"DROP DATABASE {name} WITH (FORCE)")
