"""MCP over stdin and stdout."""

import asyncio
import os
import sys
import threading
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any, cast

import anyio
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from thinkingbox_runners.outside.listener import MAX_MESSAGE_BYTES

_STDIN, _STDOUT, _STDERR = 0, 1, 2


@contextmanager
def reserved_stdout() -> Iterator[int]:
    """A descriptor for the protocol alone. Whatever else is printed meanwhile goes to stderr."""
    protocol = os.dup(_STDOUT)
    os.dup2(_STDERR, _STDOUT)
    try:
        yield protocol
    finally:
        with suppress(OSError):
            sys.stdout.flush()
        os.dup2(protocol, _STDOUT)
        os.close(protocol)


async def serve_stdio(stdout: int, server: Server[Any], stop: asyncio.Event) -> bool:
    lines = cast("anyio.AsyncFile[str]", _stdin_lines(stop))  # the SDK only iterates over it
    with suppress(ConnectionError), open(stdout, "w", encoding="utf-8", newline="\n", closefd=False) as output:
        try:
            async with stdio_server(lines, anyio.wrap_file(output)) as (reader, writer):
                await server.run(reader, writer, server.create_initialization_options())
        except* (ConnectionError, anyio.BrokenResourceError):
            pass  # the client left before it had read an answer
    return True


async def _stdin_lines(stop: asyncio.Event) -> AsyncIterator[str]:
    """Unlike the SDK's reader, this one can be stopped while the client is silent, and limits a line's length."""
    loop = asyncio.get_running_loop()
    lines: asyncio.Queue[bytes] = asyncio.Queue(1)

    def read() -> None:
        with suppress(RuntimeError, CancelledError), open(_STDIN, "rb", closefd=False) as stdin:  # the loop may close
            while True:
                line = rest = stdin.readline(MAX_MESSAGE_BYTES)
                while rest and not rest.endswith(b"\n"):  # the head goes on alone, to be refused as broken JSON
                    rest = stdin.readline(MAX_MESSAGE_BYTES)
                asyncio.run_coroutine_threadsafe(lines.put(line), loop).result()
                if not line:
                    return

    async def end_on_stop() -> None:
        await stop.wait()
        await lines.put(b"")

    threading.Thread(target=read, daemon=True).start()
    stopper = asyncio.create_task(end_on_stop())
    try:
        while line := await lines.get():
            yield line.decode(errors="replace")
    finally:
        stopper.cancel()
