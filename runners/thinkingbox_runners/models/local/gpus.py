"""Which GPUs each server gets, and how its model is laid over them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from thinkingbox_data.errors import InputError
from thinkingbox_runners.models.local.facts.machine import output_of
from thinkingbox_runners.models.local.weights import Weights

MEMORY_SHARE = 0.9
ASSUMED_MEMORY = 16 * 2**30  # of a GPU that does not say; few that run vLLM have less

_VARIABLES = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES")
_EXPERTS = ("num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts")
_CONTEXTS_IN_THE_CACHE = 2


@dataclass(frozen=True)
class Gpu:
    name: str  # as CUDA_VISIBLE_DEVICES spells it
    memory: int = ASSUMED_MEMORY


@dataclass(frozen=True)
class Allotment:
    """One server's part of the machine."""

    gpus: Sequence[Gpu] = ()
    servers: int = 1  # that use its busiest GPU, itself included
    environment: dict[str, str] = field(default_factory=dict)

    @property
    def memory_share(self) -> float:
        return round(MEMORY_SHARE / self.servers, 2)

    def spread(self, weights: Weights, context: int) -> tuple[int, int]:
        """Decide over how many GPUs the model is split, and how many copies of it run.

        Copies need not talk to each other, so a model is split only until it leaves room for a cache.
        """
        heads = weights.number("num_attention_heads")
        splits = [1]
        while (wider := splits[-1] * 2) <= len(self.gpus) and (heads is None or heads % wider == 0):
            splits.append(wider)
        # vLLM spreads a model's experts over its copies too, so they would not be independent.
        if len(self.gpus) < 2 or any(map(weights.number, _EXPERTS)):
            return splits[-1], 1
        split = splits[-1]
        if size := weights.size:
            needed = size + max(size, _CONTEXTS_IN_THE_CACHE * context * _cache_bytes_for_a_token(weights))
            room = min(gpu.memory for gpu in self.gpus) * self.memory_share
            split = next((each for each in splits if each * room >= needed), split)
        return split, len(self.gpus) // split


def allot(wishes: Sequence[Sequence[int]]) -> list[Allotment]:
    """Share out the GPUs among servers, given each one's `gpu_ids`.

    Servers that name none share the GPUs that nobody named, or all of them if none is left.
    """
    visible = visible_gpus()
    named = {number for wish in wishes for number in wish}
    if named and max(named) >= len(visible):
        there = f"the visible GPUs are 0 to {len(visible) - 1}" if visible else "no GPU is visible"
        raise InputError(f"--gpu-ids names GPU {max(named)}, but {there}. See nvidia-smi and CUDA_VISIBLE_DEVICES.")
    rest = [number for number in range(len(visible)) if number not in named] or range(len(visible))
    shares = [wish or rest for wish in wishes]
    allotments = []
    for share in shares:
        gpus = [visible[number] for number in share]
        servers = max((sum(number in other for other in shares) for number in share), default=len(shares))
        allotments.append(Allotment(gpus, servers, _showing_only(gpus) if named else {}))
    return allotments


def visible_gpus() -> list[Gpu]:
    """List the GPUs that this process may use.

    An empty list is no error: vLLM may still find a device, and its log says so if it does not.
    """
    listed = _listed_gpus()
    if (variable := _variable_in_use()) is None:
        return listed
    # CUDA may number GPUs of different kinds in another order than nvidia-smi, so each is taken to be the smallest.
    smallest = min((gpu.memory for gpu in listed), default=ASSUMED_MEMORY)
    names = takewhile(lambda name: name not in ("", "-1"), map(str.strip, os.environ[variable].split(",")))
    return [Gpu(name) if name.startswith("MIG-") else Gpu(name, smallest) for name in names]


def _listed_gpus() -> list[Gpu]:
    listing = output_of("nvidia-smi", "--query-gpu=index,memory.total", "--format=csv,noheader,nounits")
    rows = (line.replace(" ", "").partition(",") for line in listing.splitlines() if line.strip())
    # A GPU that shares the machine's memory gives "[N/A]".
    return [Gpu(number, int(mib) * 2**20) if mib.isdecimal() else Gpu(number) for number, _, mib in rows]


def _variable_in_use() -> str | None:
    return next((variable for variable in _VARIABLES if variable in os.environ), None)


def _showing_only(gpus: Sequence[Gpu]) -> dict[str, str]:
    names = ",".join(gpu.name for gpu in gpus)
    if variable := _variable_in_use():
        return {variable: names}
    return {"CUDA_VISIBLE_DEVICES": names, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}  # the order of nvidia-smi


def _cache_bytes_for_a_token(weights: Weights) -> int:
    """Estimate the bytes of cache that one token takes.

    It has a key and a value, at two bytes a number, in each layer that attends to the whole context.
    """
    heads = weights.number("num_attention_heads") or 1
    head_size = weights.number("head_dim") or (weights.number("hidden_size") or 0) // heads
    kinds = weights.text_config.get("layer_types")
    layers = kinds.count("full_attention") if isinstance(kinds, list) else weights.number("num_hidden_layers") or 0
    return 2 * 2 * layers * (weights.number("num_key_value_heads") or heads) * head_size
