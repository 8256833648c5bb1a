"""Facts about a server that we start, from the model's files and our own environment."""

import sysconfig
from contextlib import suppress
from importlib import metadata

from thinkingbox_data.tasks import Json
from thinkingbox_runners.models.local.arguments import option
from thinkingbox_runners.models.local.facts.client import sampling_in, short_text
from thinkingbox_runners.models.local.facts.machine import hardware
from thinkingbox_runners.models.local.model import LocalModel
from thinkingbox_runners.models.values import as_object

_LIBRARIES = ("torch", "transformers", "tokenizers")


def launch_facts(model: LocalModel, program: str) -> Json:
    """Gather the facts that the server itself does not tell. `program` is the path of the command that starts it."""
    config, given = model.weights.text_config, model.settings.server_args
    dtype = option(given, "--dtype") or "auto"
    method = option(given, "--quantization") or as_object(config.get("quantization_config")).get("quant_method")
    facts = {
        "quantization": short_text(method),
        "dtype": short_text(config.get("dtype") or config.get("torch_dtype") if dtype == "auto" else dtype),
        "default_sampling": _default_sampling(model),
        "libraries": library_versions(program),
        "hardware": hardware(),
    }
    return {name: value for name, value in facts.items() if value}


def _default_sampling(model: LocalModel) -> Json:
    """Find the sampling settings that the server uses where a request sets none.

    Both servers go by the model's generation_config.json. Without `do_sample` there, transformers is greedy.
    """
    weights, given = model.weights, model.settings.server_args
    overridden = any(option(given, flag) for flag in ("--generation-config", "--override-generation-config"))
    if overridden or not weights.config:
        return {}
    stated = weights.json("generation_config.json")
    if model.settings.provider == "transformers" and not stated.get("do_sample"):
        return {"temperature": 0.0}
    return {"temperature": 1.0} | sampling_in(stated)


def library_versions(program: str) -> dict[str, str]:
    """The versions of a server's libraries, if `program` is in our own environment. One from elsewhere may have any."""
    versions = {}
    for name in _LIBRARIES if program.startswith(sysconfig.get_path("scripts")) else ():
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
