"""The routes of the OpenEnv server."""

from contextlib import suppress

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from thinkingbox_data.listener import HEALTH_PATH
from thinkingbox_runners.serve.openenv.episode import EpisodePool
from thinkingbox_runners.serve.openenv.session import Session


def openenv_app(pool: EpisodePool) -> Starlette:
    async def health(request: Request) -> JSONResponse:
        return JSONResponse({"status": "healthy"})

    async def ready(request: Request) -> JSONResponse:
        has_room = pool.open_episodes < pool.max_episodes
        facts = {"ready": has_room, "open_episodes": pool.open_episodes, "max_episodes": pool.max_episodes}
        return JSONResponse(facts, 200 if has_room else 503)

    async def tasks(request: Request) -> JSONResponse:
        return JSONResponse(
            [{"task_uid": task.task_ref, "domain": task.domain} for task in pool.harness.prepared.suite.tasks]
        )

    async def connect(socket: WebSocket) -> None:
        await socket.accept()
        await Session(pool, socket).run()
        with suppress(WebSocketDisconnect, RuntimeError):  # the client has closed it first
            await socket.close()

    routes = [Route(HEALTH_PATH, health), Route("/ready", ready), Route("/tasks", tasks)]
    return Starlette(routes=[*routes, WebSocketRoute("/ws", connect)])
