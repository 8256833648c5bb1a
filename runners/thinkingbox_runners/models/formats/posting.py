"""Posts a request's bytes to an endpoint, and returns the bytes of its answer.

This is all that we need of HTTP, and the makers' SDKs take several times the CPU for it.
"""

import re
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from ipaddress import ip_address, ip_network
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import getproxies

import aiohttp
import httpx2

from thinkingbox_data.loopback import is_loopback_url
from thinkingbox_runners.models.base import FatalEndpointError
from thinkingbox_runners.models.failures.blame import Failure
from thinkingbox_runners.models.failures.reading import error_from_status
from thinkingbox_runners.models.formats.answers import read_answer
from thinkingbox_runners.models.formats.replies import RawReply
from thinkingbox_runners.models.formats.wire import Wire
from thinkingbox_runners.models.settings import ModelSettings

MAX_ANSWER_BYTES = 32 * 2**20
CONNECT_SECONDS = 10


class Answer(NamedTuple):
    """An answer of any status, whose body is still coming."""

    status: int
    headers: Mapping[str, str]
    chunks: AsyncIterator[bytes]

    async def whole(self) -> bytes:
        return b"".join([chunk async for chunk in self.chunks])

    def reply(self, wire: Wire, body: bytes) -> RawReply:
        """Read the answer's whole `body` as a reply. Raises `Failure` if it holds none, or its status is a refusal."""
        if self.status >= 300:
            raise Failure.of(error_from_status(self.status, body.decode(errors="replace"), self.headers), self.status)
        raw = read_answer(wire, body)
        raw.provider = raw.provider or self.headers.get("x-inference-provider")
        return raw


class Connections:
    """The connections to one endpoint. It follows no redirect, which could take the key to another host."""

    def __init__(self, url: str, settings: ModelSettings) -> None:
        self._proxy = proxy_for(url)
        self._tls = _tls(settings, urlsplit(url).scheme)
        self._session: aiohttp.ClientSession | None = None  # made at the first request, in its event loop

    @asynccontextmanager
    async def opened(self, url: str, headers: Mapping[str, str], body: bytes | None) -> AsyncIterator[Answer]:
        """POST a `body`, or GET without one, and yield the answer. Raises `Failure` for a broken connection."""
        method = "GET" if body is None else "POST"
        session = self._session = self._session or self._new_session()
        try:
            async with session.request(method, url, data=body, headers=headers, allow_redirects=False) as response:
                yield Answer(response.status, response.headers, _chunks(response))
        except (aiohttp.ClientError, OSError) as error:
            raise _connection_failure(error) from None

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()

    def _new_session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4, ssl=self._tls),  # uvicorn hangs up after 5 s
            timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
            cookie_jar=aiohttp.CookieJar(unsafe=True),  # a balancer may set one, even at a bare IP address
            proxy=self._proxy,
        )


def _tls(settings: ModelSettings, scheme: str) -> ssl.SSLContext:
    if not settings.ca_file and not settings.client_certificate:
        # Loading the system's certificates takes longer than several trials do.
        return httpx2.create_ssl_context() if scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        if settings.client_certificate:
            context.load_cert_chain(settings.client_certificate)
    except OSError as error:
        raise FatalEndpointError(f"Could not load ca_file or client_certificate of {settings.model}: {error}") from None
    return context


async def _chunks(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in response.content.iter_any():
        size += len(chunk)
        if size > MAX_ANSWER_BYTES:
            raise Failure("rejected", f"an answer of more than {MAX_ANSWER_BYTES:,} bytes")
        yield chunk


def proxy_for(url: str) -> str | None:
    """Find the proxy that the environment names for a URL.

    aiohttp's own look-up reads neither ALL_PROXY nor the networks in NO_PROXY.
    """
    proxies = getproxies()
    proxy = proxies.get(urlsplit(url).scheme) or proxies.get("all")
    exempt = [entry.strip() for entry in proxies.get("no", "").lower().split(",")]
    if not proxy or is_loopback_url(url) or any(_covers(entry, url) for entry in exempt if entry):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _covers(entry: str, url: str) -> bool:
    """Whether an entry of NO_PROXY, such as `.example.com`, `gpu1:8000` or `10.0.0.0/8`, holds the URL's host."""
    parts = urlsplit(url)
    host = parts.hostname or ""
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry, strict=False)
    entry = entry.removeprefix(f"{parts.scheme}://").removesuffix(f":{parts.port}").strip("[]")
    return entry in ("*", host) or host.endswith("." + entry.lstrip("*."))


def _connection_failure(error: Exception) -> Failure:
    if isinstance(error, aiohttp.ClientConnectorError):
        refused = isinstance(error.os_error, ConnectionRefusedError)
        return Failure("unreachable", "connection refused" if refused else f"cannot connect: {error.os_error}")
    if isinstance(error, aiohttp.ConnectionTimeoutError):
        return Failure("unreachable", f"no connection within {CONNECT_SECONDS} s")
    cause = error.__cause__ or error
    words = re.sub(r"//\S*@", "//", str(cause))  # they may quote a proxy's URL, with its password
    return Failure("broken", f"the connection broke: {words or type(cause).__name__}")
