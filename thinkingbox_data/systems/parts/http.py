"""A stand-in for an HTTP service, such as a payment provider. It answers from a list of routes."""

import email
import email.policy
import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import AsyncExitStack, suppress
from fnmatch import fnmatchcase
from glob import escape
from typing import Any
from urllib.parse import parse_qsl

from anyio.from_thread import BlockingPortal
from pydantic_core import from_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from thinkingbox_data.listener import Address, Listener
from thinkingbox_data.sandbox.environment import Table
from thinkingbox_data.systems.parts.service import ServicePart, text_or_digest
from thinkingbox_data.systems.placeholders import as_texts, fill, fill_json
from thinkingbox_data.tasks import Json, Route

MAX_BODY_BYTES = 1_000_000
_READS = ("GET", "HEAD", "OPTIONS")
_MOST_UNLISTED = 5  # of the routes that are named for one trial
_NESTED_NAME = re.compile(r"([^\[\]]+)((?:\[[^\[\]]+\]){1,10})")  # as in metadata[order]


class HttpPart(ServicePart):
    """A stand-in for an HTTP service. It records each request as a row, except for a GET, HEAD or OPTIONS.

    Headers are not kept, since they hold API keys. The first of `routes` that matches gives the answer, with `values`
    and `{n}` filled in.
    """

    def __init__(self, table: Table, thread: BlockingPortal, routes: Sequence[Route], values: Json) -> None:
        self._routes = routes
        self._values = values
        self._uses: Counter[int] = Counter()
        self._odd: Counter[str] = Counter()
        super().__init__(table, thread)

    @property
    def oddities(self) -> dict[str, int]:
        return dict(self._odd)

    async def _listen(self, stack: AsyncExitStack) -> None:
        listener = Listener(Address())
        stack.callback(listener.close)
        await stack.enter_async_context(listener.serving(self._serve))
        name, (host, port) = f"services.{self._table.name}", listener.url.removeprefix("http://").split(":")
        self.placeholders = {name: listener.url, f"{name}.host": host, f"{name}.port": port}

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            with suppress(ClientDisconnect):  # before its request was whole, so no service would act on it
                response = await self._respond(Request(scope, receive))
                await response(scope, receive, send)

    async def _respond(self, request: Request) -> Response:
        method, path, content, size = request.method, request.scope["path"], bytearray(), 0
        async for chunk in request.stream():
            size += len(chunk)
            content += chunk if size <= MAX_BODY_BYTES else b""
        is_too_large = size > MAX_BODY_BYTES
        if method not in _READS:
            body = {"size": size} if is_too_large else _body(bytes(content), request.headers.get("content-type", ""))
            query = _form(parse_qsl(request.scope["query_string"].decode(errors="replace"), keep_blank_values=True))
            self._receive({"method": method, "path": path, "query": query, "body": body})
        if is_too_large:
            self._odd["oversized_request"] += 1
            return _refusal(413, f"The stand-in takes a body of up to {MAX_BODY_BYTES:,} bytes.")
        for number, route in enumerate(self._routes):
            if _matches(route, method, path):
                self._uses[number] += 1
                return _answer(route, self._values | {"n": self._uses[number]})
        unlisted = f"unlisted_route: {self._table.name} {method} {path}"
        self._odd["unlisted_route"] += 1
        if unlisted in self._odd or len(self._odd) <= _MOST_UNLISTED:
            self._odd[unlisted] += 1
        return _refusal(404, f"The stand-in for {self._table.name} has no route for {method} {path}.")


def _matches(route: Route, method: str, path: str) -> bool:
    wanted, _, pattern = route.route.partition(" ")
    fits = fnmatchcase(path.rstrip("/"), "*".join(map(escape, pattern.rstrip("/").split("*"))))
    return fits and (wanted in ("*", method) or (wanted, method) == ("GET", "HEAD"))


def _answer(route: Route, values: Json) -> Response:
    headers = {name: fill(text, as_texts(values)) for name, text in route.headers.items()}
    if route.status in (204, 304):
        return Response(None, route.status, headers)
    if isinstance(route.answer, str):
        return PlainTextResponse(fill(route.answer, as_texts(values)), route.status, headers)
    if route.answer is None and route.status >= 400:
        return _refusal(route.status, f"The service answered with status {route.status}.", headers)
    return JSONResponse(fill_json({} if route.answer is None else route.answer, values), route.status, headers)


def _refusal(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    """An error in the shape that most APIs' clients read."""
    return JSONResponse({"error": {"message": message}}, status, headers)


def _body(content: bytes, content_type: str) -> Any:
    """A request's body: parsed if it is JSON or a form, and otherwise its text or its digest."""
    kind = content_type.partition(";")[0].strip().lower()
    if not content:
        return None
    if kind == "multipart/form-data":
        whole = f"Content-Type: {content_type}\r\n\r\n".encode() + content
        parts: Any = list(email.message_from_bytes(whole, policy=email.policy.HTTP).walk())
        if fields := [(it.get_param("name", "", "content-disposition"), it) for it in parts if not it.is_multipart()]:
            return _form((str(name), text_or_digest(part.get_payload(decode=True))) for name, part in fields)
    # Try JSON whatever the content type says, since urllib and curl label every body as a form by default.
    if kind.endswith("json") or content.lstrip().startswith((b"{", b"[")):
        with suppress(ValueError):
            json.dumps(parsed := from_json(content), allow_nan=False)
            return parsed
    text = text_or_digest(content)
    if kind == "application/x-www-form-urlencoded" and isinstance(text, str) and "=" in text:
        return _form(parse_qsl(text, keep_blank_values=True))
    return text


def _form(pairs: Iterable[tuple[str, Any]]) -> Json:
    """A form's fields. One that repeats, or ends in `[]`, is a list, and `metadata[order]` lies inside `metadata`."""
    values: dict[str, list[Any]] = {}
    for name, value in pairs:
        values.setdefault(name, []).append(value)
    flat = {name: given if len(given) > 1 or name.endswith("[]") else given[0] for name, given in values.items()}
    paths = {name: _path(name.removesuffix("[]")) for name in flat}
    within = {path[:end] for path in paths.values() for end in range(len(path))}
    if len(set(paths.values()) - within) < len(paths):  # two fields would take one place
        return flat
    form: Json = {}
    for name, (*outer, last) in paths.items():
        place = form
        for step in outer:
            place = place.setdefault(step, {})
        place[last] = flat[name]
    return form


def _path(name: str) -> tuple[str, ...]:
    return (match[1], *match[2][1:-1].split("][")) if (match := _NESTED_NAME.fullmatch(name)) else (name,)
