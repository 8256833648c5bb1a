"""Servers that speak streamable HTTP."""

import asyncio
import sys

import pytest
from mcp.server.mcpserver import Context, MCPServer
from pydantic import BaseModel

from support.connections import closed_port, exempt_from_a_dead_proxy, free_port, scripted
from thinkingbox_data.listener import Address, Listener
from thinkingbox_data.sandbox.environment import EnvironmentFailure
from thinkingbox_data.systems.connection import Connection

OK = {"content": [{"type": "text", "text": "ok"}]}


def url(port, path="/mcp"):
    return f"http://127.0.0.1:{port}{path}"


def greeting(connection):
    return connection.ready()


def test_a_server_is_waited_for_called_and_ended(talk, monkeypatch):
    async def conversation(connection):
        assert [tool.name for tool in await connection.tools()] == ["do"]
        assert await connection.call("do", {"print": "x" * 200_000, "result": OK}) == (
            "ok",
            False,
        )  # past a pipe's room
        assert await connection.call("do", {"error": {"code": -32603, "message": "Too late"}}) == ("Too late", True)
        for status, cause in ((502, "answered HTTP 502: .*Upstream is down"), (200, "answered with 'text/html'")):
            with pytest.raises(EnvironmentFailure, match=f"did not answer a call of do .*{cause}"):
                await connection.call("do", {"status": status})
        return await connection.finish()

    port = free_port()
    with closed_port() as proxy:
        monkeypatch.setenv("HTTP_PROXY", url(proxy, ""))
        server = scripted(port=port, delay=0.3, token="t0")
        assert talk(server, conversation, url=url(port), headers={"Authorization": "Bearer t0"})


@pytest.mark.parametrize(
    ("path", "headers", "cause"),
    [
        ("/mcp", {}, "/mcp answered HTTP 401: 'Who are you?'"),
        ("/other?key=hunter2", {}, "/other answered HTTP 404"),
        ("/mcp", {"Authorization": "hunter2\n"}, "A header cannot be sent"),
    ],
)
def test_a_refused_greeting_names_its_cause_and_no_secret(talk, path, headers, cause):
    port = free_port()
    with pytest.raises(EnvironmentFailure) as raised:
        talk(scripted(port=port, token="t0"), greeting, url=url(port, path), headers=headers)
    assert cause in str(raised.value) and "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("program", "timeout", "cause"),
    [
        ("print('Starting'); exit('No settings')", 600, r"\(exit status 1\)\. Nothing.*No settings\n.*\nStarting"),
        ("input()", 1.5, r"within its `timeout` of 1\.5 s\. Nothing answers at http.*/mcp \(connection refused\)"),
        (None, 600, r"did not start\. Nothing answers at http.*/mcp \(connection refused\)\.$"),
    ],
)
def test_a_port_that_never_opens_names_its_cause(talk, program, timeout, cause):
    with closed_port() as port, pytest.raises(EnvironmentFailure, match=f"(?s){cause}"):
        talk(program and [sys.executable, "-c", program], greeting, timeout, url=url(port))


def test_a_server_is_reached_by_the_same_rule_for_proxies_as_a_model(talk, monkeypatch):
    def call(connection):
        return connection.call("do", {"result": OK})

    with exempt_from_a_dead_proxy(monkeypatch) as host:
        port, headers = free_port(), {"Authorization": "Bearer t0"}
        address = f"http://{host}:{port}/mcp"
        assert talk(scripted(port=port, token="t0"), call, 5, url=address, headers=headers) == ("ok", False)
        monkeypatch.setenv("no_proxy", "*.b.test")
        with pytest.raises(EnvironmentFailure, match="connection refused"):
            talk(scripted(port=port, token="t0"), call, 0.5, url=address, headers=headers)


class Consent(BaseModel):
    agreed: bool


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_the_sdks_own_server(mode):
    server = MCPServer("loans", instructions="Look first.")

    @server.tool(name="loans.list")
    def list_loans(most: int) -> list[int]:
        return list(range(most))

    @server.tool()
    async def close(context: Context) -> str:
        return (await context.elicit("Sure?", Consent)).action

    async def main():
        app, listener = server.streamable_http_app(), Listener(Address())
        async with server.session_manager.run(), listener.serving(app):
            connection = Connection(None, 60, mode, url=f"{listener.url}/mcp")
            assert await connection.instructions() == "Look first."
            assert await connection.call("loans.list", {"most": 2}) == ("0\n1", False)
            assert (await connection.call("loans.list", {"most": "all"}))[1]
            if mode == "legacy":  # later servers cannot ask in the midst of a call
                with pytest.raises(EnvironmentFailure, match="MCP elicitation"):
                    await connection.call("close", {})
            assert await connection.finish()
        listener.close()

    asyncio.run(main())
