"""A chat-completions endpoint on loopback that answers with each task's expected calls, one a reply.

It prints its URL. GET /stats gives, and resets, when each request came, when it was answered, and if it began a trial.
"""

import argparse
import asyncio
import json
import socket
import time
from typing import Any

from aiohttp import web

from thinkingbox_loaders.suites import load_suite

Json = dict[str, Any]


class Replayer:
    def __init__(self, dataset: str) -> None:
        # Tasks are told apart by their opening words. Of two that share them, the second gets the first's calls.
        self._calls = {task.query.strip(): task.expected_calls for task in reversed(load_suite(dataset).tasks)}
        self._requests: list[tuple[float, float, bool]] = []

    async def complete(self, request: web.Request) -> web.Response:
        """The model's name sets the delay: `after-0.5` waits half a second."""
        try:
            arrived, raw = time.time(), await request.read()
        except ConnectionResetError:  # the benchmark kills some runs
            raise web.HTTPBadRequest from None
        body = json.loads(raw)
        message = self._reply(body)
        await asyncio.sleep(arrived + float(body["model"].partition("after-")[2] or 0) - time.time())
        opens_a_trial = "tools" in body and all(earlier["role"] != "assistant" for earlier in body["messages"])
        self._requests.append((arrived, time.time(), opens_a_trial))
        ending = "tool_calls" if message.get("tool_calls") else "stop"
        return web.json_response(
            {
                "id": "replay",
                "object": "chat.completion",
                "created": 0,
                "model": body["model"],
                "choices": [{"index": 0, "finish_reason": ending, "message": {"role": "assistant", **message}}],
                "usage": {"prompt_tokens": len(raw) // 4, "completion_tokens": 20, "total_tokens": len(raw) // 4 + 20},
            }
        )

    async def stats(self, request: web.Request) -> web.Response:
        requests, self._requests = self._requests, []
        return web.json_response(sorted(requests))

    def _reply(self, body: Json) -> Json:
        if not body.get("tools"):  # the simulated user or the judge
            return {"content": "Yes"}
        opening = next(message["content"] for message in body["messages"] if message["role"] == "user")
        calls = self._calls.get(str(opening).strip(), [])
        made = sum(message["role"] == "tool" for message in body["messages"])
        if made >= len(calls):
            return {"content": "That is done. <DONE>"}
        function = {"name": calls[made].tool, "arguments": json.dumps(calls[made].arguments)}
        return {"content": None, "tool_calls": [{"id": f"call_{made}", "type": "function", "function": function}]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--port", type=int, default=0)
    arguments = parser.parse_args()
    replayer = Replayer(arguments.dataset)
    app = web.Application(client_max_size=2**26)
    app.add_routes([web.post("/v1/chat/completions", replayer.complete), web.get("/stats", replayer.stats)])
    listener = socket.create_server(("127.0.0.1", arguments.port), backlog=4096)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    web.run_app(app, sock=listener, print=None, access_log=None, backlog=4096)


if __name__ == "__main__":
    main()
