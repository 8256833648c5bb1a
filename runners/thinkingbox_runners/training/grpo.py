"""What TRL's `GRPOTrainer` needs to train on an `Env`.

It is a `rollout_func`, not an `environment_factory`. TRL would derive tool schemas from method signatures, and has no
place for a user, so the model would be trained on another conversation than the one that it is measured on.
"""

import asyncio
import json
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from thinkingbox_data.errors import InputError, import_extra
from thinkingbox_data.tasks import Json, ToolSpec
from thinkingbox_data.trials import Message
from thinkingbox_runners.training.conversations import chat_tools
from thinkingbox_runners.training.env import AsyncEnv, Env
from thinkingbox_runners.training.official import refuse_official_tasks

_MARK = "MarkOfTheLastReply"


def grpo_arguments(env: Env) -> Json:
    """Keywords for TRL's trainer, as in `GRPOTrainer(model, args=config, **tb.grpo_arguments(env))`.

    They are `train_dataset`, `rollout_func` and `reward_funcs`. The official tasks are refused.
    """
    refuse_official_tasks(env.suite)
    from datasets import Dataset

    # A rollout is given its prompt and no other column, so the task's name travels in the message.
    prompts = [[{"role": "user", "content": task.query, "task_ref": task.task_ref}] for task in env.suite.tasks]
    return {
        "train_dataset": Dataset.from_dict({"prompt": prompts}),
        "rollout_func": partial(_roll_out, env),
        "reward_funcs": passed,
    }


def passed(episode_reward: list[float | None], **columns: object) -> list[float | None]:
    """The reward function: each episode's own reward. An outage gives None, which TRL leaves out of the mean."""
    return episode_reward


@dataclass
class _Rollout:
    """One episode as tokens: the model's, exactly as it sampled them, with those of the answers in between."""

    env: AsyncEnv
    tools: list[Json]
    prompt: list[int]
    completion: list[int] = field(default_factory=list)
    sampled: list[int] = field(default_factory=list)  # 1 for a token of the model's, which alone is trained on
    logprobs: list[float] = field(default_factory=list)

    def extend(self, tokens: list[int], sampled: bool, logprobs: Sequence[float] = ()) -> None:
        self.completion += tokens
        self.sampled += [int(sampled)] * len(tokens)
        self.logprobs += logprobs[: len(tokens)] or [0.0] * len(tokens)


def _roll_out(env: Env, prompts: list[list[Json]], trainer: Any) -> Json:
    if trainer.use_vllm and trainer.accelerator.num_processes > 1:
        raise InputError("Episodes differ in length, so they cannot share vLLM between processes. Train on one.")
    policy = _Policy(trainer)

    async def begin(twin: AsyncEnv, task_ref: str) -> _Rollout:
        await (own := twin.spawn()).reset(task_ref)
        tools = chat_tools([ToolSpec(**tool, closed=True) for tool in own.tools])
        return _Rollout(own, tools, policy.opening(own.instructions, own.request, tools))

    rollouts = env.run(lambda twin: asyncio.gather(*(begin(twin, prompt[0]["task_ref"]) for prompt in prompts)))
    while going := [rollout for rollout in rollouts if not rollout.env.ended]:
        turns = list(zip(going, policy.replies(going), strict=True))
        env.run(lambda _: asyncio.gather(*(_take_turn(policy, *turn) for turn in turns)))  # noqa: B023
    return {
        "prompt_ids": [rollout.prompt for rollout in rollouts],
        "completion_ids": [rollout.completion for rollout in rollouts],
        "env_mask": [rollout.sampled for rollout in rollouts],
        "logprobs": [rollout.logprobs for rollout in rollouts] if trainer.use_vllm else None,
        "episode_reward": [rollout.env.reward for rollout in rollouts],
    }


async def _take_turn(policy: "_Policy", rollout: _Rollout, reply: tuple[list[int], list[float]]) -> None:
    tokens, logprobs = reply
    text, calls = policy.read(tokens, rollout)
    rollout.extend(tokens, sampled=True, logprobs=logprobs)
    if tokens[-1] in policy.end_tokens:
        answers = await rollout.env.step(text, calls)
        if rollout.env.ended:
            return
        between = policy.answering(answers, [name for name, _ in calls])
        if len(between) < policy.room(rollout):
            rollout.extend(between, sampled=False)
            return
    await rollout.env.finish()  # out of tokens: it is graded on what it has done


class _Policy:
    """The model in training, and its chat template."""

    def __init__(self, trainer: Any) -> None:
        self._trainer = trainer
        self._templates = import_extra("trl.chat_template_utils", "trl")
        self._tokenizer = getattr(trainer.processing_class, "tokenizer", trainer.processing_class)
        self.end_tokens: list[int] = trainer.eos_token_ids
        if not self._templates.supports_tool_calling(self._tokenizer):
            raise InputError("The model's chat template cannot show tools and their calls. Give it one that can.")
        if not getattr(self._tokenizer, "response_template", None):
            self._templates.add_response_schema(self._tokenizer)

    def room(self, rollout: _Rollout) -> int:
        return int(self._trainer.max_completion_length) - len(rollout.completion)

    def opening(self, instructions: str, request: str, tools: list[Json]) -> list[int]:
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": request}]
        return self._tokens(self._rendered(messages, tools))

    def answering(self, answers: Sequence[Message], tools_called: list[str]) -> list[int]:
        """Tokenize what the chat template puts between one reply and the next: the answers, and its own marks.

        Many templates rewrite earlier replies, so the answers are rendered after a stand-in reply, which is then cut
        off.
        """
        ids = [f"call{number:05}" for number in range(len(tools_called))]
        reply: Json = {"role": "assistant", "content": _MARK}
        turns: list[Json] = [{"role": answer.role, "content": answer.content} for answer in answers]
        if tools_called:
            functions = [{"name": name, "arguments": {"mark": _MARK}} for name in tools_called]
            calls = [{"id": id, "type": "function", "function": it} for id, it in zip(ids, functions, strict=True)]
            reply = {"role": "assistant", "content": "", "tool_calls": calls}
            for turn, id, name in zip(turns, ids, tools_called, strict=True):
                turn |= {"tool_call_id": id, "name": name}
        text = self._rendered([{"role": "user", "content": "Hello"}, reply, *turns], None)
        rest = self._tokens(text.split(_MARK, max(len(tools_called), 1))[-1])
        return rest[next((place + 1 for place, token in enumerate(rest) if token in self.end_tokens), 0) :]

    def read(self, tokens: list[int], rollout: _Rollout) -> tuple[str, list[tuple[str, Json | str]]]:
        prefix = rollout.prompt + rollout.completion
        reply = self._templates.parse_response(self._tokenizer, tokens, prefix=prefix, tools=rollout.tools)
        functions = [call["function"] for call in reply.get("tool_calls") or []]
        return reply["content"], [(str(function["name"]), json.dumps(function["arguments"])) for function in functions]

    def replies(self, rollouts: Sequence[_Rollout]) -> list[tuple[list[int], list[float]]]:
        """Sample the next reply of each rollout, as tokens. With vLLM, their log probabilities come too."""
        contexts = [rollout.prompt + rollout.completion for rollout in rollouts]
        if self._trainer.use_vllm:
            _, sampled, top, *_ = self._trainer.vllm_generation.generate(contexts, images=None, num_generations=1)
            logprobs = [[choices[0] for choices in reply] for reply in top]
        else:
            sampled, logprobs = self._generate(contexts, max(map(self.room, rollouts))), [[]] * len(rollouts)
        replies = []
        for rollout, tokens, chances in zip(rollouts, sampled, logprobs, strict=True):
            end = next((place + 1 for place, token in enumerate(tokens) if token in self.end_tokens), len(tokens))
            replies.append((list(tokens[: min(end, self.room(rollout))]), chances))
        return replies

    def _generate(self, contexts: list[list[int]], most_tokens: int) -> list[list[int]]:
        trainer, unwrap = self._trainer, import_extra("trl.models", "trl").unwrap_model_for_generation
        batch = self._tokenizer.pad({"input_ids": contexts}, padding_side="left", return_tensors="pt")
        config = deepcopy(trainer.generation_config)
        config.max_new_tokens = most_tokens
        with unwrap(trainer.model_wrapped, trainer.accelerator, generation_kwargs=trainer.generation_kwargs) as model:
            whole = model.generate(**batch.to(trainer.accelerator.device), generation_config=config)
        return list(whole[:, batch["input_ids"].shape[1] :].tolist())

    def _rendered(self, messages: list[Json], tools: list[Json] | None) -> str:
        options = {"tokenize": False, "add_generation_prompt": True, **self._trainer.chat_template_kwargs}
        return str(self._tokenizer.apply_chat_template(messages, tools=tools, **options))

    def _tokens(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False))
