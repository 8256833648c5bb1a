"""Policy search by meaning: E5 embeddings, made the way that the reference's Typesense server makes them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from thinkingbox_data.errors import InputError, import_extra, quoted
from thinkingbox_data.sandbox.search import Distances, Ranker

DEFAULT_MODEL = "intfloat/e5-small"
MAX_TOKENS = 512

Embed = Callable[[str], NDArray[np.float32]]


def e5_ranker(model_name: str = DEFAULT_MODEL) -> Ranker:
    """Ranks by cosine distance. The model, a Hub name or a folder, is loaded now, so a bad one costs no trial."""
    embed = _load(model_name)
    embed_document = cache(lambda text: embed(f"passage: {text}"))

    def rank(texts: Sequence[str]) -> Distances:
        documents = np.stack([embed_document(text) for text in texts])
        return lambda query: [1 - float(cosine) for cosine in documents @ embed(f"query: {query}")]

    return rank


def _load(model_name: str) -> Embed:
    torch = import_extra("torch", "e5")
    transformers = import_extra("transformers", "e5")

    def embed(text: str) -> NDArray[np.float32]:
        # Typesense cuts after it has added the special tokens, so a long text loses its closing [SEP].
        tokens = tokenizer(text, split_special_tokens=True, verbose=False)["input_ids"][:MAX_TOKENS]
        with torch.inference_mode(), _one_thread(torch):
            mean = model(input_ids=torch.tensor([tokens])).last_hidden_state[0].mean(dim=0)
            return np.asarray((mean / mean.norm()).numpy())

    try:
        model = transformers.AutoModel.from_pretrained(model_name, dtype=torch.float32, trust_remote_code=False)
        tokenizer = transformers.AutoTokenizer.from_pretrained(model_name, trust_remote_code=False)
        embed("word " * MAX_TOKENS)  # some models load, but cannot encode text, or not this much of it
    except Exception as error:  # the Hub, the file formats and the models each raise kinds of their own
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"Cannot use {quoted(model_name)} as the search model. "
            f"Give --search-model the Hub name or folder of an E5 model. Cause: {cause}"
        ) from error
    return embed


@contextmanager
def _one_thread(torch: ModuleType) -> Iterator[None]:
    """Torch's threads spin while they wait for each other, which is slower than one thread when the cores are busy."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
