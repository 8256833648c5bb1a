"""The built-in agent: a model in a loop."""

from thinkingbox_runners.episode import Episode
from thinkingbox_runners.models.base import Model, Request


async def play_model(model: Model, episode: Episode) -> None:
    briefing = episode.briefing
    while not episode.finish_reason:
        request = Request(briefing.instructions, episode.messages, briefing.tools, briefing.parallel_tool_calls)
        reply = await model.complete(request)
        if reply.refused:
            episode.finish(reply.refused)
        else:
            await episode.step(reply.message)
