"""One MCP session with a team's server: the greeting, its tools, calls, and the end."""

import asyncio
import time
from collections.abc import Awaitable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeVar

import anyio
from mcp import Client, types
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from thinkingbox_data.errors import explain
from thinkingbox_data.processes import Process
from thinkingbox_data.sandbox.environment import EnvironmentFailure
from thinkingbox_data.systems.connection.answers import answer_of
from thinkingbox_data.systems.connection.http import Http
from thinkingbox_data.systems.connection.needs import Needs
from thinkingbox_data.systems.connection.output import Output
from thinkingbox_data.systems.connection.stdio import Stdio
from thinkingbox_data.tasks import Json

SETTLE_SECONDS = 0.2  # the wait after a server's last answer, since many drop unfinished work when told to end
FINISH_SECONDS = 5  # it then has this long to exit
_MOST_PAGES = 1000

T = TypeVar("T")
# `legacy` opens with `initialize`, which nearly all servers take. `auto` opens with a request that older ones lack.
Mode = Literal["legacy", "auto"]


class GreetingRefused(EnvironmentFailure):
    """The server answered the opening request with an error."""


class Connection:
    """A session with one server, which it greets in the background. Its methods raise EnvironmentFailure.

    It speaks streamable HTTP to `url`, and without one stdio to `process`. A server that others started has no
    `process`. `roots` are the folders that the server is offered, and `name` stands in error messages.
    """

    def __init__(
        self,
        process: Process | None,
        timeout: float,
        mode: Mode,
        *,
        url: str = "",
        headers: Mapping[str, str] = {},
        roots: Sequence[Path] = (),
        name: str = "",
    ) -> None:
        self._output = Output(process) if process else None
        self._transport = Stdio(self._output) if self._output and not url else Http(url, headers, self._output)
        self._timeout = timeout
        self._subject = f"The server {name}".strip()
        self._needs = Needs(roots)
        self._first_tools: dict[str, types.Tool] | None = None  # as they were before the first call
        self._tools_may_differ = False
        self._last_answer = -float("inf")
        self._client: asyncio.Future[Client | Exception] = asyncio.get_running_loop().create_future()
        self._open = anyio.CancelScope()
        # A task of its own, so that the client's task groups never meet the caller's exceptions or cancellation.
        self._holder = asyncio.create_task(self._hold_open(mode))

    async def ready(self) -> Client:
        """Wait until the server has answered the greeting, and check that it still runs."""
        client = await self._answer(asyncio.shield(self._client), "did not start")
        if isinstance(client, MCPError) and not isinstance(client, ConnectionClosedError):
            raise GreetingRefused(f"{self._subject} refused to start a session: {self._transport.trouble or client}")
        if isinstance(client, Exception):
            cause = "" if isinstance(client, MCPError) else f" ({explain(client)})"
            raise await self._failure(f"did not start{cause}")
        if self._output and self._output.process.status() is not None:
            raise await self._failure("died")
        return client

    async def instructions(self) -> str:
        """What the server wants the agent to know about its tools, or ""."""
        return (await self.ready()).instructions or ""

    async def tools(self) -> list[types.Tool]:
        """Every page of the server's list of tools."""
        client, tools, cursors = await self.ready(), dict[str, types.Tool](), list[str | None]([None])
        for _ in range(_MOST_PAGES):
            try:
                page = await self._answer(client.list_tools(cursor=cursors[-1]), "did not list its tools")
            except (MCPError, ValidationError) as error:
                if cursors[-1] == "":  # an empty cursor is a cursor, but this server meant "no more" by it
                    return list(tools.values())
                raise await self._failure(f"did not list its tools ({explain(error)})", wait=0) from error
            tools |= {tool.name: tool for tool in page.tools}
            if page.next_cursor in cursors:
                return list(tools.values())
            cursors.append(page.next_cursor)
        raise EnvironmentFailure(f"{self._subject} lists more than {_MOST_PAGES} pages of tools.")

    async def call(self, name: str, arguments: Json) -> tuple[str, bool]:
        """Call a tool. Returns the answer, and whether it is an error that the agent is to be told of."""
        client = await self.ready()
        await self._check_callable(name)
        self._needs.begin_call()
        code = None
        try:
            result = await self._answer(client.call_tool(name, arguments), f"did not answer a call of {name}")
            answer, failed = answer_of(result), result.is_error
        except MCPError as error:
            answer, failed, code = str(error), True, error.code
        except (ValidationError, RuntimeError) as error:
            cause = explain(error)
            raise await self._failure(f"answered a call of {name} against the protocol ({cause})", wait=0) from error
        self._last_answer = time.monotonic()
        if need := self._needs.unmet(answer if failed else None, code):
            raise EnvironmentFailure(f"{self._subject} could not run {name}: it needs {need}.")
        # Over HTTP, the SDK reports a gateway's 502 just as it does a tool's own complaint.
        if code == types.PARSE_ERROR or (code not in (None, types.INVALID_PARAMS) and self._transport.trouble):
            raise await self._failure(f"did not answer a call of {name} ({answer})", wait=0)
        self._tools_may_differ |= _changes_tools_silently(client)
        await self._check_same_tools()
        return answer, failed

    async def finish(self) -> bool:
        """End the session, let the server complete its work and exit, and then stop whatever is left of it.

        Returns False if it had to be stopped, so that work of its own may have been cut short.
        """
        await asyncio.sleep(max(0, self._last_answer + SETTLE_SECONDS - time.monotonic()))
        try:
            await self._check_same_tools()
        finally:
            await self.close()
        if not self._output or self._output.process.stdout.closed:
            return True
        process, has_exited = self._output.process, False
        process.stdin.close()
        if isinstance(self._transport, Http):  # such a server does not read its input
            process.terminate()
        with suppress(TimeoutError):
            async with asyncio.timeout(FINISH_SECONDS):
                await self._output.drain()
                while process.status() is None:
                    await asyncio.sleep(0.01)
                has_exited = True
        await asyncio.to_thread(process.stop)
        return has_exited

    async def close(self) -> None:
        """End the session, and leave the process running."""
        self._open.cancel()
        await asyncio.wait([self._holder])

    async def _hold_open(self, mode: Mode) -> None:
        try:
            with self._open:
                async with Client(
                    self._transport.streams(),
                    mode=mode,
                    cache=None,
                    validate_tool_results=False,
                    message_handler=self._hear,
                    **self._needs.client_options(),
                ) as client:
                    self._client.set_result(client)
                    await anyio.sleep_forever()
        except Exception as error:
            cause: Exception = error
            while isinstance(cause, ExceptionGroup):
                cause = cause.exceptions[0]
            if not self._client.done():
                self._client.set_result(cause)

    async def _hear(self, message: object) -> None:
        self._tools_may_differ |= isinstance(message, types.ToolListChangedNotification)

    async def _check_callable(self, name: str) -> None:
        if self._first_tools is None:
            self._tools_may_differ = False
            self._first_tools = {tool.name: tool for tool in await self.tools()}
        tool = self._first_tools.get(name)
        if tool and tool.execution and tool.execution.task_support == "required":
            raise EnvironmentFailure(
                f"{self._subject} runs {name} only in the background (MCP tasks), which a trial does not support. "
                "Leave the tool out with --deny-tools."
            )

    async def _check_same_tools(self) -> None:
        """Raise EnvironmentFailure if the server's tools have changed during the trial.

        The agent keeps the list that it was first shown, so it could not be graded fairly on another.
        """
        if not self._tools_may_differ or self._first_tools is None:
            return
        self._tools_may_differ = False
        before = {name: tool.input_schema for name, tool in self._first_tools.items()}
        after = {tool.name: tool.input_schema for tool in await self.tools()}
        if changed := sorted(name for name in before | after if before.get(name) != after.get(name)):
            raise EnvironmentFailure(
                f"{self._subject} changed its list of tools during the trial ({', '.join(changed)}). "
                "An agent is shown one list, so have the server offer all its tools from the start."
            )

    async def _answer(self, request: Awaitable[T], otherwise: str) -> T:
        try:
            async with asyncio.timeout(self._timeout):
                return await request
        except TimeoutError:
            raise await self._failure(f"{otherwise} within its `timeout` of {self._timeout:g} s", wait=0) from None
        except ConnectionClosedError:
            raise await self._failure(otherwise) from None

    async def _failure(self, what: str, wait: float = 1) -> EnvironmentFailure:
        """The error to raise, with all that is known of the cause. A dying process has `wait` seconds to exit."""
        status = await asyncio.to_thread(self._output.process.status, wait) if self._output else None
        ending = "" if status is None else f" (signal {-status})" if status < 0 else f" (exit status {status})"
        causes = [self._transport.trouble, self._output.last_words() if self._output else ""]
        return EnvironmentFailure(" ".join([f"{self._subject} {what}{ending}.", *filter(None, causes)]))


def _changes_tools_silently(client: Client) -> bool:
    """Whether the server's tools can change without our being told. Since MCP 2026, it tells only subscribers."""
    tools = client.server_capabilities.tools
    return client.protocol_version in MODERN_PROTOCOL_VERSIONS and bool(tools and tools.list_changed)
