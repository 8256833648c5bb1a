"""Starts MCP servers for the tests of `Connection`."""

import asyncio
import json
import socket
import sys
from contextlib import contextmanager
from pathlib import Path

from thinkingbox_data.processes import Process
from thinkingbox_data.systems.connection import Connection

SCRIPTED_SERVER = Path(__file__).with_name("scripted_mcp_server.py")


def scripted(**settings):
    return [sys.executable, "-S", str(SCRIPTED_SERVER), json.dumps(settings)]


def tool(name, **schema):
    return {"name": name, "inputSchema": {"type": "object", **schema}}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()[1]


@contextmanager
def closed_port():
    """A port of ours on which nothing listens, and which no other test can take."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@contextmanager
def exempt_from_a_dead_proxy(monkeypatch):
    """Yield a host's name that leads to loopback, and that only NO_PROXY's wildcard keeps from a proxy that is down."""
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *rest, **named: resolve("127.0.0.1", *rest, **named))
    with closed_port() as proxy:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy}")
        monkeypatch.setenv("no_proxy", "*.a.test")
        yield "inside.a.test"


def talk(scratch, command, conversation, timeout=60, mode="legacy", **options):
    """Start the command, if there is one, and return what `await conversation(connection)` does."""

    async def main():
        connection = Connection(process, timeout, mode, **options)
        try:
            return await conversation(connection)
        finally:
            await connection.close()

    process = Process(scratch, command, {}, Path.cwd()) if command else None
    try:
        return asyncio.run(main())
    finally:
        if process:
            process.stop()
