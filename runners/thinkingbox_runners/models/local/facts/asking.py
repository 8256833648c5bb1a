"""Asks a running vLLM, llama.cpp or Ollama server what it is, and what it has loaded."""

import asyncio
import re
from collections.abc import Callable
from contextlib import aclosing, suppress
from urllib.parse import urlsplit

from thinkingbox_data.console import said_while_waiting, say
from thinkingbox_data.errors import printable
from thinkingbox_data.loopback import is_loopback_url
from thinkingbox_data.tasks import Json
from thinkingbox_runners.models.base import FatalEndpointError
from thinkingbox_runners.models.local.facts.client import InfoClient, sampling_in, short_text, weights_name
from thinkingbox_runners.models.local.facts.machine import gguf_here, hardware, sha256_of
from thinkingbox_runners.models.local.weights import ChatTemplate
from thinkingbox_runners.models.providers import owner_of
from thinkingbox_runners.models.settings import ModelSettings
from thinkingbox_runners.models.values import as_count, as_object, as_objects, text_of

# A conversation for vLLM to render. It gives its template only if it was started to, but always shows what it makes of
# this.
_SAMPLE = {
    "messages": [{"role": "system", "content": "SYSTEM"}, {"role": "user", "content": "USER"}],
    "tools": [{"type": "function", "function": {"name": "TOOL", "description": "", "parameters": {"type": "object"}}}],
}
_MAX_SAMPLE_CHARS = 4000
# Where a request sets neither, Ollama's OpenAI route sets these, whatever the Modelfile says.
_OLLAMA_SAMPLING = {"temperature": 1.0, "top_p": 1.0}


async def ask_server(
    settings: ModelSettings, url: str, key: str | None, *, for_a_run: bool = False, say: Callable[[str], None] = say
) -> Json:
    """Ask a server for facts about itself. Empty if it is of another kind, or does not answer.

    Slow ones are sought only `for_a_run`: Ollama's context, which needs the model loaded, and a GGUF file's digest.
    """
    if owner_of(url) and not is_loopback_url(url):
        return {}
    from thinkingbox_runners.models.formats.posting import Connections  # aiohttp is slow to import

    try:
        connections = Connections(url, settings)
    except FatalEndpointError:  # a certificate cannot be loaded, which the run's own client will say
        return {}
    parts = urlsplit(url)
    headers = {"content-type": "application/json"}
    headers |= {"authorization": f"Bearer {key}"} if key and parts.username is None else {}
    headers |= {name.lower(): value.get_secret_value() for name, value in settings.headers.items()}
    api = f"{parts.scheme}://{parts.netloc}{parts.path.removesuffix('/chat/completions')}"
    async with aclosing(connections):
        server = InfoClient(connections, headers, api, settings)
        cards = as_objects((await server.get(f"{api}/models")).get("data"))
        card = next((card for card in cards if card.get("id") == server.model), {})
        owner = (card or next(iter(cards), {})).get("owned_by")
        if owner == "llamacpp":
            facts = await _of_llama_cpp(server, for_a_run, say)
        elif owner == "vllm" or settings.provider == "vllm":
            facts = await _of_vllm(server, card, cards)
        elif owner == "library" or settings.provider == "ollama":
            facts = await _of_ollama(server, for_a_run, say)
        else:
            facts = {}
    told = {name: value for name, value in facts.items() if value}
    return told if told.keys() - {"by"} else {}


async def _of_vllm(server: InfoClient, card: Json, cards: list[Json]) -> Json:
    base = next((each for each in cards if each.get("id") == card.get("parent")), card)
    facts = {
        "by": "vllm",
        "version": short_text((await server.get(f"{server.root}/version")).get("version")),
        "context_length": as_count(base.get("max_model_len")),
    }
    if server.settings.server or not card:
        return facts  # of a server that we started, we know the rest
    facts["weights"] = weights_name(card.get("root"))
    facts["unused_adapters"] = [short_text(each.get("id")) for each in cards if each.get("parent") == card["id"]]
    template = text_of((await server.get(f"{server.root}/tokenizer_info")).get("chat_template"))
    facts["chat_template"] = ChatTemplate(template).digest
    if not template and (tokens := (await server.get(f"{server.root}/tokenize", _SAMPLE)).get("tokens")):
        sample = text_of((await server.get(f"{server.root}/detokenize", {"tokens": tokens})).get("prompt"))
        facts["chat_template_sample"] = printable(sample[:_MAX_SAMPLE_CHARS])
    return facts


async def _of_llama_cpp(server: InfoClient, for_a_run: bool, say: Callable[[str], None]) -> Json:
    properties = await server.get(f"{server.root}/props")
    defaults = as_object(properties.get("default_generation_settings"))
    template = properties.get("chat_template_tool_use") or properties.get("chat_template")
    facts = {
        "by": "llama.cpp",
        "version": short_text(properties.get("build_info")),
        "weights": weights_name(properties.get("model_path")),
        "quantization": short_text(properties.get("model_ftype")),
        "context_length": as_count(defaults.get("n_ctx")),
        "chat_template": ChatTemplate(text_of(template)).digest,
        "default_sampling": sampling_in(as_object(defaults.get("params"))),
    }
    if for_a_run and (file := gguf_here(server.api, text_of(properties.get("model_path")))):
        async with said_while_waiting(f"the digest of {facts['weights']}", say):
            facts |= {"digest": await sha256_of(file), "hardware": await asyncio.to_thread(hardware)}
    return facts


async def _of_ollama(server: InfoClient, for_a_run: bool, say: Callable[[str], None]) -> Json:
    if not (version := short_text((await server.get(f"{server.root}/api/version")).get("version"))):
        return {}
    ours = {"model": server.model}
    shown = await server.get(f"{server.root}/api/show", ours)
    if for_a_run and shown and not shown.get("remote_host"):
        # Ollama settles on a context when it loads a model, and a request with no prompt makes it load one.
        async with said_while_waiting(f"Ollama to load {server.model}", say):
            await server.get(f"{server.root}/api/generate", ours, server.settings.timeout)
    loaded = _entry_of(server.model, await server.get(f"{server.root}/api/ps"))
    digest = short_text((loaded or _entry_of(server.model, await server.get(f"{server.root}/api/tags"))).get("digest"))
    facts = {
        "by": "ollama",
        "version": version,
        "digest": digest and f"sha256:{digest.removeprefix('sha256:')}",
        "quantization": short_text(as_object(shown.get("details")).get("quantization_level")),
        "context_length": as_count(loaded.get("context_length")),
        "chat_template": ChatTemplate(text_of(shown.get("template"))).digest,
        "default_sampling": shown
        and sampling_in(_modelfile_numbers(text_of(shown.get("parameters")))) | _OLLAMA_SAMPLING,
    }
    source = re.search(r"^FROM (.+)$", text_of(shown.get("modelfile")), re.MULTILINE)
    if for_a_run and source and gguf_here(server.api, source[1]):
        facts["hardware"] = await asyncio.to_thread(hardware)
    return facts


def _entry_of(model: str, listing: Json) -> Json:
    """A model's entry in one of Ollama's lists. Its names ignore case, and may leave out the tag `latest`."""
    names = (model.casefold(), f"{model.casefold()}:latest")
    return next((it for it in as_objects(listing.get("models")) if text_of(it.get("name")).casefold() in names), {})


def _modelfile_numbers(parameters: str) -> Json:
    numbers = {}
    for name, _, value in (line.partition(" ") for line in parameters.splitlines()):
        with suppress(ValueError):
            numbers[name] = int(value) if value.strip().isdecimal() else float(value)
    return numbers
