"""The command lines of `vllm serve` and `transformers serve`."""

import os
import shutil
import socket
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass, field

from thinkingbox_data.errors import InputError, quoted
from thinkingbox_data.tasks import Json
from thinkingbox_runners.models.local.arguments import option
from thinkingbox_runners.models.local.facts.launching import launch_facts, library_versions
from thinkingbox_runners.models.local.gpus import Allotment
from thinkingbox_runners.models.local.model import Adapter, LocalModel, adapter_flags, given_adapters
from thinkingbox_runners.models.local.parsers import choose_parsers, official_tasks_left
from thinkingbox_runners.models.roles import PAPER_CONTEXT
from thinkingbox_runners.models.settings import RunningServer

_PARALLEL = ("--tensor-parallel-size", "-tp", "--pipeline-parallel-size", "-pp", "--data-parallel-size", "-dp")
# With any of these, the server that we talk to has only some of the copies.
_BALANCED_ELSEWHERE = (
    *("--data-parallel-rank", "-dpn", "--data-parallel-start-rank", "-dpr"),
    *("--data-parallel-external-lb", "-dpe", "--data-parallel-hybrid-lb", "-dph"),
    *("--data-parallel-multi-port-external-lb", "-dpm"),
)


@dataclass(frozen=True)
class Launch:
    command: list[str]
    origin: str  # http://host:port
    serves: list[RunningServer]  # one for each of the models, in their order
    environment: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # for the user

    @property
    def copies(self) -> int:
        """How many copies of the model a request can choose between."""
        if any(option(self.command, flag) is not None for flag in _BALANCED_ELSEWHERE):
            return 1
        count = option(self.command, "--data-parallel-size") or option(self.command, "-dp") or ""
        return int(count) if count.isdecimal() else 1


def plan_launch(models: Sequence[LocalModel], allotment: Allotment) -> Launch:
    """Build the command of one server, for models that share a `server_key`. The user's arguments win over ours."""
    first = models[0]
    settings, weights, given = first.settings, first.weights, first.settings.server_args
    program = find_program(settings.provider)
    revision = weights.commit or weights.revision  # the weights that are loaded are then those that are recorded
    host = option(given, "--host") or "127.0.0.1"
    port = _free_port(option(given, "--port"))
    context = _default_context(first)
    ours: dict[str, object] = {"--host": host, "--port": port}
    served: Json = {"by": settings.provider, "chat_template": first.template.digest}
    notes = [f"Warning: {warning}" for warning in dict.fromkeys(model.warning for model in models) if warning]

    if settings.provider == "vllm":
        whole = next((model.settings.name for model in models if not model.adapter), weights.name)
        loaded, base_name = weights.name, option(given, "--served-model-name") or whole
        served["tool_call_parser"], served["reasoning_parser"] = _parsers(first)
        if tasks_left := official_tasks_left(served["tool_call_parser"], first.template.text):
            served["official_tasks_left"] = tasks_left
        ours |= {
            "--served-model-name": base_name,
            "--revision": revision,
            "--enable-auto-tool-choice": True,
            "--tool-call-parser": served["tool_call_parser"],
            "--reasoning-parser": served["reasoning_parser"],
            "--max-model-len": context,
            "--enable-prompt-tokens-details": True,
            "--disable-uvicorn-access-log": True,
            "--gpu-memory-utilization": allotment.servers > 1 and allotment.memory_share,
        }
        if first.template.digest != weights.template.digest:
            ours["--chat-template"] = first.template.file or first.template.text
        if all(option(given, flag) is None for flag in _PARALLEL):
            split, copies = allotment.spread(weights, context or PAPER_CONTEXT)
            ours |= {"--tensor-parallel-size": split > 1 and split, "--data-parallel-size": copies > 1 and copies}
            notes += _layout(settings.model, len(allotment.gpus), split, copies)
        theirs = given_adapters(given)
        own = list({model.adapter.name: model.adapter for model in models if model.adapter}.values())
        ours |= adapter_flags(theirs or own) | {"--lora-modules": [adapter.argument() for adapter in own]}
        asked = _asked_for(models, theirs)
    else:
        if settings.tool_call_parser or settings.reasoning_parser:
            raise InputError(f"{settings.model} takes no parser: transformers reads the model's response_template.")
        if settings.gpu_ids:
            raise InputError(f'--gpu-ids is for vllm/ models. For {settings.model}, use --vllm-args="--device cuda:N".')
        loaded = base_name = f"{weights.name}@{revision}" if revision else weights.name
        served["version"] = library_versions(program).get("transformers")
        asked = [None] * len(models)

    served |= {"context_length": served_context(first)} | launch_facts(first, program)
    address = {"0.0.0.0": "127.0.0.1", "::": "[::1]", "::1": "[::1]"}.get(host, host)
    origin = f"http://{address}:{port}"
    serves = [
        RunningServer(
            url=f"{origin}/v1",
            name=adapter.name if adapter else base_name,
            provenance=_provenance(model, adapter, served),
        )
        for model, adapter in zip(models, asked, strict=True)
    ]
    command = [program, "serve", loaded, *_words(ours, given), *given]
    return Launch(command, origin, serves, allotment.environment, notes)


def served_context(model: LocalModel) -> int | None:
    """The context that we would start this model's server with. None where only the server can tell."""
    if (length := option(model.settings.server_args, "--max-model-len")) is not None:
        return int(length) if length.isdecimal() else None
    return _default_context(model)


def _default_context(model: LocalModel) -> int | None:
    longest = model.weights.number("max_position_embeddings")
    return min(longest, PAPER_CONTEXT) if longest and model.settings.provider == "vllm" else longest


def find_program(name: str) -> str:
    """Find a server's program: in our own environment, even if that is not activated, or else on the PATH."""
    if os.name == "nt":  # we end a server by its process group
        raise InputError(f"We start a {name}/ server only on Linux or macOS. Start it yourself, and give --base-url.")
    if found := shutil.which(name, path=sysconfig.get_path("scripts")) or shutil.which(name):
        return found
    raise InputError(
        f'{name} is not installed. In a checkout of thinkingbox-data, run: pip install ".[{name}]". '
        "For a server that is already running, give --base-url."
    )


def _words(flags: dict[str, object], given: Sequence[str]) -> list[str]:
    words = []
    for flag, value in flags.items():
        if value and option(given, flag) is None:
            words += [flag, *(value if isinstance(value, list) else [] if value is True else [str(value)])]
    return words


def _asked_for(models: Sequence[LocalModel], given: Sequence[Adapter]) -> list[Adapter | None]:
    """The adapter that each model's requests name. `given` are those in the user's own `--lora-modules`."""
    if not given:
        return [model.adapter for model in models]
    by_name = {adapter.name: adapter for adapter in given}
    named = [model.settings.extra_body.get("model") for model in models]
    if any(named):
        return [by_name.get(str(name)) for name in named]
    if len(given) > 1:
        raise InputError(
            f"--lora-modules has {len(given)} adapters ({', '.join(map(quoted, by_name))}), and a run scores one. "
            "Name its folder, as in --model vllm/ADAPTER_DIR. `tbx sweep` scores several with one server."
        )
    return [given[0]] * len(models)


def _provenance(model: LocalModel, adapter: Adapter | None, served: Json) -> Json:
    """Describe a served model for run.json.

    `revision` is that of the files that the model's name stands for. With an adapter and a base, the other one's
    revision goes in `served`.
    """
    base = model.weights
    if adapter is None:
        return {"revision": base.loaded_revision, "served": served}
    if model.adapter:
        other = {"base": {"name": base.name, "revision": base.loaded_revision}}
        return {"revision": adapter.files.loaded_revision, "served": served | other}
    other = {"adapter": {"name": adapter.name, "revision": adapter.files.loaded_revision}}
    return {"revision": base.loaded_revision, "served": served | other}


def _parsers(model: LocalModel) -> tuple[str, str | None]:
    settings, weights = model.settings, model.weights
    tools, reasoning = choose_parsers(weights, model.template.text)
    tools = option(settings.server_args, "--tool-call-parser") or settings.tool_call_parser or tools
    reasoning = option(settings.server_args, "--reasoning-parser") or settings.reasoning_parser or reasoning
    if tools is None:
        cause = (
            f"We do not know how {weights.name} (model_type {weights.family!r}) writes its tool calls."
            if weights.config
            else f"Could not read config.json of {weights.name}: {weights.problem or 'there is no such file'}."
        )
        raise InputError(
            f"{cause} Name vLLM's parser for it with --tool-call-parser, such as hermes or qwen3_coder, and "
            "--reasoning-parser if it thinks. Model cards usually give both."
        )
    return tools, None if reasoning == "none" else reasoning


def _layout(model: str, gpus: int, split: int, copies: int) -> list[str]:
    if gpus < 2:
        return []
    each = f"split over {split} GPUs" if split > 1 else "on one GPU"
    idle = f" That leaves {gpus - split * copies} of {gpus} idle." if gpus > split * copies else ""
    return [f"{model} runs {f'as {copies} copies, each ' if copies > 1 else ''}{each}.{idle}"]


def _free_port(wanted: str | None) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", int(wanted or 0)))
        except (OSError, ValueError, OverflowError) as error:
            raise InputError(f"Port {wanted} cannot be used ({error}). Without --port we find a free one.") from None
        port: int = probe.getsockname()[1]
        return port
