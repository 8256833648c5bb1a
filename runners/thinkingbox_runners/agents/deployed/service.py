"""An agent that answers each message of the user over HTTP."""

import asyncio
import json
import re
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import aiohttp
from yarl import URL

from thinkingbox_data.errors import quoted
from thinkingbox_runners.agents.deployed.failures import Crash, Misfit, Unready
from thinkingbox_runners.agents.deployed.placeholders import Placeholders
from thinkingbox_runners.agents.deployed.process import MAX_REPLY_BYTES, POLL_SECONDS, AgentProcess, how_it_ended
from thinkingbox_runners.models.formats.posting import proxy_for
from thinkingbox_runners.models.relay.streams import events
from thinkingbox_runners.trial.harness import Abandoned

_OUTAGES = (408, 429, 502, 503, 504, 529)
# The key of the agent's file that is probably wrong, by the status.
_MISFITS = {401: "headers", 403: "headers", 404: "url", 405: "url", 501: "url", 400: "send", 415: "send", 422: "send"}
_LAST_WORDS_SECONDS = 0.2  # a server may log its traceback only after it has answered
_MISSING = object()


class Service:
    """One trial's conversation with a service. `process` is None for one that runs already."""

    def __init__(self, placeholders: Placeholders, process: AgentProcess | None) -> None:
        self._file, self._placeholders, self._process = placeholders.file, placeholders, process
        self._address = urlsplit(placeholders.url(self._file.reach.url))
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(force_close=True),  # or a server could close an idle connection under us
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.CookieJar(unsafe=True),
            proxy=proxy_for(self._address.geturl()),
        )

    async def close(self) -> None:
        await self._session.close()

    async def wait_until_it_listens(self) -> None:
        """Wait until a service that we started takes connections. Raises `Unready` if it exits or takes too long."""
        deadline = time.monotonic() + self._file.start_timeout
        while self._process and not await self._listens():
            if (status := self._process.status) is not None:
                raise Unready("command", f"The agent {how_it_ended(status)} before it listened.")
            if time.monotonic() > deadline:
                waited = f"{self._file.start_timeout:g} s (start_timeout)"
                raise Unready("url", f"The agent did not listen on port {self._address.port} within {waited}.")
            await asyncio.sleep(2 * POLL_SECONDS)

    async def reply(self) -> str:
        """Send the user's latest message, and return the agent's reply. Raises `Crash` or `Unready`."""
        logged = self._process.stderr if self._process else ""
        try:
            status, is_stream, body = await self._post()
        except (aiohttp.ClientError, OSError) as error:
            raise await self._lost(error, logged) from None
        if status < 300:
            return await self._streamed(body) if is_stream else self._read(body)
        text = self._file.mask.text(body.decode(errors="replace"))
        what = f"answered HTTP {status}: {quoted(' '.join(text.split()))}"
        if key := _MISFITS.get(status, "url" * (status < 400)):
            raise Misfit(key, f"The agent {what}.")
        raise Crash(what, f"{await self._logged_since(logged)}\n{text}", is_outage=status in _OUTAGES)

    async def _listens(self) -> bool:
        try:
            _, writer = await asyncio.open_connection(self._address.hostname, self._address.port)
        except OSError:
            return False
        writer.close()
        return True

    async def _post(self) -> tuple[int, bool, bytes]:
        """Post the request. Returns the answer's status, whether it is a stream of events, and its body."""
        filled, reach = self._placeholders, self._file.reach
        headers = {"content-type": "application/json"} | {k.lower(): filled.text(v) for k, v in reach.headers.items()}
        if not all(value.isprintable() for value in headers.values()):
            raise Abandoned(
                "A value in the agent's `headers` has a line break, or another character that none can hold."
            )
        url, content = URL(filled.url(reach.url), encoded=True), json.dumps(filled.json(self._file.send)).encode()
        async with self._session.post(url, data=content, headers=headers, allow_redirects=False) as response:
            body = bytearray()
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > MAX_REPLY_BYTES:
                    raise Crash(f"answered with more than {MAX_REPLY_BYTES:,} bytes")
            return response.status, response.content_type == "text/event-stream", bytes(body)

    async def _lost(self, error: Exception, logged: str) -> Exception:
        """Choose the exception for a failed connection.

        A service that we started has crashed. Any other cannot be reached, or is having an outage.
        """
        if not self._process:
            why = f"{self._address.hostname}: {type(error).__name__}"  # the rest of the URL may hold a key
            if isinstance(error, aiohttp.ClientConnectorError | aiohttp.InvalidURL):
                return Unready("url", f"The agent cannot be reached ({why}). Start it, or correct `url`.")
            return Crash(f"broke the connection ({why})", is_outage=True)
        evidence, status = await self._logged_since(logged), self._process.status
        what = "hung up without an answer" if status is None else how_it_ended(status)
        return Crash(what, evidence, is_outage=status == -9)

    async def _logged_since(self, logged: str) -> str:
        if not self._process:
            return ""
        await asyncio.sleep(_LAST_WORDS_SECONDS)
        return self._process.stderr.removeprefix(logged)

    def _read(self, body: bytes) -> str:
        text, answer = body.decode(errors="replace"), None
        if not self._file.reply:
            return text
        with suppress(ValueError, RecursionError):
            answer = json.loads(text)
        if (reply := _at(answer, self._file.reply)) is None or isinstance(reply, str):
            return reply or ""
        raise self._no_reply(text)

    async def _streamed(self, body: bytes) -> str:
        """The pieces of a reply that came as server-sent events, joined."""

        async def chunks() -> AsyncIterator[bytes]:
            yield body

        stream = [event async for event in events(chunks()) if event.text.strip() != "[DONE]"]
        path = self._file.reply
        pieces = [it for event in stream if isinstance(it := _at(event.data, path) if path else event.text, str)]
        if not pieces:
            raise self._no_reply(body.decode(errors="replace"))
        return "".join(pieces)

    def _no_reply(self, answer: str) -> Misfit:
        shown = quoted(self._file.mask.text(answer))
        return Misfit("reply", f"The agent's answer has no text at {'.'.join(self._file.reply) or 'all'}: {shown}.")


def _at(value: Any, path: Sequence[str]) -> Any:
    """Follow a path into a JSON value, or return `_MISSING`. A number indexes a list, from its end if negative."""
    for step in path:
        if isinstance(value, list) and re.fullmatch(r"-?\d{1,9}", step) and -len(value) <= int(step) < len(value):
            value = value[int(step)]
        else:
            value = value.get(step, _MISSING) if isinstance(value, dict) else _MISSING
    return value
