"""MCP over streamable HTTP, until the client has left."""

import asyncio

import anyio
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import Message, Receive, Scope, Send

from thinkingbox_data.console import say
from thinkingbox_data.listener import MAX_MESSAGE_BYTES, Listener
from thinkingbox_runners.serve.mcp_trial import McpTrial

PATH = "/mcp"

_MAX_SESSIONS = 256


async def serve_http(
    listener: Listener, idle_timeout: float, keep_open: bool, trial: McpTrial, stop: asyncio.Event
) -> None:
    """Serve one trial over HTTP until the client ends its session, or is silent for `idle_timeout`.

    Silence counts because clients of the stateless protocol never say goodbye. A client that only connects and leaves
    does not end the trial: the server goes on waiting for one that plays.
    """
    manager = StreamableHTTPSessionManager(
        trial.server,
        json_response=True,
        session_idle_timeout=idle_timeout,
        max_request_body_size=MAX_MESSAGE_BYTES,
        max_sessions=_MAX_SESSIONS,
    )
    playing: set[str] = set()  # the open sessions that have made a move
    patience = anyio.CancelScope()  # it has no deadline until play begins

    def watched(scope: Scope, send: Send) -> Send:
        moves_before, session = trial.moves, Headers(scope=scope).get(MCP_SESSION_ID_HEADER, "")

        async def watch(message: Message) -> None:
            if message["type"] == "http.response.start" and message["status"] < 300 and trial.moves:
                patience.deadline = anyio.current_time() + idle_timeout
                if scope["method"] == "DELETE" and session in playing:
                    playing.remove(session)
                    if not playing and not keep_open:
                        stop.set()
                elif scope["method"] == "POST" and session and trial.moves > moves_before:
                    playing.add(session)
            await send(message)

        return watch

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"].rstrip("/") != PATH:
            await PlainTextResponse(f"The MCP server is at {PATH}.", 404)(scope, receive, send)
        elif scope.get("method") == "GET":  # we send nothing unasked, so there is no stream to open
            await PlainTextResponse("", 405, {"Allow": "POST, DELETE"})(scope, receive, send)
        else:
            await manager.handle_request(scope, receive, watched(scope, send))

    async with manager.run(), listener.serving(app):
        say(f"Serving MCP at {listener.url}{PATH}")
        leaving = "" if keep_open else "when the client ends its session, "
        say(f"Once begun, the trial is graded {leaving}after {idle_timeout:g} seconds of silence, or on Ctrl-C.")
        with patience:
            await stop.wait()
